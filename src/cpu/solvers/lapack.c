/* Every solver through LAPACK and BLAS. A batch is spread over the threads; one large matrix has them all. */
#include "core/error.h"
#include "cpu/blas_threads.h"
#include "cpu/cost.h"
#include "cpu/solvers/lapack_calls.h"
#include "cpu/solvers/passes.h"
#include "cpu/threads.h"

#include <stdatomic.h>

static const lg_engine engine = {.row_major_potrf = true, .has_potri = true, .has_getri = true, .reports = true};

typedef struct {
    int64_t matrices; /* at a time */
    int threads;
    int64_t our_bytes;
    lg_lapack_state lapack;
    lg_actions actions;
    double seconds;
    atomic_bool failed;
} arrangement;

/* Below a few hundred rows LAPACK is far from the peak. */
static double seconds_alone(const lg_problem *p, const lg_target *target) {
    const double n = (double)lg_rank(p);
    const double elements = (double)p->m * (double)(p->n + p->k);
    const double each = p->op == LINALG_SYEVD || p->op == LINALG_GESVD
                            ? 3.8e-6 + (lg_has(p, LG_D) ? 1.1e-7 : 2.5e-8) * n * n
                        : p->op == LINALG_QR ? 2.5e-7 + 4.6e-7 * n
                                             : 5.3e-7 + 1e-7 * n;
    const double sides =
        lg_has(p, LG_B) ? (p->op == LINALG_TRMM ? 3.3e-11 : 1.1e-9) * (double)p->k * (1 + 1.39 * n) : 0;
    return (each + sides + 7.9e-10 * elements) * (double)lg_batch_count(&p->batch) +
           ((lg_is(p, LG_ORTHOGONAL) ? 2.5 : 1.3) + 10 * fmin(1, 48 * 48 / (n * n + 1))) *
               lg_cpu_arithmetic_seconds(p, target);
}

static void arrange(const lg_problem *p, const lg_target *target, arrangement *a) {
    const bool shares_factor = lg_is(p, LG_OP(SOLVE)) && p->a.batch_strides[0] == 0;
    *a = (arrangement){
        .matrices = shares_factor ? lg_matrices_within(p, engine, p->scratch_cap) : 1,
        .lapack = {&lg_linked_lapack},
        .actions = {lg_lapack_step, target->cpu->transfer, target->cpu->inspect, lg_cpu_judge, lg_cpu_sign}};
    const lg_problem first = lg_first_matrices(p, a->matrices);
    a->our_bytes = lg_rehearse(&first, engine, lg_lapack_measure, &a->lapack).bytes;
    const double alone = seconds_alone(p, target);
    const int64_t pieces = lg_ceil_div(lg_batch_count(&p->batch), a->matrices);
    a->threads = (int)lg_min(lg_min(lg_threads_for(alone, target), pieces), p->scratch_cap / lg_max(a->our_bytes, 1));
    if (a->threads < 1 || (2 * a->threads < target->threads && alone > 0.02 * (double)pieces))
        a->threads = 1;
    a->seconds = lg_seconds_on(a->threads, alone);
}

static lg_estimate estimate(const lg_problem *p, const lg_target *target) {
    arrangement a;
    if (p->k > INT32_MAX)
        return lg_refuse("BLAS needs sizes below 2^31");
    arrange(p, target, &a);
    if (a.lapack.workspace_bytes == INT64_MAX)
        return lg_refuse("LAPACK's workspace would need 64-bit sizes");
    return (lg_estimate){.seconds = a.seconds, .scratch = a.threads * a.our_bytes};
}

static void solve_piece(void *state, const lg_problem *piece, char *scratch) {
    arrangement *a = state;
    lg_lapack_state lapack = a->lapack;
    lapack.workspace = scratch + a->our_bytes;
    if (lg_drive(piece, engine, &a->actions, &lapack, scratch) != LINALG_OK)
        a->failed = true;
}

static linalg_status run(linalg_context *ctx, const lg_problem *p) {
    arrangement a;
    arrange(p, &ctx->target, &a);
    /* OpenBLAS wakes its threads for some solves however small they are. */
    const double each = a.seconds / (double)lg_batch_count(&p->batch);
    const bool small = ctx->target.threads > 1 && lg_threads_for(each, &ctx->target) == 1;
    const int cap = a.threads > 1 || small ? 1 : ctx->max_threads;
    lg_cap_blas_threads(cap);
    const linalg_status status =
        lg_share_pieces(ctx, p, lg_matrices_at_a_time(p, a.matrices), a.threads,
                        a.our_bytes + lg_scratch_size(a.lapack.workspace_bytes + 1), solve_piece, &a);
    lg_restore_blas_threads(cap);
    return a.failed ? LG_FAIL(LINALG_DEVICE_ERROR, "LAPACK refused a call") : status;
}

const lg_route lg_cpu_lapack = {.name = "lapack",
                                .summary = "LAPACK or BLAS on each matrix, with a batch spread over the threads",
                                .solvers = LG_OP(SYRK) | LG_ELIMINATIONS | LG_ORTHOGONAL,
                                .dtypes = LG_REALS,
                                .vendor = true,
                                .estimate = estimate,
                                .run = run};
