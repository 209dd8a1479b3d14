/* FP32 emulation on the FP16 tensor cores, by two slices and three products, in the family of Ozaki's and Ootomo's
   schemes. docs/precision.md gives the method and its error. There are three kernels:
   - split scales each row of A and column of B by a power of two, and splits it into a high and a low FP16 slice;
   - product sums high * high + (high * low + low * high) / 2^11, and stores the outputs that its error bound
     accepts;
   - repair computes the other outputs in double, from the original operands.
   Both operands are treated alike, so `line` names a row of A or a column of B. */
#ifndef LG_GPU_GEMM_SLICES_KERNELS_H
#define LG_GPU_GEMM_SLICES_KERNELS_H

#include "gpu/tile/main_loop.h"
#include "gpu/tile/scheduler.h"

enum {
    LG_SLICES_TILE = 128, /* rows and columns of an output tile */
    LG_SLICES_STEP = 64,  /* k is padded to this */
    LG_SLICES_GROUP = 32, /* rows or columns that are split together */
    LG_REPAIR_TILE = 64,
    LG_REPAIR_DEPTH = 32,
    LG_REPAIR_THREADS = 128,
    /* With a shorter k, SGEMM's error is below what two FP16 slices lose, so every output is repaired. */
    LG_SLICES_SHORTEST_K = 96
};

/* The slices are stored as wgmma reads them: [matrix][tile][k / 32][high, low][k / 8 % 4][row or column][k % 8]. */
enum {
    LG_CHUNK_PLANE_BYTES = LG_SLICES_TILE * LG_CHUNK,
    LG_SLICE_BYTES = 4 * LG_CHUNK_PLANE_BYTES,
    LG_SLAB_BYTES = 2 * LG_SLICE_BYTES
};

typedef struct {
    float root_of_scale; /* the values are the slices times the square of this, which float alone could not hold */
    /* Two BF16, rounded up. What a row lost is harmless to an output whose scaled |A||B| reaches the lesser of the
       row's `error_bound`, which may be NaN, and the column's `threshold`; and the other way round. */
    uint16_t error_bound, threshold;
} lg_line;

enum {
    LG_SPARSE = 1,      /* it has few nonzeros */
    LG_NEEDS_CHECKS = 2 /* it has an error bound, or a scale far from 1 */
};

enum { LG_MANY_TERMS = -1, LG_NOT_FINITE = -2 };

typedef struct {
    const char *data;
    int64_t line_stride, depth_stride, matrix_stride; /* in elements */
    int64_t lines;
    int matrices, tiles; /* one matrix if the operand is broadcast */
    char *slices;
    lg_line *line;
    int32_t *only_term; /* where along k the single nonzero is, or one of the two values above */
    uint8_t *traits;    /* for each group, of any of its members */
} lg_sliced_operand;

/* The outputs of one repair tile that the product left alone: a bit for each sum of each thread that held it. */
typedef struct {
    int32_t matrix, row_tile, column_tile, unused;
    uint32_t mask[LG_REPAIR_THREADS];
} lg_repair;

typedef struct {
    lg_sliced_operand a, b;
    bool is_split[2]; /* already: packed, or by the piece before */
    int split_cluster;
    lg_schedule schedule;
    float *parts;       /* split-K's partial sums */
    unsigned *counters; /* of the repairs, then of the splits that each warpgroup's share of each tile has finished */
    lg_repair *repairs;
    lg_main_loop tile_loop, quarter_loop; /* of the repair */
    int repair_blocks;
    bool sums_alike; /* the order of an output's terms must not depend on the other outputs of its piece */
    lg_gemm problem; /* with one batch axis, and transposed, so that the rows of D are contiguous */
} lg_slices;

LG_LAUNCHER lg_launch_slices_split(const lg_slices *work, void *stream);
LG_LAUNCHER lg_launch_slices_product(const lg_slices *work, void *stream);
LG_LAUNCHER lg_launch_slices_repair(const lg_slices *work, void *stream);

#endif
