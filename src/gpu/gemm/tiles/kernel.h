/* The parameters of kernel.cu, and its tile sizes. */
#ifndef LG_GPU_GEMM_TILES_KERNEL_H
#define LG_GPU_GEMM_TILES_KERNEL_H

#include "gpu/tile/main_loop.h"

// clang-format off
#define LG_TILES(TILE) \
    TILE(32, 32) \
    TILE(64, 64) \
    TILE(128, 128) \
    TILE(128, 32) \
    TILE(32, 128)
// clang-format on

/* Two stages fit the shared memory that every GPU has. */
enum { LG_TILES_STAGES = 2, LG_TILES_STEP_BYTES = 64 };

typedef struct {
    lg_main_loop stream;
    int tile;
    lg_divisor row_tiles, column_tiles;
    int64_t blocks;
    lg_gemm problem;
} lg_tiles;

LG_LAUNCHER lg_launch_tiles(const lg_tiles *work, void *stream);

#endif
