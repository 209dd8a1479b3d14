/* Recursive Cholesky and triangular solves: halves each matrix until shared memory holds the blocks on its diagonal.
   The rest is GEMM, over the whole batch, so float runs on the tensor cores. The same recursion estimates and runs. */
#include "gpu/runtime/device.h"
#include "gpu/runtime/versions.h"
#include "gpu/solve/common/drive.h"
#include "gpu/solve/common/passes.h"
#include "gpu/solve/common/small_routes.h"
#include "ops/gemm/normalize.h"
#include "plan/run.h"
#include "runtime/context.h"

enum { SMALLEST_BLOCK = 16, WIDEST_PANEL = 64, WHOLE_SQUARE = 1024 };

static const lg_engine engine = {.any_strides = true, .trmm_takes_source = true};

typedef struct {
    lg_gpu_engine base;
    int64_t product_scratch;
    const lg_step *step;
    lg_batch batch;
} blocker;

static lg_matrix at(const blocker *b, lg_matrix x, int64_t row, int64_t column) {
    return lg_block_of(x, b->step->dtype, row, column);
}

static linalg_status multiply(blocker *b, lg_product product) {
    if (product.m == 0 || product.n == 0)
        return LINALG_OK;
    lg_gemm p = lg_gemm_of(product, b->step->dtype, b->batch, b->product_scratch);
    lg_gemm_normalize(&p);
    if (b->base.ctx)
        return lg_run_step(b->base.ctx, &p.head);
    const lg_plan plan = lg_plan_cheapest(&p.head, b->base.target, 0);
    lg_add_inner_call(&b->base.work, &plan.estimate, 1);
    return LINALG_OK;
}

static lg_solver block_problem(const blocker *b, linalg_operator op, lg_matrix a, int64_t m, int64_t n) {
    return (lg_solver){{{op, b->step->dtype, 0, 0, b->product_scratch}},
                       m,
                       n,
                       0,
                       b->batch,
                       1,
                       .operands = 1U << LG_A | 1U << LG_D,
                       .a = a,
                       .d = a};
}

static lg_estimate estimate_on(const lg_solver_route *route, const blocker *b, const lg_solver *p) {
    const lg_estimate found = lg_estimate_route(&route->route, &p->head, b->base.target);
    return found.refusal ? (lg_estimate){.seconds = INFINITY} : found;
}

/* A tall panel that the registers cannot hold stays narrow, so that GEMM has most of the work. */
static bool is_small(const blocker *b, const lg_solver *p) {
    return p->n <= SMALLEST_BLOCK || isfinite(estimate_on(&lg_gpu_registers, b, p).seconds) ||
           (p->n <= WIDEST_PANEL && isfinite(estimate_on(&lg_gpu_elimination, b, p).seconds));
}

static linalg_status eliminate(blocker *b, const lg_solver *p, int64_t first) {
    const lg_estimate in_teams = estimate_on(&lg_gpu_elimination, b, p);
    const lg_estimate in_registers = estimate_on(&lg_gpu_registers, b, p);
    const bool uses_teams = in_teams.seconds < in_registers.seconds;
    if (b->base.ctx)
        return (uses_teams ? lg_eliminate_in_teams : lg_eliminate_in_registers)(b->base.ctx, p, (int)first + 1);
    lg_add_inner_call(&b->base.work, uses_teams ? &in_teams : &in_registers, 1);
    return LINALG_OK;
}

/* About half, in a round number that suits the products' tiles. */
static int64_t first_half(int64_t n) {
    int64_t multiple = 4;
    while (multiple < 256 && 2 * multiple < n)
        multiple *= 2;
    return lg_round_up(n / 2, lg_min(multiple, n > 512 ? 128 : 64));
}

/* In the lower triangle, and in the rest of the blocks on the diagonal. */
static linalg_status syrk(blocker *b, lg_matrix a, lg_matrix x, int64_t n, int64_t k, double alpha, double beta) {
    if (n <= WHOLE_SQUARE || (double)n * (double)n * (double)k * (double)b->step->count < 1e10)
        return multiply(b, (lg_product){n, n, k, a, lg_transposed(a), x, alpha, beta});
    const int64_t half = first_half(n);
    LG_TRY(syrk(b, a, x, half, k, alpha, beta));
    LG_TRY(multiply(
        b, (lg_product){n - half, half, k, at(b, a, half, 0), lg_transposed(a), at(b, x, half, 0), alpha, beta}));
    return syrk(b, at(b, a, half, 0), at(b, x, half, half), n - half, k, alpha, beta);
}

typedef struct {
    linalg_operator op; /* trmm or trsm */
    lg_matrix a, x;
    int64_t n, k;
    double alpha;
    linalg_triangle triangle;
    lg_matrix source; /* that trmm multiplies, if it is not x itself */
} triangular;

