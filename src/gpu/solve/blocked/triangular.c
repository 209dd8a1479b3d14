/* Recursive syrk, trmm, trsm and Cholesky. */
#include "gpu/solve/blocked/engine.h"

enum { WHOLE_SQUARE = 1024, NARROWEST_TILED_LEAF = 512, TILED_TRSM_ELEMENTS = 4400000, TILED_POTRF_ELEMENTS = 9000000 };
#define WHOLE_SQUARE_MULTIPLIES 4e10 /* below which more launches cost more than the wasted triangle */

/* In the lower triangle, and in the rest of the blocks on the diagonal. x has m rows and n columns. */
static linalg_status update_trapezoid(lg_blocker *b, lg_matrix a, lg_matrix x, int64_t m, int64_t n, int64_t k,
                                      double alpha, double beta) {
    if (n <= WHOLE_SQUARE || (double)n * (double)n * (double)k * (double)b->count < WHOLE_SQUARE_MULTIPLIES)
        return lg_multiply(b, (lg_product){m, n, k, a, lg_transposed(a), x, alpha, beta});
    const int64_t half = lg_first_half(n);
    LG_TRY(update_trapezoid(b, a, x, half, half, k, alpha, beta));
    LG_TRY(lg_multiply(
        b, (lg_product){m - half, half, k, lg_at(b, a, half, 0), lg_transposed(a), lg_at(b, x, half, 0), alpha, beta}));
    return update_trapezoid(b, lg_at(b, a, half, 0), lg_at(b, x, half, half), m - half, n - half, k, alpha, beta);
}

linalg_status lg_blocked_syrk(lg_blocker *b, lg_matrix a, lg_matrix x, int64_t n, int64_t k, double alpha,
                              double beta) {
    return update_trapezoid(b, a, x, n, n, k, alpha, beta);
}

/* The tiles' products are slower than GEMM's, but cost nothing while the dependent steps take longer. */
static bool suits_tiles(const lg_blocker *b, int64_t rows, int64_t columns, int64_t elements) {
    return columns <= NARROWEST_TILED_LEAF || rows * columns <= elements / b->count;
}

static lg_matrix source_of(const lg_triangular *t) {
    return t->source.data ? t->source : t->x;
}

static lg_triangular part_of(const lg_blocker *b, lg_triangular t, int64_t first, int64_t n) {
    t.a = lg_at(b, t.a, first, first);
    t.x = lg_at(b, t.x, first, 0);
    t.source = t.source.data ? lg_at(b, t.source, first, 0) : t.source;
    t.reciprocals = t.reciprocals.data ? lg_at(b, t.reciprocals, first, 0) : t.reciprocals;
    t.first_row += first;
    t.n = n;
    t.k = t.lower_only ? lg_min(t.k, t.first_row + n) : t.k;
    return t;
}

static lg_triangular as_batch_of_halves(lg_triangular t) {
    t.n /= 2;
    t.a.batch_strides[0] = lg_element_offset(&t.a, t.n, t.n);
    t.x.batch_strides[0] = lg_element_offset(&t.x, t.n, 0);
    t.source.batch_strides[0] = lg_element_offset(&t.source, t.n, 0);
    return t;
}

/* Its rows from the last to the first. */
static lg_matrix upside_down(const lg_blocker *b, lg_matrix x, int64_t rows) {
    x = x.data ? lg_at(b, x, rows - 1, 0) : x;
    x.row_stride = -x.row_stride;
    return x;
}

/* An upper triangle is a lower one with both axes reversed. */
static linalg_status solve_by_tiles(lg_blocker *b, lg_triangular t) {
    const int full_rows = (int)(t.lower_only && !t.triangle.upper ? t.first_row : t.k);
    if (t.triangle.upper) {
        t.a = lg_transposed(upside_down(b, lg_transposed(upside_down(b, t.a, t.n)), t.n));
        t.x = upside_down(b, t.x, t.n);
        t.reciprocals = upside_down(b, t.reciprocals, t.n);
    }
    return lg_solve_by_tiles(b, (lg_tile_solve){lg_transposed(t.x), t.a, .rows = (int)t.k, .columns = (int)t.n,
                                                .unit_diagonal = t.triangle.unit_diagonal, .alpha = t.alpha,
                                                .full_rows = full_rows, .reciprocals = t.reciprocals});
}

