#ifndef LG_GPU_GEMM_SKINNY_KERNEL_H
#define LG_GPU_GEMM_SKINNY_KERNEL_H

#include "gpu/tile/main_loop.h"

/* The rows and columns of a warp's tile. */
#define LG_SKINNY_TILES(TILE) TILE(16, 8) TILE(32, 8) TILE(32, 16) TILE(32, 32)

enum { LG_SKINNY_WARPS = 8 };

/* k is cut three ways: among the warps of a block, the blocks of a cluster, and `groups` of clusters. */
typedef struct {
    lg_stream stream;
    int tile;
    int row_warps, column_warps;
    int cluster, groups;
    int64_t depth_per_block;
    lg_divisor cuts, row_tiles, column_tiles;
    int64_t tiles;
    char *partial_sums;            /* as in lg_groups */
    int inbox_start, shared_bytes; /* the inbox is a barrier, then a tile of sums */
    lg_gemm problem;
} lg_skinny;

LG_LAUNCHER lg_launch_skinny(const lg_skinny *work, void *stream);

#endif
