/* What a candidate would do, in terms that mean the same on every device. A cost model turns that into seconds. */
#ifndef LG_PLAN_WORK_H
#define LG_PLAN_WORK_H

/* Terms that add up. Each has its name, and the rate that it is divided by. */
// clang-format off
#define LG_SERIAL_TERMS(TERM) \
    TERM(launches, LG_PER_SECOND)      /* of kernels or vendor calls, after the first */ \
    TERM(inner_seconds, LG_PER_SECOND) /* of other routes that it calls, less their start */ \
    TERM(pass_bytes, LG_BANDWIDTH)     /* that separate passes move */ \
    TERM(pass_blocks, LG_CLOCK)        /* that those passes give each multiprocessor, however small a matrix is */ \
    TERM(partial_sums, LG_CLOCK)       /* of split-K, for each multiprocessor */

/* Memory overlaps with the rest. */
#define LG_MEMORY_TERMS(TERM) \
    TERM(bytes, LG_BANDWIDTH)            /* with each operand counted once */ \
    TERM(stored_bytes, LG_BANDWIDTH)     /* of those, the outputs' */ \
    TERM(misaligned_bytes, LG_BANDWIDTH) /* and those that are misaligned or strided */

/* What one worker does: a warp, a block or a CPU core. Each has two coefficients, in cycles. One is for throughput, and
   counts once for each of `workers`; the other is for latency, and counts once for each of `waves`. */
#define LG_WORKER_TERMS(TERM) \
    TERM(steps, LG_CLOCK)  /* that depend on one another: along k, or down a diagonal */ \
    TERM(pivots, LG_CLOCK) /* steps that find a pivot or a rotation */ \
    TERM(loads, LG_CLOCK) \
    TERM(misaligned_loads, LG_CLOCK) \
    TERM(cache_lines, LG_CLOCK) /* that its loads touch */ \
    TERM(multiplies, LG_CLOCK) \
    TERM(shuffles, LG_CLOCK) \
    TERM(shared_sums, LG_CLOCK) /* that it adds through shared memory */ \
    TERM(cluster_sums, LG_CLOCK) /* and through distributed shared memory */ \
    TERM(stores, LG_CLOCK) \
    TERM(scattered_stores, LG_CLOCK) \
    TERM(loads_of_c, LG_CLOCK) \
    TERM(epilogues, LG_CLOCK) /* outputs that take one */
// clang-format on

#define LG_TERM_FIELD(name, rate) double name;

typedef struct {
    int kind;     /* an index into the model's kinds, if it has any */
    double calls; /* that each do all of this; 0 means 1 */
    LG_SERIAL_TERMS(LG_TERM_FIELD)
    LG_MEMORY_TERMS(LG_TERM_FIELD)
    double arithmetic_seconds; /* at the device's peak rate */
    double workers;            /* on the busiest multiprocessor */
    double waves;              /* of workers that are resident together */
    LG_WORKER_TERMS(LG_TERM_FIELD)
} lg_work;

enum { LG_MOST_KINDS = 8 };

/* Routes that share a kernel share its model. Its kinds, such as tile sizes, may have coefficients of their own. */
typedef struct {
    const char *name;
    const char *kinds[LG_MOST_KINDS];
} lg_cost_model;

#endif
