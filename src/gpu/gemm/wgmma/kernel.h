/* The parameters of kernel.cu, and its tile sizes. */
#ifndef LG_GPU_GEMM_WGMMA_KERNEL_H
#define LG_GPU_GEMM_WGMMA_KERNEL_H

#include "gpu/arch/tma_descriptor.h"
#include "gpu/tile/scheduler.h"

/* The rows and columns of a block's tile, whether it is built for INT8 too, and the blocks on a multiprocessor. */
// clang-format off
#define LG_WGMMA_TILES(TILE) \
    TILE(64, 32, true, 1) \
    TILE(64, 64, false, 1) \
    TILE(128, 32, false, 1) \
    TILE(128, 128, true, 1) \
    TILE(128, 256, true, 1) \
    TILE(128, 64, false, 2)
// clang-format on

/* A stage holds this many bytes of k. The TMA box of an MN-major operand is at most as wide. */
enum { LG_WGMMA_STEP_BYTES = 128 };

typedef struct {
    lg_tensor_map maps[2]; /* of A and B */
    int tile;
    bool transposed[2]; /* the operand is MN-major */
    bool realign_a;     /* TMA cannot take A, so it has no map, and passes through registers */
    const char *end_of_a;
    lg_schedule schedule;
    void *parts;
    unsigned *counters;
    const int32_t *line_sums[2]; /* of A's rows or B's columns, where the other operand has zero points */
    int64_t line_sums_stride[2];
    lg_gemm problem; /* with one batch axis, in any orientation */
} lg_wgmma;

LG_LAUNCHER lg_launch_wgmma(const lg_wgmma *work, void *stream);

#endif
