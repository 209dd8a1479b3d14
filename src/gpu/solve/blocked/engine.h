/* The engine of the `blocked` and `left-looking` routes. It divides each step into GEMM and leaves, over the whole
   batch. The two differ in their leaves: the kernels for small matrices, or those of gpu/solve/left_looking/. The same
   code sizes, estimates and runs. */
#ifndef LG_GPU_SOLVE_BLOCKED_ENGINE_H
#define LG_GPU_SOLVE_BLOCKED_ENGINE_H

#include "base/error.h"
#include "gpu/solve/common/drive.h"
#include "gpu/solve/common/row_moves.h"
#include "gpu/solve/left_looking/kernels.h"
#include "ops/gemm/problem.h"

typedef struct {
    lg_gpu_engine base;
    bool left_looking;
    bool estimates; /* if it neither does that nor has a context, it only finds the sizes below */
    lg_step_kind kind;
    int64_t factored_chunk; /* of the row moves that an LU has left, or 0 */
    linalg_dtype dtype;
    int64_t count; /* of the matrices that each call is for */

    int64_t scratch_cap;     /* of the whole call */
    int64_t product_scratch; /* that GEMM may take */
    char *workspace;         /* a stack, which each step starts afresh */
    int64_t used, most_used;
    int *counters; /* of the left-looking kernels */
    int64_t most_counters;
    lg_panel largest_cluster;
} lg_blocker;

static inline lg_matrix lg_at(const lg_blocker *b, lg_matrix x, int64_t row, int64_t column) {
    return lg_block_of(x, b->dtype, row, column);
}

/* From the workspace, for each of the matrices. */
void *lg_take_bytes(lg_blocker *b, int64_t bytes_each);
lg_matrix lg_take_matrices(lg_blocker *b, int64_t rows, int64_t columns);

/* How many rows or columns of this length a working copy may have, from `least` to `most`. */
int64_t lg_lines_within_cap(const lg_blocker *b, int64_t length, int64_t least, int64_t most);

/* About half, in a round number that suits the products' tiles. */
int64_t lg_first_half(int64_t n);

/* Leaves. */

linalg_status lg_multiply(lg_blocker *b, lg_product product);
linalg_status lg_copy_band(lg_blocker *b, lg_matrix to, lg_matrix from, int64_t rows, int64_t columns, lg_band band,
                           lg_rest rest);
linalg_status lg_follow_swaps(lg_blocker *b, const lg_row_moves *moves, const int32_t *pivots, int first_pivot);
linalg_status lg_move_rows(lg_blocker *b, const lg_row_moves *moves);

/* A problem for the small kernels, in place. */
lg_solver lg_leaf_problem(const lg_blocker *b, linalg_operator op, lg_matrix a, int64_t m, int64_t n);
bool lg_is_small(const lg_blocker *b, const lg_solver *leaf);
linalg_status lg_eliminate_small(lg_blocker *b, const lg_solver *leaf, int64_t first_row);

linalg_status lg_reflect_small(lg_blocker *b, const lg_step *step);
linalg_status lg_solve_least_norm(lg_blocker *b, const lg_step *step);

linalg_status lg_solve_by_tiles(lg_blocker *b, lg_tile_solve work);

int64_t lg_tallest_panel(linalg_dtype dtype);
/* Its working memory stays taken. */
lg_panel lg_plan_panel(lg_blocker *b, lg_matrix x, int64_t rows, int64_t columns);
linalg_status lg_factor_panel(lg_blocker *b, const lg_panel *panel);

/* Steps. */

typedef struct {
    linalg_operator op; /* trmm or trsm */
    lg_matrix a, x;
    int64_t n, k;
    double alpha;
    linalg_triangle triangle;
    lg_matrix source;      /* that trmm multiplies, if it is not x itself */
    lg_matrix reciprocals; /* as in lg_tile_solve */
    bool lower_only;       /* of x: the rest is zero, or not wanted */
    int64_t first_row;     /* of the whole x, for that */
} lg_triangular;

linalg_status lg_blocked_syrk(lg_blocker *b, lg_matrix a, lg_matrix x, int64_t n, int64_t k, double alpha, double beta);
linalg_status lg_blocked_triangular(lg_blocker *b, lg_triangular t);
linalg_status lg_blocked_potrf(lg_blocker *b, const lg_step *step);
linalg_status lg_blocked_getrf(lg_blocker *b, const lg_step *step);
linalg_status lg_blocked_getrs(lg_blocker *b, const lg_step *step);
linalg_status lg_blocked_getri(lg_blocker *b, const lg_step *step);
linalg_status lg_blocked_geqrf(lg_blocker *b, const lg_step *step);
linalg_status lg_blocked_orgqr(lg_blocker *b, const lg_step *step);
linalg_status lg_blocked_ormqr(lg_blocker *b, const lg_step *step);

/* Whether a matrix taller than any panel can be reduced to one that is not. */
bool lg_suits_blocked_qr(linalg_dtype dtype, int64_t m, int64_t n);

#endif
