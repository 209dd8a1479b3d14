/* Blocked Householder QR, and the products with its Q. A panel's reflectors are applied by GEMM and the UT transform,
   which gpu/solve/left_looking/qr.cu explains.

   A tall matrix is reduced first, as in TSQR: blocks of its rows are factored as a batch, and their R factors are
   stacked under its first rows. Householder's method does not notice an orthogonal change of the rows below the first
   n. So the stack's R and tau are the matrix's own, with LAPACK's signs, and the blocks' Q factors turn the stack's
   reflectors, or its Q, into the matrix's. */
#include "gpu/solve/blocked/engine.h"

enum { NARROWEST_BLOCK = 128, WIDEST_BLOCK = 1024, USUAL_BLOCKS = 8, MOST_COLUMNS_AT_ONCE = 1 << 15 };
enum { PANEL_ELEMENTS = 17000000, LATENCY_BOUND_ELEMENTS = 8000000, ROWS_PER_COLUMN_OF_TSQR_BLOCK = 32 };

/* In LAPACK's form, or where the name says so with their zeros and ones. */
typedef struct {
    lg_matrix v, tau;
    int64_t m, n;
} reflectors;

static reflectors reflectors_of(const lg_step *s, lg_matrix v, int64_t n) {
    return (reflectors){v, {s->values, 1, 0, {s->values_apart}}, s->m, n};
}

static reflectors block_of(const lg_blocker *b, reflectors r, int64_t first, int64_t width) {
    return (reflectors){lg_at(b, r.v, first, first), lg_at(b, r.tau, first, 0), r.m - first,
                        lg_min(width, r.n - first)};
}

static linalg_status make_explicit(lg_blocker *b, reflectors *r) {
    const lg_matrix from = r->v;
    r->v = lg_take_matrices(b, r->m, r->n);
    return lg_copy_band(b, r->v, from, r->m, r->n, LG_BELOW, LG_IDENTITY);
}

/* Turns w = V^T C into what V multiplies in Q C = C - V w, or in Q^T C. */
static linalg_status weigh(lg_blocker *b, reflectors explicit, lg_matrix w, int64_t columns, bool transposed) {
    const reflectors r = explicit;
    const lg_matrix gram = lg_take_matrices(b, r.n, r.n);
    /* Q is only as orthogonal as V^T V is exact. Float's products are summed in parts already, and double's are not. */
    const int64_t part =
        b->dtype == LINALG_F64 && r.n > NARROWEST_BLOCK ? lg_round_up(lg_ceil_div(r.m, 3), LG_SOLVER_TILE) : r.m;
    for (int64_t first = 0; first < r.m; first += part) {
        const lg_matrix v = lg_at(b, r.v, first, 0);
        LG_TRY(
            lg_multiply(b, (lg_product){r.n, r.n, lg_min(part, r.m - first), lg_transposed(v), v, gram, 1, first > 0}));
    }
    return lg_blocked_triangular(
        b, (lg_triangular){LINALG_TRSM, gram, w, r.n, columns, 1, {.upper = !transposed}, .reciprocals = r.tau});
}

static linalg_status reflect(lg_blocker *b, reflectors explicit, lg_matrix c, int64_t columns, bool transposed) {
    const reflectors r = explicit;
    const int64_t used = b->used;
    const int64_t at_once = lg_lines_within_cap(b, r.n, LG_SOLVER_TILE, MOST_COLUMNS_AT_ONCE);
    for (int64_t first = 0; first < columns; first += at_once, b->used = used) {
        const int64_t k = lg_min(at_once, columns - first);
        const lg_matrix w = lg_take_matrices(b, r.n, k);
        const lg_matrix part = lg_at(b, c, 0, first);
        LG_TRY(lg_multiply(b, (lg_product){r.n, k, r.m, lg_transposed(r.v), part, w, 1, 0}));
        LG_TRY(weigh(b, r, w, k, transposed));
        LG_TRY(lg_multiply(b, (lg_product){r.m, k, r.n, r.v, w, part, -1, 1}));
    }
    return LINALG_OK;
}

/* Of equal blocks, of which a working copy fits the cap. */
static int64_t block_width(const lg_blocker *b, reflectors r, int64_t widest) {
    const int64_t parts = lg_ceil_div(r.n, widest);
    return lg_lines_within_cap(b, 2 * r.m, LG_WIDEST_STRIP, lg_round_up(lg_ceil_div(r.n, parts), LG_SOLVER_TILE));
}

/* Each block costs a pass over the columns, but its V^T V and its triangular solve grow with its width. */
static int64_t widest_block(const lg_blocker *b, reflectors r, int64_t columns) {
    const int64_t at_no_cost = lg_max(LATENCY_BOUND_ELEMENTS / r.m / b->count, r.m / 16);
    return lg_min(lg_max(lg_max(at_no_cost, columns / USUAL_BLOCKS), NARROWEST_BLOCK), WIDEST_BLOCK);
}

/* As wide as the panel's products can hide behind its dependent steps. */
static int64_t widest_panel(const lg_blocker *b, reflectors r) {
    return lg_min(lg_max(PANEL_ELEMENTS / r.m / b->count, NARROWEST_BLOCK), WIDEST_BLOCK);
}