static lg_matrix source_of(const triangular *t) {
    return t->source.data ? t->source : t->x;
}

static triangular part_of(const blocker *b, triangular t, int64_t first, int64_t n) {
    t.a = at(b, t.a, first, first);
    t.x = at(b, t.x, first, 0);
    t.source = t.source.data ? at(b, t.source, first, 0) : t.source;
    t.n = n;
    return t;
}

/* With a source apart from x, equal halves are independent, and go as a batch. So do their halves in turn. */
static bool halves_form_a_batch(const blocker *b, const triangular *t, int64_t half) {
    return t->source.data && 2 * half == t->n && b->step->count == 1 && b->batch.shape[0] * t->n == b->step->n;
}

static triangular as_batch_of_halves(triangular t) {
    t.n /= 2;
    t.a.batch_strides[0] = lg_element_offset(&t.a, t.n, t.n);
    t.x.batch_strides[0] = lg_element_offset(&t.x, t.n, 0);
    t.source.batch_strides[0] = lg_element_offset(&t.source, t.n, 0);
    return t;
}

static linalg_status apply(blocker *b, triangular t) {
    lg_solver p = block_problem(b, t.op, t.a, t.n, t.n);
    p.operands |= 1U << LG_B;
    p.b = source_of(&t);
    p.d = t.x;
    p.k = t.k;
    p.alpha = t.alpha;
    p.triangle = t.triangle;
    if (t.k == 0)
        return LINALG_OK;
    if (is_small(b, &p))
        return eliminate(b, &p, 0);

    /* The free part does not depend on the other. */
    const int64_t half = first_half(t.n);
    const triangular parts[] = {part_of(b, t, 0, half), part_of(b, t, half, t.n - half)};
    const triangular free_part = parts[t.triangle.upper];
    triangular other = parts[!t.triangle.upper];
    const lg_matrix between = t.triangle.upper ? at(b, t.a, 0, half) : at(b, t.a, half, 0);
    const bool solves = t.op == LINALG_TRSM;
    const bool together = halves_form_a_batch(b, &t, half);
    b->batch.shape[0] <<= together;
    LG_TRY(apply(b, together ? as_batch_of_halves(t) : solves ? free_part : other));
    b->batch.shape[0] >>= together;
    LG_TRY(multiply(b, (lg_product){other.n, t.k, free_part.n, between, source_of(&free_part), other.x,
                                    solves ? -1 : t.alpha, solves ? t.alpha : 1}));
    other.alpha = 1;
    return together ? LINALG_OK : apply(b, solves ? other : free_part);
}

static linalg_status potrf(blocker *b, lg_matrix x, int64_t n) {
    const lg_solver p = block_problem(b, LINALG_POTRF, x, n, n);
    if (is_small(b, &p))
        return eliminate(b, &p, 0);
    const int64_t half = first_half(n);
    LG_TRY(potrf(b, x, half));
    LG_TRY(apply(b, (triangular){LINALG_TRSM, x, lg_transposed(at(b, x, half, 0)), half, n - half, 1}));
    LG_TRY(syrk(b, at(b, x, half, 0), at(b, x, half, half), n - half, half, -1, 1));
    return potrf(b, at(b, x, half, half), n - half);
}

/* `x` begins at row `first` of the whole matrix. */
static linalg_status swap_rows(blocker *b, lg_matrix x, int64_t first, int64_t swaps, int64_t columns, bool backwards) {
    const lg_step *s = b->step;
    const lg_swaps work = {x,       s->dtype, (int)(s->m - first), (int)swaps,      (int)first + 1,
                           columns, s->count, s->pivots + first,   s->pivots_apart, backwards};
    if (b->base.ctx)
        return LG_LAUNCH(lg_launch_swaps, &work, b->base.ctx->stream);
    b->base.work.launches++;
    b->base.work.misaligned_bytes += 32.0 * (double)swaps * (double)columns * (double)s->count; /* a sector each */
    return LINALG_OK;
}

/* The `n` columns from `first`, in the rows from `first` on. */
static linalg_status getrf(blocker *b, int64_t first, int64_t n) {
    const lg_step *s = b->step;
    const lg_matrix x = at(b, s->x, first, first);
    const int64_t m = s->m - first;
    lg_solver p = block_problem(b, LINALG_GETRF, x, m, n);
    p.operands |= 1U << LG_PIVOTS;
    p.pivots = (lg_matrix){(char *)(s->pivots + first), 1, 0, {s->pivots_apart}};
    if (is_small(b, &p))
        return eliminate(b, &p, first);
    const int64_t half = lg_min(first_half(n), m);
    LG_TRY(getrf(b, first, half));
    LG_TRY(swap_rows(b, at(b, x, 0, half), first, half, n - half, false));
    LG_TRY(apply(b, (triangular){LINALG_TRSM, x, at(b, x, 0, half), half, n - half, 1, {.unit_diagonal = true}}));
    if (half == m)
        return LINALG_OK;
    LG_TRY(multiply(
        b, (lg_product){m - half, n - half, half, at(b, x, half, 0), at(b, x, 0, half), at(b, x, half, half), -1, 1}));
    LG_TRY(getrf(b, first + half, n - half));
    return swap_rows(b, at(b, x, half, 0), first + half, lg_min(m, n) - half, half, false);
}

