/* Recursive LU with partial pivoting, and the solves and the inverse from it. */
#include "gpu/solve/blocked/engine.h"

enum { NARROWEST_PANEL = 128, USUAL_PANEL = 512, PANEL_ELEMENTS = 9000000 };

typedef struct {
    const lg_step *step;
    lg_row_moves lists; /* for all the swaps, whose chunks the left-looking kernel's panels are */
} factoring;

static lg_row_moves take_lists(lg_blocker *b, const lg_step *s, int64_t chunk) {
    const int64_t swaps = lg_min(s->m, s->n);
    lg_row_moves lists = {.dtype = b->dtype,
                          .count = b->count,
                          .rows = (int)s->m,
                          .swaps = (int)swaps,
                          .shared_bytes = b->base.target->gpu.shared_bytes,
                          .chunk = (int)chunk,
                          .apart = s->pivots_apart};
    b->count = s->pivots_apart != 0 ? b->count : 1; /* a batch may share its factors */
    lists.sources = lg_take_bytes(b, swaps * (int64_t)sizeof(int32_t));
    lists.destinations = lg_take_bytes(b, swaps * (int64_t)sizeof(int32_t));
    b->count = lists.count;
    return lists;
}

static linalg_status swap_rows(lg_blocker *b, lg_row_moves moves, lg_matrix x, int64_t columns, bool backwards) {
    moves.x = x;
    moves.columns = columns;
    moves.backwards = backwards;
    return lg_move_rows(b, &moves);
}

/* The swaps from `first` on, in the columns from `column` on. */
static linalg_status swap_beside(lg_blocker *b, const factoring *f, int64_t first, int64_t swaps, int64_t column,
                                 int64_t columns) {
    lg_row_moves moves = f->lists;
    moves.rows -= (int)first;
    moves.swaps = (int)swaps;
    moves.sources += first;
    moves.destinations += first;
    if (!b->left_looking)
        LG_TRY(lg_follow_swaps(b, &moves, f->step->pivots + first, (int)first + 1));
    return swap_rows(b, moves, lg_at(b, f->step->x, first, column), columns, false);
}

static linalg_status factor_panel(lg_blocker *b, const factoring *f, int64_t first, int64_t n) {
    const lg_step *s = f->step;
    const int64_t used = b->used;
    lg_panel panel = lg_plan_panel(b, lg_at(b, s->x, first, first), s->m - first, n);
    panel.pivots = s->pivots + first;
    panel.sources = f->lists.sources + first;
    panel.destinations = f->lists.destinations + first;
    panel.pivots_apart = s->pivots_apart;
    panel.first_pivot = (int)first + 1;
    panel.places = lg_take_bytes(b, panel.factor.column_stride * (int64_t)sizeof(int32_t));
    b->used = used;
    LG_TRY(lg_factor_panel(b, &panel));
    return swap_beside(b, f, first, n, first, n);
}

/* The `n` columns from `first`, in the rows from `first` on. */
static linalg_status factor_columns(lg_blocker *b, const factoring *f, int64_t first, int64_t n) {
    const lg_step *s = f->step;
    const lg_matrix x = lg_at(b, s->x, first, first);
    const int64_t m = s->m - first;
    const int64_t chunk = f->lists.chunk;
    lg_solver p = lg_leaf_problem(b, LINALG_GETRF, x, m, n);
    p.operands |= 1U << LG_PIVOTS;
    p.pivots = (lg_matrix){(char *)(s->pivots + first), 1, 0, {s->pivots_apart}};
    if (b->left_looking ? n <= lg_min(m, chunk) : lg_is_small(b, &p))
        return b->left_looking ? factor_panel(b, f, first, n) : lg_eliminate_small(b, &p, first);
    const int64_t half = n > m ? m : b->left_looking ? lg_ceil_div(n, chunk) / 2 * chunk : lg_first_half(n);
    const lg_matrix beside = lg_at(b, x, 0, half);
    LG_TRY(factor_columns(b, f, first, half));
    LG_TRY(swap_beside(b, f, first, half, first + half, n - half));
    LG_TRY(
        lg_blocked_triangular(b, (lg_triangular){LINALG_TRSM, x, beside, half, n - half, 1, {.unit_diagonal = true}}));
    if (half == m)
        return LINALG_OK;
    LG_TRY(lg_multiply(
        b, (lg_product){m - half, n - half, half, lg_at(b, x, half, 0), beside, lg_at(b, x, half, half), -1, 1}));
    LG_TRY(factor_columns(b, f, first + half, n - half));
    return swap_beside(b, f, first + half, n - half, first, half);
}