/* `tiles_diagonal` while the batch is the equal blocks along one matrix's diagonal. With a source apart from x, equal
   halves are independent, and so go as such a batch. */
static linalg_status apply(lg_blocker *b, lg_triangular t, bool tiles_diagonal) {
    lg_solver p = lg_leaf_problem(b, t.op, t.a, t.n, t.n);
    p.operands |= 1U << LG_B;
    p.b = source_of(&t);
    p.d = t.x;
    p.k = t.k;
    p.alpha = t.alpha;
    p.triangle = t.triangle;
    if (t.k == 0)
        return LINALG_OK;
    if (b->left_looking ? suits_tiles(b, t.k, t.n, TILED_TRSM_ELEMENTS) : lg_is_small(b, &p))
        return b->left_looking ? solve_by_tiles(b, t) : lg_eliminate_small(b, &p, 0);

    /* The free part does not depend on the other. */
    const int64_t half = lg_first_half(t.n);
    const lg_triangular parts[] = {part_of(b, t, 0, half), part_of(b, t, half, t.n - half)};
    const lg_triangular free_part = parts[t.triangle.upper];
    lg_triangular other = parts[!t.triangle.upper];
    const lg_matrix between = t.triangle.upper ? lg_at(b, t.a, 0, half) : lg_at(b, t.a, half, 0);
    const bool solves = t.op == LINALG_TRSM;
    const bool together = tiles_diagonal && 2 * half == t.n;
    b->count <<= together;
    LG_TRY(apply(b, together ? as_batch_of_halves(t) : solves ? free_part : other, together));
    b->count >>= together;
    LG_TRY(lg_multiply(b, (lg_product){other.n, parts[0].k, free_part.n, between, source_of(&free_part), other.x,
                                       solves ? -1 : t.alpha, solves ? t.alpha : 1}));
    other.alpha = 1;
    return together ? LINALG_OK : apply(b, solves ? other : free_part, false);
}

linalg_status lg_blocked_triangular(lg_blocker *b, lg_triangular t) {
    return apply(b, t, t.source.data && b->count == 1);
}

/* n columns of the factor, in the m rows from their diagonal down. */
static linalg_status factor_columns(lg_blocker *b, lg_matrix x, int64_t m, int64_t n) {
    const lg_solver p = lg_leaf_problem(b, LINALG_POTRF, x, n, n);
    if (b->left_looking && suits_tiles(b, m, n, (int64_t)TILED_POTRF_ELEMENTS * (m == n ? 2 : 1)))
        return lg_solve_by_tiles(b,
                                 (lg_tile_solve){x, x, .rows = (int)m, .columns = (int)n, .factors = true, .alpha = 1});
    if (!b->left_looking && lg_is_small(b, &p))
        return lg_eliminate_small(b, &p, 0);
    const int64_t half = lg_first_half(n);
    const lg_matrix below = lg_at(b, x, half, 0);
    LG_TRY(factor_columns(b, x, b->left_looking ? m : half, half));
    if (!b->left_looking)
        LG_TRY(lg_blocked_triangular(b, (lg_triangular){LINALG_TRSM, x, lg_transposed(below), half, m - half, 1}));
    LG_TRY(update_trapezoid(b, below, lg_at(b, x, half, half), m - half, n - half, half, -1, 1));
    return factor_columns(b, lg_at(b, x, half, half), m - half, n - half);
}

linalg_status lg_blocked_potrf(lg_blocker *b, const lg_step *step) {
    return factor_columns(b, step->x, step->n, step->n);
}
