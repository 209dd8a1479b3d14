/* Products straight from global memory, in a few hundred instructions. A small call's time goes on fetching code and on
   each trip to memory, so there is no staging: a thread loads its terms, several at once, and adds them up. */
#ifndef LG_GPU_GEMM_DIRECT_KERNEL_H
#define LG_GPU_GEMM_DIRECT_KERNEL_H

#include "gpu/runtime/launcher.h"
#include "gpu/tile/small_gemm.h"

/* A thread's rows and columns, and the terms that it loads at once. */
#define LG_DIRECT_TILES(TILE) TILE(1, 1, 8) TILE(4, 1, 4) TILE(4, 4, 2)

enum { LG_DIRECT_MOST_THREADS = 512 };

/* A tile's k is shared among 2^(near + far) threads. From its lowest bit up, a thread's index holds the `near` part of
   its place along k, its tile, and the `far` part. Tiles run down a patch, then across D, and then to the next patch.
 */
typedef struct {
    lg_short_product product;
    lg_short_matrix a, b;
    int near, far, tile_bits;
    lg_divisor patch_height, column_tiles, patches;
    unsigned tiles;
    uint8_t flips[2]; /* that make the bytes of A and of B signed */
    int tile;
    lg_gemm problem;
} lg_direct;

LG_LAUNCHER lg_launch_direct(const lg_direct *work, void *stream);

#endif