/* As wide as the panel's products can hide behind its pivots. */
static int64_t panel_width(const lg_blocker *b, const lg_step *s) {
    const int64_t hidden = PANEL_ELEMENTS / s->m / b->count;
    const int64_t widest = lg_min(lg_max(hidden, USUAL_PANEL), LG_LARGEST_CHUNK);
    const int64_t n = lg_min(s->m, s->n);
    const int64_t even = lg_round_up(lg_ceil_div(n, lg_ceil_div(n, widest)), NARROWEST_PANEL);
    return lg_lines_within_cap(b, s->m, LG_WIDEST_STRIP, even);
}

linalg_status lg_blocked_getrf(lg_blocker *b, const lg_step *step) {
    const factoring f = {step, take_lists(b, step, b->left_looking ? panel_width(b, step) : LG_FOLLOWED_CHUNK)};
    b->factored_chunk = b->left_looking ? f.lists.chunk : 0;
    return factor_columns(b, &f, 0, step->n);
}

/* A factorization leaves them at the start of the workspace. */
static linalg_status find_moves(lg_blocker *b, const lg_step *s, lg_row_moves *moves) {
    *moves = take_lists(b, s, b->factored_chunk > 0 ? b->factored_chunk : LG_FOLLOWED_CHUNK);
    return b->factored_chunk > 0 ? LINALG_OK : lg_follow_swaps(b, moves, s->pivots, 1);
}

linalg_status lg_blocked_getrs(lg_blocker *b, const lg_step *step) {
    const lg_step *s = step;
    const bool turned = s->triangle.transpose;
    lg_row_moves moves;
    lg_triangular t = {LINALG_TRSM, turned ? lg_transposed(s->a) : s->a, s->x, s->n, s->k,
                       1,           {.unit_diagonal = !turned}};
    LG_TRY(find_moves(b, s, &moves));
    if (!turned)
        LG_TRY(swap_rows(b, moves, s->x, s->k, false));
    LG_TRY(lg_blocked_triangular(b, t));
    t.triangle = (linalg_triangle){.upper = true, .unit_diagonal = turned};
    LG_TRY(lg_blocked_triangular(b, t));
    return turned ? swap_rows(b, moves, s->x, s->k, true) : LINALG_OK;
}

/* It solves L Y = I and then U X = Y, so A X - I is as small as a solve would leave it. To stay in place, Y replaces L
   by blocks of columns from the left, and X replaces Y and U by blocks of rows from the bottom. */
linalg_status lg_blocked_getri(lg_blocker *b, const lg_step *step) {
    const int64_t n = step->n;
    const int64_t width = lg_lines_within_cap(b, n, LG_SOLVER_TILE, n);
    lg_row_moves moves;
    LG_TRY(find_moves(b, step, &moves));
    const lg_matrix copy = lg_take_matrices(b, n, width);
    for (int64_t first = 0; first < n; first += width) {
        const lg_matrix corner = lg_at(b, step->x, first, first);
        const int64_t columns = lg_min(width, n - first);
        LG_TRY(lg_copy_band(b, copy, copy, n - first, columns, LG_NOTHING, LG_IDENTITY));
        LG_TRY(lg_blocked_triangular(
            b, (lg_triangular){
                   LINALG_TRSM, corner, copy, n - first, columns, 1, {.unit_diagonal = true}, .lower_only = true}));
        LG_TRY(lg_copy_band(b, corner, copy, n - first, columns, LG_BELOW, LG_LEAVE));
    }
    const lg_matrix u = lg_transposed(copy);
    for (int64_t first = (n - 1) / width * width; first >= 0; first -= width) {
        const lg_matrix corner = lg_at(b, step->x, first, first);
        const lg_matrix x = lg_at(b, step->x, first, 0);
        const int64_t rows = lg_min(width, n - first);
        LG_TRY(lg_copy_band(b, u, corner, rows, n - first, LG_UPPER, LG_LEAVE));
        LG_TRY(lg_copy_band(b, corner, corner, rows, n - first, LG_BELOW, LG_IDENTITY));
        if (first + rows < n)
            LG_TRY(lg_multiply(
                b, (lg_product){rows, n, n - first - rows, lg_at(b, u, 0, rows), lg_at(b, x, rows, 0), x, -1, 1}));
        LG_TRY(lg_blocked_triangular(b, (lg_triangular){LINALG_TRSM, u, x, rows, n, 1, {.upper = true}}));
    }
    return swap_rows(b, moves, lg_transposed(step->x), n, true);
}