/* There are r.n reflectors, and the matrix has `columns`. A block is one panel, or is divided into panels. */
static linalg_status factor_by_blocks(lg_blocker *b, reflectors r, int64_t columns) {
    const int64_t used = b->used;
    const int64_t panel_width = block_width(b, r, widest_panel(b, r));
    const int64_t wanted = lg_lines_within_cap(b, 2 * r.m, 1, lg_min(columns / USUAL_BLOCKS, WIDEST_BLOCK));
    const int64_t width = lg_max(lg_min(wanted, r.n / 2) / panel_width, 1) * panel_width;
    for (int64_t first = 0; first < r.n; first += width, b->used = used) {
        reflectors block = block_of(b, r, first, width);
        const lg_matrix rest = lg_at(b, block.v, 0, block.n);
        if (width == panel_width) {
            lg_panel panel = lg_plan_panel(b, block.v, block.m, block.n);
            panel.tau = block.tau;
            LG_TRY(lg_factor_panel(b, &panel));
            block.v = panel.factor;
        } else {
            LG_TRY(factor_by_blocks(b, block, block.n));
            LG_TRY(first + block.n < columns ? make_explicit(b, &block) : LINALG_OK);
        }
        LG_TRY(reflect(b, block, rest, columns - first - block.n, true));
    }
    return LINALG_OK;
}

/* Q's first `columns` replace the reflectors, from the last block back. A block meets the identity in its own columns,
   and zeros in its own rows. */
static linalg_status form_q_by_blocks(lg_blocker *b, reflectors r, int64_t columns) {
    const int64_t used = b->used;
    const int64_t width = block_width(b, r, widest_block(b, r, columns));
    LG_TRY(lg_copy_band(b, r.v, r.v, r.n, columns, LG_BELOW, LG_ZEROS));
    LG_TRY(lg_copy_band(b, lg_at(b, r.v, r.n, r.n), r.v, r.m - r.n, columns - r.n, LG_NOTHING, LG_IDENTITY));
    for (int64_t first = (r.n - 1) / width * width; first >= 0; first -= width, b->used = used) {
        reflectors block = block_of(b, r, first, width);
        const lg_matrix q = block.v;
        const int64_t n = block.n;
        const int64_t k = columns - first;
        const lg_matrix w = lg_take_matrices(b, n, k);
        LG_TRY(make_explicit(b, &block));
        LG_TRY(lg_copy_band(b, q, q, block.m, n, LG_NOTHING, LG_IDENTITY));
        LG_TRY(lg_copy_band(b, w, lg_transposed(block.v), n, n, LG_WHOLE, LG_LEAVE));
        LG_TRY(lg_multiply(b, (lg_product){n, k - n, block.m - n, lg_transposed(lg_at(b, block.v, n, 0)),
                                           lg_at(b, q, n, n), lg_at(b, w, 0, n), 1, 0}));
        LG_TRY(weigh(b, block, w, k, false));
        LG_TRY(lg_multiply(b, (lg_product){block.m, k, n, block.v, w, q, -1, 1}));
    }
    return LINALG_OK;
}

typedef struct {
    reflectors whole, stack;
    int64_t top_rows, blocks, block_rows;
    lg_matrix block_tau; /* a column for each block */
} reduction;

static int64_t wanted_block_rows(linalg_dtype dtype, int64_t n) {
    const int64_t in_one_block = lg_tallest_panel(dtype) / LG_LARGEST_STRIP_CLUSTER / 2;
    return lg_min(lg_max(in_one_block, ROWS_PER_COLUMN_OF_TSQR_BLOCK * n), lg_tallest_panel(dtype));
}

bool lg_suits_blocked_qr(linalg_dtype dtype, int64_t m, int64_t n) {
    return m <= lg_tallest_panel(dtype) || 4 * n <= wanted_block_rows(dtype, n);
}

static bool is_tall(const lg_blocker *b, reflectors r) {
    return r.m > lg_tallest_panel(b->dtype);
}

/* Both the factorization and the forming of Q come here first, and so find the same memory. */
static reduction take_reduction(lg_blocker *b, reflectors r) {
    reduction t = {r, r, .blocks = lg_ceil_div(r.m - r.n, wanted_block_rows(b->dtype, r.n))};
    t.block_rows = (r.m - r.n) / t.blocks / 4 * 4;
    t.top_rows = r.m - t.blocks * t.block_rows;
    t.stack.m = t.top_rows + t.blocks * r.n;
    t.stack.v = lg_take_matrices(b, t.stack.m, r.n);
    t.block_tau = lg_take_matrices(b, r.n, t.blocks);
    return t;
}

/* One matrix's blocks of rows, as a batch. */
static lg_matrix blocks_in(const lg_blocker *b, lg_matrix x, int64_t matrix, int64_t first_row, int64_t rows) {
    x = lg_at(b, x, first_row, 0);
    x.data += matrix * x.batch_strides[0] * lg_size_of(b->dtype);
    x.batch_strides[0] = rows * x.row_stride;
    return x;
}

