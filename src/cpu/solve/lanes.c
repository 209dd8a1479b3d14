/* Small matrices, one in each lane of a vector. */
#include "cpu/runtime/threads.h"
#include "cpu/simd/isa.h"
#include "ops/solve/route.h"
#include "runtime/context.h"

static int64_t lanes_of(const lg_solver *p, const lg_target *target) {
    return target->cpu->vector_bytes / lg_size_of(lg_compute_dtype(p->input));
}

static int64_t scratch_each(const lg_solver *p, const lg_target *target) {
    const int64_t sheets = LG_LANES_SHEETS * lg_lanes_sheet(p);
    return lg_scratch_size((sheets + lg_team_vectors(p->m, p->n)) * target->cpu->vector_bytes +
                           sheets * (int64_t)sizeof(int32_t));
}

static double seconds_alone(const lg_solver *p, const lg_target *target) {
    const int64_t count = lg_batch_count(&p->batch);
    const double n = (double)lg_rank(p);
    const int64_t outer = count / p->batch.shape[0];
    const double groups = (double)(lg_ceil_div(p->batch.shape[0], lanes_of(p, target)) * outer);
    const double elements = (double)p->m * (double)(p->n + p->k);
    const bool iterates = p->op == LINALG_SYEVD || p->op == LINALG_GESVD;
    const double spill = lg_lanes_sheet(p) * target->cpu->vector_bytes > 24000 ? 1.31 : 1; /* from the first cache */
    const double moving = lg_is_16_bit_float(p->input) ? 1.24 : 1;
    const double each = 3.9e-8 + 5.3e-8 * n + (iterates ? (p->op == LINALG_GESVD ? 6.2e-8 : 5.1e-8) * n * n : 0) +
                        3.1e-10 * spill * lg_solver_flops(p) / (double)count;
    return 7.4e-8 + 2.7e-9 * moving * elements * groups + groups * each + 7.8e-10 * elements * (double)count;
}

static int threads_for(const lg_solver *p, const lg_target *target) {
    const int64_t groups = lg_ceil_div(lg_batch_count(&p->batch), lanes_of(p, target));
    return (int)lg_min(lg_min(lg_threads_for(seconds_alone(p, target), target), groups),
                       p->scratch_cap / scratch_each(p, target));
}

static lg_estimate estimate(const lg_solver *p, const lg_target *target) {
    if (p->m * p->n > LG_LANES_ELEMENTS || (p->op == LINALG_SYRK && p->n * p->k > LG_LANES_ELEMENTS))
        return lg_refuse("a matrix has more than 4,096 elements");
    const int threads = threads_for(p, target);
    if (threads == 0)
        return lg_refuse("one vector of matrices exceeds the scratch cap");
    return (lg_estimate){.seconds = lg_seconds_on(threads, seconds_alone(p, target)),
                         .scratch = threads * scratch_each(p, target),
                         .variant = threads};
}

typedef struct {
    const lg_solver *problem;
    int64_t matrices; /* in a piece */
    const lg_cpu_kernels *kernels;
} job;

static void solve_piece(void *state, int64_t number, char *scratch) {
    const job *j = state;
    const lg_solver piece = lg_subbatch(j->problem, j->matrices, number);
    j->kernels->lanes(&piece, scratch);
}

static linalg_status run(linalg_context *ctx, const lg_solver *p) {
    const int threads = p->variant;
    const int64_t share = lg_ceil_div(p->batch.shape[0], threads > 1 ? 4 * (int64_t)threads : 1);
    job j = {p, lg_round_up(share, lanes_of(p, &ctx->target)), ctx->target.cpu};
    return lg_share_pieces(ctx, (lg_shared_work){lg_subbatch_count(p, j.matrices), threads,
                                                 scratch_each(p, &ctx->target), solve_piece, &j});
}

const lg_solver_route lg_cpu_lanes = {{&lg_solver_family, .name = "lanes",
                                       .summary = "our kernels for small matrices, with one in each lane of a vector",
                                       .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
                                      .operators = LG_OP(SYRK) | LG_ELIMINATIONS | LG_ORTHOGONAL,
                                      .estimate = estimate,
                                      .run = run};
