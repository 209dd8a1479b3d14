/* The parameters of kernel.cu. */
#ifndef LG_GPU_GEMM_DIRECT_KERNEL_H
#define LG_GPU_GEMM_DIRECT_KERNEL_H

#include "gpu/runtime/launcher.h"
#include "gpu/tile/small_gemm.h"

/* A thread's rows and columns, and the terms that it loads at once. */
#define LG_DIRECT_TILES(TILE) TILE(1, 1, 8) TILE(4, 1, 4) TILE(4, 4, 2)

enum { LG_DIRECT_MOST_THREADS = 512 }; /* small_gemm.c allows for eight terms past the end for each */

/* A tile's k is split among 2^(near + far) threads. From its lowest bit up, a thread's index holds the `near` part
   of its place along k, its tile, and the `far` part. Tiles run down a band, then across D, and then to the next
   band. */
typedef struct {
    lg_small_gemm product;
    lg_small_matrix a, b;
    int near, far, tile_bits;
    lg_divisor band_height, column_tiles, bands;
    unsigned tiles;
    uint8_t flips[2]; /* that turn UINT8 elements of A and of B into INT8 */
    int tile;
    lg_gemm problem;
} lg_direct;

LG_LAUNCHER lg_launch_direct(const lg_direct *work, void *stream);

#endif