/* Visits batches of blocks, each with its rows of the stack. */
static linalg_status for_each_block(lg_blocker *b, const reduction *t,
                                    linalg_status (*visit)(lg_blocker *, reflectors, lg_matrix)) {
    const int64_t count = b->count;
    const int64_t used = b->used;
    const int64_t n = t->whole.n;
    const int64_t fitting = lg_lines_within_cap(b, t->block_rows * lg_round_up(n, LG_WIDEST_STRIP), 1, t->blocks);
    const int64_t at_once = lg_ceil_div(t->blocks, lg_ceil_div(t->blocks, fitting));
    const lg_matrix tau = {t->block_tau.data, 1, 0, {t->block_tau.batch_strides[0]}};
    const int64_t tau_apart = t->block_tau.column_stride;
    for (int64_t matrix = 0; matrix < count; matrix++)
        for (int64_t first = 0; first < t->blocks; first += at_once, b->used = used) {
            const reflectors r = {blocks_in(b, t->whole.v, matrix, t->top_rows + first * t->block_rows, t->block_rows),
                                  blocks_in(b, tau, matrix, first * tau_apart, tau_apart), t->block_rows, n};
            b->count = lg_min(at_once, t->blocks - first);
            LG_TRY(visit(b, r, blocks_in(b, t->stack.v, matrix, t->top_rows + first * n, n)));
        }
    b->count = count;
    return LINALG_OK;
}

static linalg_status factor_block(lg_blocker *b, reflectors r, lg_matrix in_stack) {
    LG_TRY(factor_by_blocks(b, r, r.n));
    return lg_copy_band(b, in_stack, r.v, r.n, r.n, LG_UPPER, LG_ZEROS);
}

/* The block becomes its Q times its rows of the stack. */
static linalg_status expand_block(lg_blocker *b, reflectors r, lg_matrix in_stack) {
    const lg_matrix x = r.v;
    const lg_matrix w = lg_take_matrices(b, r.n, r.n);
    LG_TRY(make_explicit(b, &r));
    LG_TRY(lg_multiply(b, (lg_product){r.n, r.n, r.n, lg_transposed(r.v), in_stack, w, 1, 0}));
    LG_TRY(weigh(b, r, w, r.n, false));
    LG_TRY(lg_copy_band(b, x, in_stack, r.n, r.n, LG_WHOLE, LG_LEAVE));
    LG_TRY(lg_multiply(b, (lg_product){r.n, r.n, r.n, r.v, w, x, -1, 1}));
    return lg_multiply(b, (lg_product){r.m - r.n, r.n, r.n, lg_at(b, r.v, r.n, 0), w, lg_at(b, x, r.n, 0), -1, 0});
}

static linalg_status copy_top_back(lg_blocker *b, const reduction *t) {
    return lg_copy_band(b, t->whole.v, t->stack.v, t->top_rows, t->whole.n, LG_WHOLE, LG_LEAVE);
}

static linalg_status factor(lg_blocker *b, reflectors r, int64_t columns, bool in_own_form) {
    if (!is_tall(b, r))
        return factor_by_blocks(b, r, columns);
    const reduction t = take_reduction(b, r);
    LG_TRY(lg_copy_band(b, t.stack.v, r.v, t.top_rows, r.n, LG_WHOLE, LG_LEAVE));
    LG_TRY(for_each_block(b, &t, factor_block));
    LG_TRY(factor(b, t.stack, columns, in_own_form));
    LG_TRY(copy_top_back(b, &t));
    return in_own_form ? LINALG_OK : for_each_block(b, &t, expand_block);
}

static linalg_status form_q(lg_blocker *b, reflectors r, int64_t columns, bool in_own_form) {
    if (!in_own_form || !is_tall(b, r))
        return form_q_by_blocks(b, r, columns);
    const reduction t = take_reduction(b, r);
    LG_TRY(form_q(b, t.stack, columns, true));
    LG_TRY(copy_top_back(b, &t));
    return for_each_block(b, &t, expand_block);
}

linalg_status lg_blocked_geqrf(lg_blocker *b, const lg_step *step) {
    return factor(b, reflectors_of(step, step->x, lg_min(step->m, step->n)), step->n, step->in_own_form);
}

linalg_status lg_blocked_orgqr(lg_blocker *b, const lg_step *step) {
    return form_q(b, reflectors_of(step, step->x, step->k), step->n, step->in_own_form);
}

linalg_status lg_blocked_ormqr(lg_blocker *b, const lg_step *step) {
    const reflectors r = reflectors_of(step, step->a, step->n);
    const bool transposed = step->triangle.transpose;
    const int64_t width = block_width(b, r, widest_block(b, r, step->k));
    const int64_t last = (r.n - 1) / width * width;
    for (int64_t done = 0; done <= last; done += width, b->used = 0) {
        const int64_t first = transposed ? done : last - done;
        reflectors block = block_of(b, r, first, width);
        LG_TRY(make_explicit(b, &block));
        LG_TRY(reflect(b, block, lg_at(b, step->x, first, 0), step->k, transposed));
    }
    return LINALG_OK;
}
