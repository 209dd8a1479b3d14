#ifndef LG_GPU_GEMM_TINY_KERNEL_H
#define LG_GPU_GEMM_TINY_KERNEL_H

#include "gpu/tile/shared_tile.h"

/* Rows and columns; whether a warp computes the tile on the tensor cores, or a thread does alone; and whether it is for
   epilogues and other output dtypes, whose registers would cost the plain kernels their occupancy. */
// clang-format off
#define LG_TINY_TILES(TILE) \
    TILE(2, 2, false, false) \
    TILE(3, 3, false, false) \
    TILE(4, 1, false, false) \
    TILE(4, 4, false, false) \
    TILE(16, 16, true, false) \
    TILE(2, 2, false, true)
// clang-format on

typedef struct {
    int tile;
    int rows, columns, matrices; /* of a block's tile */
    lg_shared_tile a, b, c, d;
    lg_divisor row_tiles, column_tiles;                   /* in a block's tile */
    lg_divisor row_blocks, column_blocks, outer_matrices; /* a block's index holds these, then its place on axis 0 */
    unsigned blocks;
    int shared_bytes;
    lg_gemm problem;
} lg_tiny;

LG_LAUNCHER lg_launch_tiny(const lg_tiny *work, void *stream);

#endif
