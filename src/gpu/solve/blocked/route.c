/* The routes over engine.h: they share out the scratch memory, and hand each of the driver's steps to its recursion. */
#include "ops/solve/route.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/versions.h"
#include "gpu/solve/blocked/engine.h"
#include "gpu/solve/common/passes.h"
#include "runtime/context.h"

enum { MOST_ROWS_IN_SMALL_PANELS = 1024, MOST_REFLECTED_ELEMENTS = 1 << 18 };

static lg_engine engine_of(const lg_blocker *b) {
    return (lg_engine){.any_strides = true, .trmm_takes_source = true, .has_getri = b->left_looking};
}

static linalg_status take_step(void *state, const lg_step *s) {
    lg_blocker *b = state;
    b->dtype = s->dtype;
    b->count = s->count;
    b->used = 0;
    b->kind = s->kind;
    if (!b->left_looking && s->kind >= LG_GEQRF)
        return lg_reflect_small(b, s);
    switch (s->kind) {
    case LG_LEAST_NORM: return lg_solve_least_norm(b, s);
    case LG_SYRK: return lg_blocked_syrk(b, s->a, s->x, s->n, s->k, s->alpha, s->beta);
    case LG_POTRF: return lg_blocked_potrf(b, s);
    case LG_GETRF: return lg_blocked_getrf(b, s);
    case LG_GETRI: return lg_blocked_getri(b, s);
    case LG_GETRS: return lg_blocked_getrs(b, s);
    case LG_GEQRF: return lg_blocked_geqrf(b, s);
    case LG_ORGQR: return lg_blocked_orgqr(b, s);
    case LG_ORMQR: return lg_blocked_ormqr(b, s);
    default:
        return lg_blocked_triangular(
            b, (lg_triangular){s->kind == LG_TRMM ? LINALG_TRMM : LINALG_TRSM, s->a, s->x, s->n, s->k, s->alpha,
                               s->triangle, s->kind == LG_TRMM && s->u.data != s->x.data ? s->u : (lg_matrix){0},
                               .lower_only = s->lower_only});
    }
}

typedef struct {
    int64_t matrices; /* at a time */
    int64_t drivers, workspace, counters, products;
    lg_panel largest_cluster;
} arrangement;

static int64_t own_bytes(const arrangement *a) {
    return a->drivers + a->workspace + a->counters;
}

/* The last piece of a batch may be divided otherwise than the first. */
static arrangement measure_pieces(const lg_solver *p, lg_blocker sizer, int64_t matrices) {
    const lg_solver first = lg_first_matrices(p, matrices);
    const lg_solver last = lg_first_matrices(p, p->batch.shape[0] % matrices);
    const int64_t drivers = lg_rehearse(&first, engine_of(&sizer), take_step, &sizer).bytes;
    if (last.batch.shape[0] > 0)
        lg_rehearse(&last, engine_of(&sizer), take_step, &sizer);
    return (arrangement){matrices, drivers, sizer.most_used,
                         lg_scratch_size(sizer.most_counters * (int64_t)sizeof(int)),
                         .largest_cluster = sizer.largest_cluster};
}

/* A batch may have half the cap, or what one matrix needs. The products get room for their operands' slices. */
static bool arrange(const lg_solver *p, const lg_blocker *sizer, arrangement *a) {
    const int64_t half = lg_max(p->scratch_cap / 2, 1);
    *a = measure_pieces(p, *sizer, lg_matrices_within(p, engine_of(sizer), half));
    while (a->matrices > 1 && own_bytes(a) > half)
        *a = measure_pieces(p, *sizer,
                            lg_min(a->matrices - 1, lg_ceil_div(a->matrices, lg_ceil_div(own_bytes(a), half))));
    const double slices = p->input == LINALG_F64
                              ? 0
                              : 8.0 * (double)(p->m + 256) * (double)(lg_max(p->n, p->k) + 256) * (double)a->matrices;
    const double useful =
        slices + (double)lg_cublas_workspace_bytes(sizer->base.target->gpu.architecture) - LG_SCRATCH_ALIGNMENT;
    a->products =
        (int64_t)fmin(useful, (double)(p->scratch_cap - own_bytes(a))) / LG_SCRATCH_ALIGNMENT * LG_SCRATCH_ALIGNMENT;
    return own_bytes(a) <= p->scratch_cap;
}

static lg_blocker sizer_for(const lg_solver *p, const lg_target *target, bool left_looking) {
    return (lg_blocker){{.target = target}, left_looking, .scratch_cap = p->scratch_cap, .workspace = LG_NOWHERE};
}

/* In elements, over the batch, as if nothing were broadcast. */
static double largest_operand(const lg_solver *p) {
    const int64_t other = lg_max(p->op == LINALG_QR_COMPLETE ? p->m : lg_rank(p), p->k);
    return (double)lg_max(p->m, p->n) * (double)other * (double)lg_batch_count(&p->batch);
}

