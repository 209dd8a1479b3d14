/* The parameters of kernel.cu. */
#ifndef LG_GPU_GEMM_FRAGMENTS_KERNEL_H
#define LG_GPU_GEMM_FRAGMENTS_KERNEL_H

#include "gpu/runtime/launcher.h"
#include "gpu/tile/fragment_load.h"
#include "gpu/tile/small_gemm.h"

/* The rows and columns of a warp's tile. */
#define LG_FRAGMENT_TILES(TILE) TILE(16, 8) TILE(32, 8) TILE(32, 16) TILE(32, 32)

/* In one round of its main loop, a warp takes this many bytes of k. */
enum { LG_ROUND_BYTES = 4 * LG_CHUNK, LG_FRAGMENT_MOST_WARPS = 16 };

/* A tile's rounds are dealt in turn to 2^part_bits warps in each of `groups` blocks. Tiles go across a strip of D,
   then down it, and then to the next strip. */
typedef struct {
    lg_small_gemm product;
    lg_fragment_source a, b; /* B by its columns */
    lg_divisor groups, strip_width, row_tiles, strips;
    unsigned tiles;
    int part_bits, tile_bits; /* of a block's warps */
    bool is_cluster;          /* a tile's blocks, which add their sums through distributed shared memory */
    int unsigned_inputs;
    char *partial_sums; /* as in lg_split_k */
    int tile;
    lg_gemm problem;
} lg_fragments;

LG_LAUNCHER lg_launch_fragments(const lg_fragments *work, void *stream);

#endif
