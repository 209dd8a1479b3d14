/* syrk and trmm as one whole GEMM, in their own dtype. That is twice the arithmetic, but the fewest launches. The same
   steps estimate and run. */
#include "ops/solve/route.h"
#include "gpu/runtime/device.h"
#include "gpu/solve/common/passes.h"
#include "ops/gemm/normalize.h"
#include "ops/gemm/route.h"
#include "plan/run.h"
#include "runtime/context.h"

typedef struct {
    linalg_context *ctx; /* NULL while estimating */
    const lg_target *target;
    char *memory;
    int64_t used;
    bool (*wanted)(const lg_route *route); /* for the product; NULL once that has a route */
    lg_plan product;
    lg_work work;
} densifier;

static bool keeps_symmetry(const lg_route *route) {
    return route->family == &lg_gemm_family && ((const lg_gemm_route *)route)->keeps_symmetry;
}

static void count_pass(densifier *d, int64_t rows, int64_t columns, int64_t count) {
    d->work.launches++;
    d->work.pass_blocks += (double)lg_ceil_div(rows, 32) * (double)lg_ceil_div(columns, 32) * (double)count /
                           d->target->gpu.multiprocessors;
}

static linalg_status transfer(densifier *d, const lg_solver *p, lg_transfer t) {
    t.to_dtype = t.from_dtype = p->input;
    count_pass(d, t.rows, t.columns, t.count);
    return d->ctx ? LG_LAUNCH(lg_launch_transfer, &t, d->ctx->stream) : LINALG_OK;
}

/* Its columns start on chunks, as the fast products want. */
static linalg_status move_to_scratch(densifier *d, const lg_solver *p, lg_matrix *x, int64_t columns, lg_band band) {
    const int64_t pitch = lg_round_up(p->n, LG_CHUNK / lg_size_of(p->input));
    const int64_t count = x->batch_strides[0] != 0 ? p->batch.shape[0] : 1;
    const lg_matrix from = *x;
    *x = (lg_matrix){d->memory + d->used, 1, pitch, {count > 1 ? pitch * columns : 0}};
    d->used += lg_scratch_size(pitch * columns * count * lg_size_of(p->input));
    return transfer(
        d, p,
        (lg_transfer){*x, from, .rows = p->n, .columns = columns, .count = count, .band = band, .rest = LG_IDENTITY});
}

static linalg_status multiply(densifier *d, const lg_solver *p, lg_product product) {
    lg_gemm q = lg_gemm_of(product, p->input, p->batch, lg_max(p->scratch_cap - d->used, 0));
    if (p->op == LINALG_TRMM)
        q.precision = LINALG_PRECISION_STRICT; /* the slices would have to repair a triangle's short rows */
    lg_gemm_normalize(&q);
    if (d->ctx)
        return lg_run_route(d->ctx, &d->product, &q.head);
    if (d->wanted)
        d->product = lg_plan_among(&q.head, d->target, d->wanted);
    else
        d->product.estimate = lg_estimate_route(d->product.route, &q.head, d->target);
    return d->product.route ? LINALG_OK : LINALG_UNSUPPORTED;
}

static linalg_status syrk(densifier *d, const lg_solver *p) {
    LG_TRY(multiply(d, p, (lg_product){p->n, p->n, p->k, p->a, lg_transposed(p->a), p->d, p->alpha, p->beta}));
    if (p->beta == 0 && keeps_symmetry(d->product.route))
        return LINALG_OK;
    return transfer(d, p,
                    (lg_transfer){p->d, lg_transposed(p->d), .rows = p->n, .columns = p->n, .count = p->batch.shape[0],
                                  .band = LG_ABOVE});
}

static linalg_status trmm(densifier *d, const lg_solver *p) {
    lg_product product = {p->n, p->k, p->n, p->a, p->b, p->d, p->alpha};
    lg_band band = lg_band_read(p);
    *(p->triangle.upper ? &band.lowest : &band.highest) = !p->triangle.unit_diagonal ? 0 : p->triangle.upper ? 1 : -1;
    LG_TRY(move_to_scratch(d, p, &product.a, p->n, band));
    if (p->b.data == p->d.data)
        LG_TRY(move_to_scratch(d, p, &product.b, p->k, LG_WHOLE));
    LG_TRY(multiply(d, p, product));
    const lg_triangular_system terms = {p->a, product.b,         p->d,     p->input,   p->n,
                                        p->k, p->batch.shape[0], p->alpha, p->triangle};
    count_pass(d, p->n, p->k, terms.count);
    return d->ctx ? LG_LAUNCH(lg_launch_trmm_repair, &terms, d->ctx->stream) : LINALG_OK;
}

static linalg_status take_steps(densifier *d, const lg_solver *p) {
    return (p->op == LINALG_SYRK ? syrk : trmm)(d, p);
}

static bool is_any(const lg_route *route) {
    (void)route;
    return true;
}

/* Variant 1 of a syrk takes a product that is symmetric by itself, and so needs no pass. */
static const char *propose(const lg_solver *p, lg_search *search) {
    if (lg_max(p->n, p->k) > 1 << 30 || (double)p->n * (double)p->n * (double)p->batch.shape[0] > 1e15)
        return "it is too large for 32-bit indices";
    if (p->batch.axes > 1)
        return "the batch must have one axis";
    for (int variant = 0; variant <= (p->op == LINALG_SYRK && p->beta == 0); variant++) {
        densifier d = {.target = search->target, .memory = LG_NOWHERE, .wanted = variant ? keeps_symmetry : is_any};
        take_steps(&d, p);
        if (d.used > p->scratch_cap)
            return "the copies exceed the scratch cap";
        lg_add_inner_call(&d.work, &d.product.estimate, 1);
        if (d.product.route)
            lg_offer(search,
                     (lg_estimate){.variant = variant,
                                   .detail = lg_plan_as_detail(&d.product),
                                   .scratch = d.used + d.product.estimate.scratch},
                     &d.work);
    }
    return NULL;
}

static linalg_status run(linalg_context *ctx, const lg_solver *p) {
    densifier d = {ctx, &ctx->target, .product = lg_plan_in_detail(ctx->backend->routes, p->detail)};
    if (p->op == LINALG_TRMM) {
        densifier needs = {.target = &ctx->target, .memory = LG_NOWHERE, .product = d.product};
        take_steps(&needs, p);
        LG_TRY(lg_scratch_reserve(ctx, needs.used + needs.product.estimate.scratch));
        LG_TRY(lg_scratch_take(ctx, needs.used, &d.memory));
    }
    return take_steps(&d, p);
}

static const lg_cost_model model = {"dense"};

const lg_solver_route lg_gpu_dense = {{&lg_solver_family, .name = "dense",
                                       .summary = "syrk or trmm as one whole GEMM, with passes over the triangle",
                                       .model = &model, .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
                                      .operators = LG_OP(SYRK) | LG_OP(TRMM),
                                      .propose = propose,
                                      .run = run};