static const char *propose(const lg_solver *p, lg_search *search, bool left_looking) {
    lg_blocker b = sizer_for(p, search->target, left_looking);
    arrangement a;
    if (lg_max(lg_max(p->m, p->n), p->k) > 1 << 30 || lg_rank(p) > 1 << 18)
        return "it is too large for 32-bit indices";
    if (largest_operand(p) > 0x1p38) /* planning walks through every step */
        return "no GPU's memory would hold it";
    if (!arrange(p, &b, &a))
        return "a matrix's working copy exceeds the scratch cap";
    b.estimates = true;
    b.product_scratch = a.products;
    b.base.work.launches = a.counters > 0;
    lg_count_drive(p, engine_of(&b), a.matrices, take_step, &b.base);
    if (!isfinite(b.base.work.inner_seconds))
        return "shared memory cannot hold its narrowest panel";
    lg_offer(search, (lg_estimate){.detail = left_looking, .scratch = own_bytes(&a) + a.products}, &b.base.work);
    return NULL;
}

static const char *propose_small_leaves(const lg_solver *p, lg_search *search) {
    if (lg_is(p, LG_OP(GETRF) | LG_THROUGH_LU) && p->m > MOST_ROWS_IN_SMALL_PANELS)
        return "it pivots among at most 1,024 rows";
    if (lg_is(p, LG_REFLECTIONS) &&
        (double)lg_max(p->m, p->n) * (double)lg_max(p->op == LINALG_QR_COMPLETE ? p->m : lg_rank(p), p->k) >
            MOST_REFLECTED_ELEMENTS)
        return "it reflects at most 262,144 elements of a matrix";
    return propose(p, search, false);
}

static const char *propose_left_looking(const lg_solver *p, lg_search *search) {
    const linalg_dtype dtype = lg_compute_dtype(p->input);
    if (!lg_has_warp_products(&search->target->gpu, LINALG_F64))
        return "it needs fast FP64 tensor cores";
    if (lg_is(p, LG_OP(GETRF) | LG_THROUGH_LU) && p->m > lg_tallest_panel(dtype))
        return "it pivots among at most 32,768 rows, or 16,384 in double";
    if (lg_is(p, LG_THROUGH_QR) && !lg_suits_blocked_qr(dtype, p->op == LINALG_LSTSQ ? lg_max(p->m, p->n) : p->m,
                                                        p->op == LINALG_LSTSQ ? lg_rank(p) : p->n))
        return "both sides are too long for its panels";
    return propose(p, search, true);
}

/* A part of a GPU may have too few multiprocessors for a cluster. */
static linalg_status check_room(const linalg_context *ctx, const lg_panel *panel) {
    int clusters = 1;
    if (panel->cluster > 2)
        LG_TRY(LG_LAUNCH(lg_count_panel_clusters, panel, ctx->stream, &clusters));
    return clusters > 0
               ? LINALG_OK
               : LG_FAIL(LINALG_UNSUPPORTED, "this part of the GPU cannot hold a cluster of %d blocks", panel->cluster);
}

static linalg_status run(linalg_context *ctx, const lg_solver *p) {
    lg_blocker b = sizer_for(p, &ctx->target, p->detail);
    arrangement a;
    char *memory = NULL;
    arrange(p, &b, &a);
    LG_TRY(check_room(ctx, &a.largest_cluster));
    LG_TRY(lg_scratch_reserve(ctx, own_bytes(&a) + a.products));
    LG_TRY(lg_scratch_take(ctx, own_bytes(&a), &memory));
    b.base.ctx = ctx;
    b.product_scratch = a.products;
    b.workspace = memory + a.drivers;
    b.counters = (int *)(b.workspace + a.workspace);
    /* By a kernel, since a memset would stop PDL from overlapping the launches. */
    const lg_matrix counters = {(char *)b.counters, LG_SCRATCH_ALIGNMENT / sizeof(float), 1};
    const lg_transfer clearing = {
        counters, counters,   LINALG_F32, LINALG_F32, a.counters / LG_SCRATCH_ALIGNMENT, counters.row_stride,
        1,        LG_NOTHING, LG_ZEROS};
    LG_TRY(LG_LAUNCH(lg_launch_transfer, &clearing, ctx->stream));
    return lg_drive_in_pieces(p, engine_of(&b), a.matrices, take_step, &b.base, memory);
}

static const lg_cost_model blocked_model = {"blocked"};
static const lg_cost_model left_looking_model = {"left-looking"};

const lg_solver_route lg_gpu_blocked = {
    {&lg_solver_family, .name = "blocked",
     .summary = "recursion over our GEMM and our small kernels, for the whole batch at once", .model = &blocked_model,
     .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
    .operators = LG_OP(SYRK) | LG_ELIMINATIONS | (LG_REFLECTIONS & ~LG_OP(QR)),
    .propose = propose_small_leaves,
    .run = run};

const lg_solver_route lg_gpu_left_looking = {
    {&lg_solver_family, .name = "left-looking",
     .summary = "our GEMM between wide panels, each factored on chip in one launch", .model = &left_looking_model,
     .dtypes = LG_FLOATS, .needs = LG_HOPPER_KERNELS, .kind = LINALG_ROUTE_SPECIALIZED},
    .operators = (LG_ELIMINATIONS & ~LG_OP(TRMM)) | LG_REFLECTIONS,
    .propose = propose_left_looking,
    .run = run};
