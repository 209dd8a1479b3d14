/* Batches of tiny products, and single ones: no packing, no scratch memory, and no call for each matrix. */
#include "cpu/cost.h"
#include "cpu/threads.h"

static double seconds_alone(const lg_problem *p, const lg_target *target) {
    const bool converts = lg_is_half(p->input) || p->a.row_stride != 1;
    const double packing = (p->a.row_stride == 1 ? 0.4 : 1.07) * lg_cpu_packing_seconds(p);
    return 0.98 * lg_cpu_arithmetic_seconds(p, target) + 0.7 * lg_cpu_memory_seconds(p) +
           (converts ? packing + 7.8e-8 * (double)lg_batch_count(&p->batch) : 0) +
           (3.1e-9 + 2.6e-10 * (double)(p->n * p->k)) * (double)lg_batch_count(&p->batch);
}

static lg_estimate estimate(const lg_problem *p, const lg_target *target) {
    if (p->k == 0)
        return lg_refuse(LG_NO_PRODUCT);
    if (lg_max(lg_max(p->m, p->n), p->k) > LG_TINY_SIDE)
        return lg_refuse("a side is over 32");
    const double alone = seconds_alone(p, target);
    const int threads = lg_threads_for(alone, target);
    return (lg_estimate){.seconds = lg_seconds_on(threads, alone), .variant = threads};
}

static linalg_status run(linalg_context *ctx, const lg_problem *p) {
    const int threads = p->variant;
    if (threads == 1 && p->batch.axes == 1) {
        ctx->target.cpu->tiny(p, NULL);
        return LINALG_OK;
    }
    const int64_t matrices = threads > 1 ? lg_ceil_div(p->batch.shape[0], 2 * (int64_t)threads) : p->batch.shape[0];
    return lg_run_in_parallel(ctx, p, (lg_piece_size){p->m, p->n, p->k, matrices}, threads, 0, ctx->target.cpu->tiny);
}

const lg_route lg_cpu_tiny = {.name = "tiny",
                              .summary = "our kernel for products with every side up to 32",
                              .dtypes = LG_REALS,
                              .fuses = true,
                              .estimate = estimate,
                              .run = run};