static linalg_status getrs(blocker *b) {
    const lg_step *s = b->step;
    const bool turned = s->triangle.transpose;
    triangular t = {LINALG_TRSM, turned ? lg_transposed(s->a) : s->a, s->x, s->n, s->k, 1, {.unit_diagonal = !turned}};
    if (!turned)
        LG_TRY(swap_rows(b, s->x, 0, s->n, s->k, false));
    LG_TRY(apply(b, t));
    t.triangle = (linalg_triangle){.upper = true, .unit_diagonal = turned};
    LG_TRY(apply(b, t));
    return turned ? swap_rows(b, s->x, 0, s->n, s->k, true) : LINALG_OK;
}

static linalg_status take_step(void *state, const lg_step *s) {
    blocker *b = state;
    b->step = s;
    b->batch = (lg_batch){1, {s->count}};
    switch (s->kind) {
    case LG_SYRK: return syrk(b, s->a, s->x, s->n, s->k, s->alpha, s->beta);
    case LG_POTRF: return potrf(b, s->x, s->n);
    case LG_GETRF: return getrf(b, 0, s->n);
    case LG_GETRS: return getrs(b);
    default:
        return apply(b, (triangular){s->kind == LG_TRMM ? LINALG_TRMM : LINALG_TRSM, s->a, s->x, s->n, s->k, s->alpha,
                                     s->triangle, s->u.data != s->x.data ? s->u : (lg_matrix){0}});
    }
}

/* The driver may have half the cap, or what one matrix needs. The products get room for their operands' slices. */
static bool share_scratch(const lg_solver *p, const lg_target *target, int64_t *drivers, int64_t *products) {
    const lg_solver piece = lg_drive_piece(p, engine, p->scratch_cap / 2);
    const double slices = p->input == LINALG_F64 ? 0
                                                 : 8.0 * (double)(p->m + 256) * (double)(lg_max(p->n, p->k) + 256) *
                                                       (double)piece.batch.shape[0];
    const double useful = slices + (double)lg_cublas_workspace_bytes(target->gpu.architecture) - LG_SCRATCH_ALIGNMENT;
    *drivers = lg_rehearse(&piece, engine, NULL, NULL).bytes;
    *products =
        (int64_t)fmin(useful, (double)(p->scratch_cap - *drivers)) / LG_SCRATCH_ALIGNMENT * LG_SCRATCH_ALIGNMENT;
    return *drivers <= p->scratch_cap;
}

static const char *propose(const lg_solver *p, lg_search *search) {
    blocker b = {{.target = search->target}};
    int64_t drivers = 0;
    if (lg_is(p, LG_OP(GETRF) | LG_FROM_LU | LG_THROUGH_LU) && p->m > LG_MOST_SWAPPED_ROWS)
        return "it pivots among at most 1,024 rows";
    if (lg_max(p->n, p->k) > 1 << 30 || (p->n > 1 << 18 && p->op != LINALG_GETRF))
        return "it is too large for 32-bit indices";
    if (!share_scratch(p, search->target, &drivers, &b.product_scratch))
        return "a matrix's working copy exceeds the scratch cap";
    lg_count_drive(p, engine, p->scratch_cap / 2, take_step, &b.base);
    if (!isfinite(b.base.work.inner_seconds))
        return "shared memory cannot hold its narrowest panel";
    lg_offer(search, (lg_estimate){.scratch = drivers + b.product_scratch}, &b.base.work);
    return NULL;
}

static const lg_cost_model model = {"blocked"};

static linalg_status run(linalg_context *ctx, const lg_solver *p) {
    blocker b = {{ctx, &ctx->target}};
    int64_t drivers = 0;
    char *memory = NULL;
    share_scratch(p, &ctx->target, &drivers, &b.product_scratch);
    LG_TRY(lg_scratch_reserve(ctx, drivers + b.product_scratch));
    LG_TRY(lg_scratch_take(ctx, drivers, &memory));
    return lg_drive_in_pieces(p, engine, p->scratch_cap / 2, take_step, &b.base, memory);
}

const lg_solver_route lg_gpu_blocked = {
    {&lg_solver_family, .name = "blocked",
     .summary = "recursion over our GEMM and our small kernel, for the whole batch at once", .model = &model,
     .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
    .operators = LG_OP(SYRK) | LG_ELIMINATIONS,
    .propose = propose,
    .run = run};
