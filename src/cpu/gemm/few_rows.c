/* A few rows against a large matrix, which is read once where it lies and widened in registers. */
#include "cpu/runtime/work.h"
#include "ops/gemm/normalize.h"
#include "ops/gemm/route.h"
#include "runtime/context.h"

#include <math.h>

enum { MOST_ROWS = 4096, WIDEST_VECTOR = 64 };

static lg_gemm with_large_matrix_first(const lg_gemm *problem) {
    lg_gemm p = *problem;
    if (p.m < p.n)
        lg_gemm_transpose(&p);
    return p;
}

static lg_work count_work(const lg_gemm *p, const lg_target *target) {
    const int64_t lanes = target->cpu->vector_bytes / lg_size_of(lg_compute_dtype(p->input));
    const bool k_major = p->a.column_stride == 1;
    lg_work w = lg_cpu_gemm_work(p, target);
    w.kind = k_major;
    w.arithmetic_seconds *= (double)lg_round_up(p->m, k_major ? 4 : 2 * lanes) / (double)p->m;
    /* What does not fill a vector is gathered one element at a time, and so is a B that is not K-major. */
    w.misaligned_loads = (double)(k_major ? (p->k % lanes != 0) * (p->m + p->n) : (p->m % (2 * lanes) != 0) * p->k);
    *(p->b.row_stride == 1 ? &w.loads : &w.shuffles) = (double)(p->n * p->k);
    w.cache_lines = p->n * p->k > 1 << 17 ? (double)p->m * (double)(p->n * p->k) : 0; /* B has left the cache */
    w.steps = (double)p->m * (double)p->k;
    w.pivots = (double)p->m;
    w.stores = (double)(p->m * p->n);
    return w;
}

static lg_piece_size piece_for(const lg_gemm *p, int threads) {
    const int64_t parts = lg_round_up(lg_ceil_div(p->m, p->n > 4 ? MOST_ROWS / 2 : MOST_ROWS),
                                      lg_ceil_div(threads, lg_batch_count(&p->batch)));
    return (lg_piece_size){lg_round_up(lg_ceil_div(p->m, parts), LG_BLOCK_ROWS), p->n, p->k, 1};
}

static int64_t scratch_each(const lg_gemm *p) {
    const double bytes =
        (double)lg_size_of(lg_compute_dtype(p->input)) * (double)p->n *
        (double)(lg_round_up(p->k, WIDEST_VECTOR) + 2 * (piece_for(p, 1).m + 2 * (int64_t)WIDEST_VECTOR));
    return lg_scratch_size((int64_t)fmin(bytes, 1e15));
}

static const char *propose(const lg_gemm *problem, lg_search *search) {
    const lg_gemm p = with_large_matrix_first(problem);
    if (p.k == 0)
        return LG_NO_PRODUCT;
    if (p.n > LG_FEW_ROWS)
        return "both sides are over 32";
    if (p.a.column_stride != 1 && (p.a.row_stride != 1 || lg_sums_integers(&p)))
        return "the large matrix is not contiguous along a side that it can use";
    if (scratch_each(&p) > p.scratch_cap)
        return "the widened rows exceed the scratch cap";
    const lg_work work = count_work(&p, search->target);
    lg_offer_on_threads(search, &work, p.scratch_cap / scratch_each(&p), scratch_each(&p));
    return NULL;
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    const lg_gemm p = with_large_matrix_first(problem);
    lg_gemm_pieces pieces = {&p, piece_for(&p, p.detail), ctx->target.cpu->few_rows};
    return lg_share_pieces(ctx, lg_work_on(&pieces, p.detail, scratch_each(&p)));
}

static const lg_cost_model model = {"few-rows", {"mn-major", "k-major"}};

const lg_gemm_route lg_cpu_few_rows = {
    {&lg_gemm_family, .name = "few-rows",
     .summary = "our kernel for a few rows against a large matrix, read where it lies", .model = &model,
     .dtypes = LG_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_SPECIALIZED},
    .fuses = true,
    .mixes = true,
    .propose = propose,
    .run = run};
