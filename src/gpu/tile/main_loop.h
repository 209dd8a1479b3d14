/* Plans the stages of main_loop.cuh, for operands of any layout. */
#ifndef LG_GPU_TILE_MAIN_LOOP_H
#define LG_GPU_TILE_MAIN_LOOP_H

#include "gpu/tile/shared_tile.h"

enum { LG_MAIN_LOOP_STAGES = 4 };

typedef struct {
    int rows, columns, depth; /* of the tile, and of one stage */
    int stage_bytes;
    lg_shared_tile a, b;
} lg_main_loop;

/* Why mma.sync cannot take the problem's 8-bit inputs, or NULL. */
const char *lg_refusal_of_int8_mma(const lg_gemm *problem, const lg_target *target);

lg_main_loop lg_plan_main_loop(const lg_gemm *problem, int rows, int columns, int depth);

#endif
