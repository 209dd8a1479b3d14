/* Tiny products, and those with a very short k: no packing, no scratch memory, and no call for each matrix. */
#include "cpu/runtime/work.h"
#include "ops/gemm/route.h"
#include "runtime/context.h"

enum { SHORT_DEPTH = 16 };
enum { DIRECT, CONVERTED, FUSED };

static bool is_dense(const lg_matrix *x, int64_t rows, int64_t columns) {
    return x->row_stride == 1 ? x->column_stride == rows : x->column_stride == 1 && x->row_stride == columns;
}

/* A narrow operand, or an A that lies by rows, goes through the kernel's buffers; A again for each piece of its rows.
 */
static void count_conversions(const lg_gemm *p, lg_work *w) {
    const double pieces = ceil((double)(p->m * p->n) * (double)sizeof(float) / LG_TINY_BUFFER);
    const double again = p->m > LG_TINY_SIDE ? ceil((double)p->n / LG_TINY_COLUMNS) : pieces;
    const bool has_gaps = !is_dense(&p->a, p->m, p->k) || !is_dense(&p->b, p->k, p->n);
    w->cache_lines = pieces;
    *(p->a.row_stride == 1 ? &w->loads : &w->shuffles) = (double)(p->m * p->k) * again;
    if (!lg_is_narrow(p->input))
        return;
    w->loads += (double)((p->k + p->m) * p->n);
    w->misaligned_loads = has_gaps ? (double)((p->m + p->n) * p->k) : 0;
    w->scattered_stores = p->d.column_stride != p->m ? (double)p->n : 0;
}

static const char *propose(const lg_gemm *p, lg_search *search) {
    if (p->k == 0)
        return LG_NO_PRODUCT;
    if (p->k > (lg_max(p->m, p->n) <= LG_TINY_SIDE ? LG_TINY_DEPTH : SHORT_DEPTH))
        return "k is too long for sides of this size";
    if (lg_has_zero_points(p, LG_A) || lg_has_zero_points(p, LG_B))
        return "it has no zero points";
    const double strips = (double)lg_ceil_div(p->m * lg_size_of(lg_compute_dtype(p->input)),
                                              2 * (int64_t)search->target->cpu->vector_bytes);
    lg_work w = lg_cpu_gemm_work(p, search->target);
    w.stores = strips * (double)p->n;
    w.multiplies = w.stores * (double)p->k;
    w.steps = strips * (double)(p->k * lg_ceil_div(p->n, LG_TINY_COLUMNS));
    w.kind = lg_has_epilogue(p) ? FUSED : lg_is_narrow(p->input) || p->a.row_stride != 1 ? CONVERTED : DIRECT;
    w.pivots = (double)p->n;
    if (lg_is_narrow(p->input) || p->a.row_stride != 1)
        count_conversions(p, &w);
    lg_offer_on_threads(search, &w, INT32_MAX, 0);
    return NULL;
}

static const lg_cost_model model = {"tiny", {"direct", "converted", "fused"}};

static linalg_status run(linalg_context *ctx, const lg_gemm *p) {
    const int threads = p->detail;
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
                                    .summary = "our kernel for tiny products, and for a very short k", .model = &model,
                                    .dtypes = LG_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_SPECIALIZED},
                                   .fuses = true,
                                   .propose = propose,
                                   .run = run};
