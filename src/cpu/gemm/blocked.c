/* Our own packed product, for any dtype, strides and epilogue. An output's bits depend on nothing but its terms. */
#include "cpu/runtime/cost.h"
#include "cpu/runtime/threads.h"
#include "ops/gemm/normalize.h"
#include "ops/gemm/route.h"
#include "runtime/context.h"

/* A piece's sums and its packed B stay in the second-level cache, or near it. */
enum { MOST_ROWS = 512, MOST_COLUMNS = 504 };

typedef struct {
    lg_piece_size size;
    int threads;
    double seconds;
} arrangement;

static double scratch_each(const void *problem, lg_piece_size size) {
    const int64_t unit = lg_size_of(lg_compute_dtype(((const lg_gemm *)problem)->input));
    const int64_t columns =
        size.n * (LG_BLOCK_DEPTH + lg_round_up(size.m, LG_BLOCK_ROWS) + LG_BLOCK_ROWS); /* B's and the sums', padded */
    return (double)lg_scratch_size(unit * ((int64_t)LG_BLOCK_DEPTH * LG_BLOCK_ROWS + columns));
}

static double seconds_alone(const lg_gemm *p, const lg_target *target) {
    const double padding = (double)lg_round_up(p->m, target->cpu->vector_bytes / 2) / (double)p->m;
    const double each_output =
        (p->d.row_stride != 1 ? 1.1e-10 : 0) + 1.6e-11 * padding * (double)lg_size_of(lg_compute_dtype(p->input));
    const double each_matrix =
        1.7e-7 + 7.8e-10 * ((double)p->n + (double)p->m / 8) + each_output * (double)(p->m * p->n);
    return each_matrix * (double)lg_batch_count(&p->batch) +
           1.28 * padding * lg_cpu_arithmetic_seconds(&p->head, target) + 0.19 * lg_cpu_packing_seconds(p) +
           lg_cpu_memory_seconds(&p->head);
}

static bool arrange(const lg_gemm *p, const lg_target *target, arrangement *a) {
    const double alone = seconds_alone(p, target);
    a->threads = lg_threads_for(alone, target);
    a->seconds = lg_seconds_on(a->threads, alone);

    /* Cut the longer side until the pieces share out evenly, or are many. */
    int64_t down = lg_ceil_div(p->m, MOST_ROWS);
    int64_t across = lg_ceil_div(p->n, MOST_COLUMNS);
    for (int64_t pieces;
         (pieces = down * across * lg_batch_count(&p->batch)) % a->threads != 0 && pieces < 6 * (int64_t)a->threads;)
        *(p->m / down > p->n / across ? &down : &across) += 1;
    a->size = (lg_piece_size){lg_min(p->m, lg_round_up(lg_ceil_div(p->m, down), LG_BLOCK_ROWS)),
                              lg_min(p->n, lg_round_up(lg_ceil_div(p->n, across), LG_BLOCK_COLUMNS / 2)), p->k, 1};
    while (!lg_fit_pieces(&a->size, LG_BLOCK_ROWS, p->scratch_cap / a->threads, scratch_each, p))
        if (--a->threads == 0)
            return false;
    return true;
}

/* A few rows would leave most of each vector empty. Either way round gives the same bits. */
static lg_gemm turned_to_fill_vectors(const lg_gemm *problem) {
    lg_gemm p = *problem;
    if (p.m <= lg_min(8 + p.k / 8, 24) && p.n > 2 * p.m)
        lg_gemm_transpose(&p);
    return p;
}

static lg_estimate estimate(const lg_gemm *problem, const lg_target *target) {
    const lg_gemm turned = turned_to_fill_vectors(problem);
    const lg_gemm *p = &turned;
    arrangement a;
    if (p->k == 0)
        return lg_refuse(LG_NO_PRODUCT);
    if (!arrange(p, target, &a))
        return lg_refuse("the smallest blocks exceed the scratch cap");
    return (lg_estimate){.seconds = a.seconds, .scratch = a.threads * (int64_t)scratch_each(p, a.size)};
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    const lg_gemm turned = turned_to_fill_vectors(problem);
    const lg_gemm *p = &turned;
    arrangement a;
    arrange(p, &ctx->target, &a);
    return lg_share_pieces(ctx, lg_work_on(&(lg_gemm_pieces){p, a.size, ctx->target.cpu->blocked}, a.threads,
                                           (int64_t)scratch_each(p, a.size)));
}

const lg_gemm_route lg_cpu_blocked = {{&lg_gemm_family, .name = "blocked",
                                       .summary = "our packed kernel, for any dtype, strides and epilogue",
                                       .dtypes = LG_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_GENERAL},
                                      .fuses = true,
                                      .mixes = true,
                                      .invariant = lg_always,
                                      .estimate = estimate,
                                      .run = run};
