/* LAPACK's row swaps, as moves that can all be made at once. */
#ifndef LG_GPU_SOLVE_COMMON_ROW_MOVES_H
#define LG_GPU_SOLVE_COMMON_ROW_MOVES_H

#include "gpu/runtime/launcher.h"

/* The moves of one chunk take 64 bytes of shared memory for each swap. */
enum { LG_FOLLOWED_CHUNK = 512, LG_LARGEST_CHUNK = 2048 };

/* The swaps go in chunks. In each, row k comes from row sources[k] and goes to row destinations[k], where rows count
   from the chunk's first. No other row moves but those that these name. */
typedef struct {
    lg_matrix x; /* from the row of the first swap */
    linalg_dtype dtype;
    int64_t columns, count;
    int rows, swaps, chunk;
    int32_t *sources, *destinations;
    int64_t apart; /* from one matrix's lists, and pivots, to the next's */
    bool backwards;
    int shared_bytes; /* the most that a block can have */
} lg_row_moves;

/* Fills in the lists, in chunks of LG_FOLLOWED_CHUNK, for swaps of each row k with row pivots[k] - first_pivot. */
LG_LAUNCHER lg_launch_swap_following(const lg_row_moves *moves, const int32_t *pivots, int first_pivot, void *stream);
LG_LAUNCHER lg_launch_row_moves(const lg_row_moves *moves, void *stream);

#endif
