/* The route through kernels/least.h. */
#include "ops/solve/route.h"
#include "gpu/runtime/cost.h"
#include "gpu/runtime/device.h"
#include "gpu/solve/least/kernels.h"
#include "ops/solve/outcome.h"
#include "runtime/context.h"

enum { MOST_THREADS = 1 << 30 };

/* Elements to a multiprocessor, from which scattered accesses cost more than a trip through shared memory. */
enum { CROWD = 64 };

static int64_t threads_each(const lg_solver *p) {
    return lg_is(p, LG_INVERSES) && p->n == 3 ? 4 : lg_max(lg_sides_of(p), 1);
}

static int64_t matrices_at_once(const lg_solver *p) {
    return MOST_THREADS / threads_each(p);
}

static lg_estimate estimate(const lg_solver *p, const lg_target *target) {
    if (lg_rank(p) < 1 || lg_max(p->m, p->n) > LG_LEAST_SIDE || threads_each(p) > MOST_THREADS)
        return lg_refuse("it is for matrices of up to 4 rows and columns");
    if (p->m != p->n && p->op != LINALG_QR)
        return lg_refuse("its LU is for square matrices");
    const double n = (double)lg_max(p->m, p->n);
    const double wide = p->input == LINALG_F64 ? 2 : 1;
    const double warps = (double)(lg_batch_count(&p->batch) * threads_each(p)) / 32;
    const double factoring = p->op == LINALG_QR ? 3 : lg_is(p, LG_OP(POTRF) | LG_OP(GETRF) | LG_THROUGH_LU) ? 1 : 0;
    const double cycles = warps * (86 + wide * n * n * (2 + factoring * n));
    return (lg_estimate){
        .seconds = lg_solver_seconds(
            p, target,
            (double)lg_subbatch_count(p, matrices_at_once(p)) * (1.05 * LG_LAUNCH_SECONDS + 2.9e-7 * n) +
                hypot(cycles / lg_cycles_per_second(target), lg_memory_seconds(target, lg_solver_bytes(p))))};
}

static linalg_status eliminate_piece(void *state, const lg_solver *p) {
    const linalg_context *ctx = state;
    const int64_t threads = p->batch.shape[0] * threads_each(p);
    const bool crowded = threads * p->m * p->n > CROWD * (int64_t)ctx->target.gpu.multiprocessors;
    const lg_least work = {lg_divisor_of(threads_each(p)), (unsigned)threads, threads_each(p) == 1 && crowded, *p};
    return p->op == LINALG_QR ? LG_LAUNCH(lg_launch_least_qr, &work, ctx->stream)
                              : LG_LAUNCH(lg_launch_least, &work, ctx->stream);
}

static linalg_status run(linalg_context *ctx, const lg_solver *problem) {
    return lg_for_each_subbatch(problem, matrices_at_once(problem), eliminate_piece, ctx);
}

const lg_solver_route lg_gpu_least = {{&lg_solver_family, .name = "least",
                                       .summary = "our kernel for up to 4 rows, with a matrix in each thread",
                                       .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
                                      .operators = LG_ELIMINATIONS | LG_OP(QR),
                                      .estimate = estimate,
                                      .run = run};
