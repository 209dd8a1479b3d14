/* Streams the operands of one output tile through shared memory, a box at a time along k, in any layout. */
#ifndef LG_GPU_TILE_MAIN_LOOP_H
#define LG_GPU_TILE_MAIN_LOOP_H

#include "gpu/tile/shared_tile.h"

enum { LG_STREAM_STAGES = 4 };

typedef struct {
    int rows, columns, depth; /* of the tile, and of one stage */
    int stage_bytes;
    lg_box a, b;
} lg_stream;

/* Why warp_product cannot take the problem's bytes, or NULL. */
const char *lg_refusal_of_streamed_bytes(const lg_gemm *problem, const lg_target *target);

lg_stream lg_plan_stream(const lg_gemm *problem, int rows, int columns, int depth);

#endif
