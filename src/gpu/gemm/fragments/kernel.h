/* Products on the tensor cores, straight from global memory. A step may take its terms and its lines in any order, so
   each lane loads a patch of each operand and uses that as its fragments. No operand passes through shared memory, and
   a warp waits for no other until its tile is summed. */
#ifndef LG_GPU_GEMM_FRAGMENTS_KERNEL_H
#define LG_GPU_GEMM_FRAGMENTS_KERNEL_H

#include "gpu/runtime/launcher.h"
#include "gpu/tile/fragment_load.h"
#include "gpu/tile/small_gemm.h"

/* The rows and columns of a warp's tile. */
#define LG_FRAGMENT_TILES(TILE) TILE(16, 8) TILE(16, 16) TILE(32, 8) TILE(32, 16) TILE(32, 32)

/* A warp's round takes this many bytes of each line. */
enum { LG_ROUND_BYTES = 4 * LG_CHUNK, LG_FRAGMENT_MOST_WARPS = 16 };

/* A tile's rounds are dealt in turn to 2^part_bits warps in each of `groups` blocks. Tiles go across a strip of D, then
   down it, and then to the next strip. */
typedef struct {
    lg_short_product product;
    lg_patches a, b; /* B by its columns */
    lg_divisor groups, strip_width, row_tiles, strips;
    unsigned tiles;
    int part_bits, tile_bits; /* of a block's warps */
    int unsigned_inputs;
    char *partial_sums; /* as in lg_groups */
    int tile;
    lg_gemm problem;
} lg_fragments;

LG_LAUNCHER lg_launch_fragments(const lg_fragments *work, void *stream);

#endif
