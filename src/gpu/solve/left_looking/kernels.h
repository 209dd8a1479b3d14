/* The left-looking kernels for large matrices. Each task holds a tile or a strip of columns on chip, applies the
   earlier tasks' results as they appear, and then factors or solves its own. One launch so overlaps a whole panel's
   updates with the dependent steps down its diagonal. They take float or double, and multiply on the FP64 tensor cores.
 */
#ifndef LG_GPU_SOLVE_LEFT_LOOKING_KERNELS_H
#define LG_GPU_SOLVE_LEFT_LOOKING_KERNELS_H

#include "gpu/runtime/launcher.h"

/* A launch's counters begin with this many of its own. All must be zero before it, and are zero after it. */
enum { LG_TASK_COUNTERS = 2 };

enum { LG_SOLVER_TILE = 64, LG_FEW_SIDES = 8 };

/* X becomes alpha X L^-T. If it `factors`, L is X's own first rows, so X becomes columns of a Cholesky factor. */
typedef struct {
    lg_matrix x, l;
    linalg_dtype dtype;
    int rows, columns; /* of X; a tall X that is factored has whole tiles of columns */
    int64_t count;
    bool factors, unit_diagonal;
    double alpha;
    int full_rows;         /* for a solve: each later row of X begins with one more zero than the row before */
    lg_matrix reciprocals; /* a column that stands for those of L's diagonal, or absent */
    int *counters;
} lg_tile_solve;

LG_INLINE int lg_solver_tiles(int64_t side) {
    return (int)((side + LG_SOLVER_TILE - 1) / LG_SOLVER_TILE);
}

/* Whether a solve goes to lg_launch_few_sides(). One block clears its counters, so they must be few. */
LG_INLINE bool lg_has_few_sides(const lg_tile_solve *work) {
    return !work->factors && work->rows <= LG_FEW_SIDES && work->count * work->columns * work->rows <= 1 << 18;
}

/* For each matrix. */
LG_INLINE int lg_tile_counters(const lg_tile_solve *work) {
    if (lg_has_few_sides(work))
        return 2 * work->rows * lg_solver_tiles(work->columns) * LG_SOLVER_TILE;
    return lg_solver_tiles(work->rows) + (work->factors ? lg_solver_tiles(work->columns) : 0);
}

LG_INLINE int64_t lg_tile_tasks(const lg_tile_solve *work) {
    const int64_t columns = lg_solver_tiles(work->columns);
    return lg_solver_tiles(work->rows) * columns - (work->factors ? columns * (columns - 1) / 2 : 0);
}

enum { LG_STRIP_THREADS = 256, LG_STRIP_BYTES = 128 * 1024, LG_WIDEST_STRIP = 32, LG_LARGEST_STRIP_CLUSTER = 16 };

/* Tall strips are half as wide. */
#define LG_STRIP_WIDTH(rows_each, element_size)                                                                        \
    ((rows_each) * (element_size) * LG_STRIP_THREADS * LG_WIDEST_STRIP > LG_STRIP_BYTES ? LG_WIDEST_STRIP / 2          \
                                                                                        : LG_WIDEST_STRIP)

/* The LU or QR of a panel that is no wider than it is tall. A cluster holds each strip, and divides its rows. */
typedef struct {
    lg_matrix x;
    linalg_dtype dtype;
    int rows, columns;
    int64_t count;
    int cluster, block_rows; /* the rows of a block are a multiple of 16 */
    int rows_each;           /* that a thread factors: 1, 2, 4, or in float 8 */
    int *counters;           /* one for each matrix */

    /* What strips hand on. For QR `factor` ends as the reflectors, with their zeros and ones. */
    lg_matrix factor;  /* column-major, with cluster * block_rows rows, and whole strips of columns */
    double *triangles; /* for each strip, its diagonal block of L, or of V^T V with tau on its diagonal */

    lg_matrix tau;

    /* LU leaves the rows where they are. `sources` and `destinations` are as in lg_row_moves. */
    int32_t *pivots, *sources, *destinations;
    int64_t pivots_apart;
    int first_pivot;
    int32_t *places; /* of each of the factor's rows, after the swaps so far */
} lg_panel;

LG_LAUNCHER lg_launch_tile_solve(const lg_tile_solve *work, void *stream);
LG_LAUNCHER lg_launch_few_sides(const lg_tile_solve *work, void *stream);
LG_LAUNCHER lg_launch_panel_lu(const lg_panel *work, void *stream);
LG_LAUNCHER lg_launch_panel_qr(const lg_panel *work, void *stream);

/* How many of the panel's clusters the stream's share of the GPU can hold. It may be none. */
LG_LAUNCHER lg_count_panel_clusters(const lg_panel *work, void *stream, int *clusters);

#endif
