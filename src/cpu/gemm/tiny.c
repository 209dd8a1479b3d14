/* Tiny products, and those with a very short k: no packing, no scratch memory, and no call for each matrix. */
#include "cpu/runtime/cost.h"
#include "cpu/runtime/threads.h"
#include "ops/gemm/route.h"
#include "runtime/context.h"

enum { SHORT_DEPTH = 16 };

/* For one matrix whose operands go through the kernel's buffers. A is converted again for each piece of its rows. */
static double converting_seconds(const lg_gemm *p) {
    const double pieces = ceil((double)(p->m * p->n) * (double)sizeof(float) / LG_TINY_BUFFER);
    const double again = p->m > LG_TINY_SIDE ? ceil((double)p->n / LG_TINY_COLUMNS) : pieces;
    const double packing = (p->a.row_stride == 1 ? 5.2e-11 : 1.6e-10) * (double)(p->m * p->k) * again + 3.2e-8 * pieces;
    if (!lg_is_narrow(p->input))
        return p->a.row_stride == 1 ? 0 : packing;
    const bool has_gaps = p->a.row_stride * p->a.column_stride != (p->a.row_stride == 1 ? p->m : p->k) ||
                          p->b.row_stride * p->b.column_stride != (p->b.row_stride == 1 ? p->k : p->n);
    return packing + (1e-10 * (double)p->k + 4.2e-11 * (double)p->m) * (double)p->n +
           (has_gaps ? 1e-10 * (double)((p->m + p->n) * p->k) + 6.1e-10 * (double)(p->n + p->k) : 0) +
           (p->d.column_stride != p->m ? 5.1e-8 + 2e-9 * (double)p->n : 0);
}

static double seconds_alone(const lg_gemm *p, const lg_target *target) {
    const double strips = (double)lg_ceil_div(p->m, LG_TINY_SIDE);
    const double each_column = 5.2e-11 * (double)p->k + (p->beta != 0 ? 8.5e-10 : 5.9e-10);
    /* Along a longer k, a pass waits for its own few sums. */
    const double waiting = p->k > SHORT_DEPTH ? 1e-9 * (double)(p->k * lg_ceil_div(p->n, LG_TINY_COLUMNS)) : 0;
    return 1.35 * lg_cpu_arithmetic_seconds(&p->head, target) + lg_cpu_memory_seconds(&p->head) +
           (3.6e-9 + converting_seconds(p) + strips * (each_column * (double)p->n + waiting)) *
               (double)lg_batch_count(&p->batch);
}

static lg_estimate estimate(const lg_gemm *p, const lg_target *target) {
    if (p->k == 0)
        return lg_refuse(LG_NO_PRODUCT);
    if (p->k > (lg_max(p->m, p->n) <= LG_TINY_SIDE ? LG_TINY_DEPTH : SHORT_DEPTH))
        return lg_refuse("k is too long for sides of this size");
    if (lg_has_zero_points(p, LG_A) || lg_has_zero_points(p, LG_B))
        return lg_refuse("it has no zero points");
    const double alone = seconds_alone(p, target);
    const int threads = lg_threads_for(alone, target);
    return (lg_estimate){.seconds = lg_seconds_on(threads, alone), .variant = threads};
}

static linalg_status run(linalg_context *ctx, const lg_gemm *p) {
    const int threads = p->variant;
    if (threads == 1 && p->batch.axes == 1) {
        ctx->target.cpu->tiny(p, NULL);
        return LINALG_OK;
    }
    const int64_t shares = threads > 1 ? 2 * (int64_t)threads : 1;
    lg_piece_size size = {p->m, p->n, p->k, lg_ceil_div(p->batch.shape[0], shares)};
    int64_t *longer = p->m > p->n ? &size.m : &size.n;
    *longer = lg_round_up(lg_ceil_div(*longer, lg_ceil_div(shares, p->batch.shape[0])), LG_TINY_SIDE);
    return lg_share_pieces(ctx, lg_work_on(&(lg_gemm_pieces){p, size, ctx->target.cpu->tiny}, threads, 0));
}

const lg_gemm_route lg_cpu_tiny = {{&lg_gemm_family, .name = "tiny",
                                    .summary = "our kernel for tiny products, and for a very short k",
                                    .dtypes = LG_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_SPECIALIZED},
                                   .fuses = true,
                                   .estimate = estimate,
                                   .run = run};
