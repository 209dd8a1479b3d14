/* Our own packed product, for any dtype, strides and epilogue. An output's bits depend on nothing but its terms. */
#include "cpu/runtime/work.h"
#include "ops/gemm/normalize.h"
#include "ops/gemm/route.h"
#include "runtime/context.h"

/* A piece's sums and its packed B stay in the second-level cache, or near it. */
enum { MOST_ROWS = 512, MOST_COLUMNS = 504 };

typedef struct {
    lg_piece_size size;
    int threads;
} arrangement;

static double scratch_each(const void *problem, lg_piece_size size) {
    const int64_t unit = lg_size_of(lg_compute_dtype(((const lg_gemm *)problem)->input));
    const int64_t columns =
        size.n * (LG_BLOCK_DEPTH + lg_round_up(size.m, LG_BLOCK_ROWS) + LG_BLOCK_ROWS); /* B's and the sums', padded */
    return (double)lg_scratch_size(unit * ((int64_t)LG_BLOCK_DEPTH * LG_BLOCK_ROWS + columns));
}

static bool arrange(const lg_gemm *p, int threads, arrangement *a) {
    a->threads = threads;

    /* Divide the longer side until the pieces share out evenly, or are many. */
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

/* It packs both inputs, which costs more across their contiguous side than along it. */
static lg_work count_work(const lg_gemm *p, const lg_target *target) {
    const int64_t rows =
        lg_round_up(p->m, 2 * (int64_t)target->cpu->vector_bytes / lg_size_of(lg_compute_dtype(p->input)));
    lg_work w = lg_cpu_gemm_work(p, target);
    w.arithmetic_seconds *= (double)rows / (double)p->m;
    *(p->a.row_stride == 1 ? &w.loads : &w.shuffles) += (double)(rows * p->k) * (double)lg_ceil_div(p->n, MOST_COLUMNS);
    *(p->b.row_stride == 1 ? &w.loads : &w.misaligned_loads) +=
        (double)(p->n * p->k) * (double)lg_ceil_div(p->m, MOST_ROWS);
    *(p->d.row_stride == 1 ? &w.stores : &w.scattered_stores) = (double)(rows * p->n);
    w.steps = (double)(lg_ceil_div(p->m, LG_BLOCK_ROWS) * p->k);
    w.kind = lg_has_epilogue(p);
    w.pivots = (double)lg_ceil_div(p->m, LG_BLOCK_ROWS) * (double)p->n * (double)lg_ceil_div(p->k, LG_BLOCK_DEPTH);
    w.cache_lines = (double)p->n;
    return w;
}

static const char *propose(const lg_gemm *problem, lg_search *search) {
    const lg_gemm p = turned_to_fill_vectors(problem);
    arrangement a;
    if (p.k == 0)
        return LG_NO_PRODUCT;
    const lg_work work = count_work(&p, search->target);
    const double alone = lg_seconds_for(search, &work);
    const int threads = lg_threads_for(alone, search->target);
    if (!arrange(&p, threads, &a))
        return "the smallest blocks exceed the scratch cap";
    lg_offer(search,
             (lg_estimate){.detail = threads,
                           .scratch = a.threads * (int64_t)scratch_each(&p, a.size),
                           .seconds = lg_seconds_on(a.threads, alone)},
             &work);
    return NULL;
}

static const lg_cost_model model = {"blocked", {"plain", "fused"}};

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    const lg_gemm turned = turned_to_fill_vectors(problem);
    const lg_gemm *p = &turned;
    arrangement a;
    arrange(p, p->detail, &a);
    return lg_share_pieces(ctx, lg_work_on(&(lg_gemm_pieces){p, a.size, ctx->target.cpu->blocked}, a.threads,
                                           (int64_t)scratch_each(p, a.size)));
}

const lg_gemm_route lg_cpu_blocked = {{&lg_gemm_family, .name = "blocked",
                                       .summary = "our packed kernel, for any dtype, strides and epilogue",
                                       .model = &model, .dtypes = LG_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_GENERAL},
                                      .fuses = true,
                                      .mixes = true,
                                      .invariant = lg_always,
                                      .propose = propose,
                                      .run = run};
