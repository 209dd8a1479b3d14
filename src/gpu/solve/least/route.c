/* The route through kernels/least.h. */
#include "ops/solve/route.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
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

static const char *propose(const lg_solver *p, lg_search *search) {
    if (lg_rank(p) < 1 || lg_max(p->m, p->n) > LG_LEAST_SIDE || threads_each(p) > MOST_THREADS)
        return "it is for matrices of up to 4 rows and columns";
    if (p->m != p->n && p->op != LINALG_QR)
        return "its LU is for square matrices";
    const double n = (double)lg_max(p->m, p->n);
    lg_work w = lg_work_of_batch(p, matrices_at_once(p));
    w.arithmetic_seconds = lg_solver_flops(p) / w.calls / lg_scalar_rate(search->target, p->input);
    w.workers =
        (double)(lg_batch_count(&p->batch) * threads_each(p)) / w.calls / 32 / search->target->gpu.multiprocessors;
    w.waves = 1;
    w.steps = n;
    w.loads = n * n;
    w.multiplies = n * n * n;
    lg_offer(search, (lg_estimate){0}, &w);
    return NULL;
}

static const lg_cost_model model = {"least"};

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
                                       .model = &model, .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
                                      .operators = LG_ELIMINATIONS | LG_OP(QR),
                                      .propose = propose,
                                      .run = run};
