/* Products with a short k: large batches of tiny matrices, and long thin ones. Such work is bound by memory, so a
   block moves a box of it in and out in whole chunks, whatever the shapes, and multiplies it in shared memory. */
#include "ops/gemm/route.h"
#include "gpu/gemm/tiny/kernel.h"
#include "gpu/runtime/cost.h"
#include "gpu/runtime/device.h"
#include "ops/gemm/pieces.h"
#include "runtime/context.h"

#include <limits.h>

enum {
    MAX_DEPTH = 64,
    MAX_SIDE = 64,
    BOX_BYTES = 24576,
    BLOCKS_PER_MULTIPROCESSOR = 4 /* at least, so that small problems still spread over the GPU */
};

typedef struct {
    int rows, columns;
    bool tensor_cores, fuses;
} tile;

#define TILE_ROW(rows, columns, tensor_cores, fuses) {rows, columns, tensor_cores, fuses},
static const tile tiles[] = {LG_TINY_TILES(TILE_ROW)};

typedef struct {
    int tile;
    double cycles; /* of one multiprocessor, for the whole problem */
    int64_t rows, columns, matrices;
} arrangement;

/* Counts the instructions that the tile issues: four a cycle, each for a warp. */
static double tile_cycles(const lg_gemm *p, tile t) {
    const bool half = lg_is_16_bit_float(p->input);
    const double count = (double)lg_ceil_div(p->m, t.rows) * (double)lg_ceil_div(p->n, t.columns);
    if (!t.tensor_cores) {
        const double per_product = p->input == LINALG_F64 ? 2 : 1;
        const double step = per_product * t.rows * t.columns + (half ? 3.0 : 2.5) * (t.rows + t.columns);
        /* With a matrix to each thread, sizes that are powers of two put the threads on the same banks. */
        const double conflicts = count == 1 && p->m * p->k % 8 == 0 ? 2 : 1;
        return conflicts * count * ((double)p->k * step + 8.0 * t.rows * t.columns + 40) / 128;
    }
    const double depth = (double)lg_round_up(p->k, half ? 16 : 8);
    const double loads = depth * (t.rows + t.columns) / 32 * (half ? 3 : 4);
    const double products = half ? 0 : depth * t.rows * t.columns / 32;
    /* Measured: a ragged k doubles the time, and sums in double make the larger tile cost occupancy. */
    const double penalty = (depth > (double)p->k ? 2 : 1) * (!half && t.columns > 8 ? 1.4 : 1);
    return penalty * count * (lg_slower(loads, products) + 8.0 * t.rows * t.columns / 32 + 60) / 4;
}

static void choose_tile(const lg_gemm *p, const lg_target *target, arrangement *a) {
    const bool tensor_cores = lg_has_warp_products(&target->gpu, p->input);
    const bool fuses = lg_has_epilogue(p) || p->output != p->input;
    a->tile = -1;
    for (int i = 0; i < LG_COUNT(tiles); i++) {
        const double cycles = tile_cycles(p, tiles[i]) * (double)lg_batch_count(&p->batch);
        if (tiles[i].fuses == fuses && (tensor_cores || !tiles[i].tensor_cores) &&
            (a->tile < 0 || cycles < a->cycles)) {
            a->tile = i;
            a->cycles = cycles;
        }
    }
}

static int64_t box_bytes(const lg_gemm *p, int64_t rows, int64_t columns) {
    return (rows + columns) * p->k * lg_size_of(p->input) +
           rows * columns * lg_size_of(p->output) * (p->beta != 0 ? 2 : 1);
}

/* As many as fill a box, but few enough to leave work for every multiprocessor. */
static int64_t share_of(int64_t total, int64_t bytes_each, int64_t others, const lg_target *target) {
    const int64_t blocks = lg_ceil_div((int64_t)BLOCKS_PER_MULTIPROCESSOR * target->gpu.multiprocessors, others);
    return lg_max(lg_min(BOX_BYTES / bytes_each, lg_ceil_div(total, blocks)), 1);
}

static void choose_box(const lg_gemm *p, const lg_target *target, arrangement *a) {
    const int64_t matrices = lg_batch_count(&p->batch);
    a->rows = lg_min(p->m, MAX_SIDE);
    a->columns = lg_min(p->n, MAX_SIDE);
    a->matrices = 1;
    while (box_bytes(p, a->rows, a->columns) > LG_DEFAULT_SHARED_BYTES * 3 / 4)
        *(a->rows > a->columns ? &a->rows : &a->columns) = lg_max(a->rows, a->columns) > 32 ? 32 : 16;

    if (a->rows == p->m && a->columns == p->n) {
        a->matrices = share_of(p->batch.shape[0], box_bytes(p, p->m, p->n), matrices / p->batch.shape[0], target);
        /* Eight matrices of any shape end on a chunk. */
        a->matrices -= a->matrices > 8 ? a->matrices % 8 : a->matrices > 4 ? a->matrices % 4 : 0;
    } else if (a->rows == p->m) {
        const int64_t each = box_bytes(p, p->m, 1) - box_bytes(p, p->m, 0);
        a->columns = lg_min(p->n, lg_max(a->columns, share_of(p->n, each, matrices, target) / 32 * 32));
    } else if (a->columns == p->n) {
        const int64_t each = box_bytes(p, 1, p->n) - box_bytes(p, 0, p->n);
        a->rows = lg_min(p->m, lg_max(a->rows, share_of(p->m, each, matrices, target) / 32 * 32));
    }
}

static double block_count(const lg_gemm *p, const arrangement *a) {
    return lg_piece_count(p, (lg_piece_size){a->rows, a->columns, p->k, a->matrices});
}

static lg_estimate estimate(const lg_gemm *p, const lg_target *target) {
    if (p->k > MAX_DEPTH)
        return lg_refuse("k is over 64");
    arrangement a;
    choose_tile(p, target, &a);
    choose_box(p, target, &a);
    const double blocks = block_count(p, &a);
    if (blocks > INT_MAX / 4)
        return lg_refuse("it would need more blocks than a grid has");
    const double staged_bytes = blocks * (double)(a.matrices * box_bytes(p, a.rows, a.columns));
    /* Boxes cut out of larger matrices move as many short lines. */
    const double bytes_per_cycle = a.rows < p->m ? 50 : 67;
    if (tiles[a.tile].fuses)
        a.cycles += 0.8 * (double)(p->m * p->n * lg_batch_count(&p->batch));
    if (lg_line_alignment(&p->batch, &p->d, p->output) < LG_CHUNK && p->d.column_stride != p->m)
        a.cycles += 1.5 * (double)(p->n * lg_ceil_div(p->m, a.rows) * lg_batch_count(&p->batch)); /* ragged ends */
    const double spread = lg_slower(1, 2 * target->gpu.multiprocessors / blocks);
    const double compute =
        spread * (a.cycles + staged_bytes / bytes_per_cycle + 180 * blocks) / (0.61 * lg_cycles_per_second(target));
    const double memory = 0.75 * lg_memory_seconds(target, lg_gemm_bytes(p));
    return (lg_estimate){.seconds = lg_with_margin(target, 2 * LG_LAUNCH_SECONDS + 0.62 * lg_slower(compute, memory) +
                                                               0.31 * (compute + memory))};
}

static void plan_boxes(const arrangement *a, lg_tiny *work) {
    const lg_gemm *p = &work->problem;
    const int rows = work->rows = (int)a->rows;
    const int columns = work->columns = (int)a->columns;
    const int matrices = work->matrices = (int)a->matrices;
    const unsigned tiled_rows = rows < p->m ? LG_ROWS : 0;
    const unsigned tiled_columns = columns < p->n ? LG_COLUMNS : 0;
    work->shared_bytes = 0;
    work->a = lg_plan_box(
        &(lg_box_request){
            &p->batch, &p->a, p->input, {rows, (int)p->k, matrices}, tiled_rows | LG_MATRICES, p->m, p->k},
        &work->shared_bytes);
    work->b = lg_plan_box(
        &(lg_box_request){
            &p->batch, &p->b, p->input, {(int)p->k, columns, matrices}, tiled_columns | LG_MATRICES, p->k, p->n},
        &work->shared_bytes);
    lg_box_request output = {
        &p->batch, &p->d, p->output, {rows, columns, matrices}, tiled_rows | tiled_columns | LG_MATRICES, p->m, p->n};
    work->d = lg_plan_box(&output, &work->shared_bytes);
    output.matrix = &p->c;
    work->c = lg_gemm_in_place(p) ? work->d : lg_plan_box(&output, &work->shared_bytes);
}

static linalg_status run(linalg_context *ctx, const lg_gemm *p) {
    arrangement a;
    choose_tile(p, &ctx->target, &a);
    choose_box(p, &ctx->target, &a);
    lg_tiny work = {.problem = *p, .tile = a.tile};
    /* Padding can take a box of awkward strides over the limit. */
    for (plan_boxes(&a, &work); work.shared_bytes > LG_DEFAULT_SHARED_BYTES; plan_boxes(&a, &work)) {
        int64_t *largest = a.matrices > 1 ? &a.matrices : a.rows > a.columns ? &a.rows : &a.columns;
        *largest = lg_ceil_div(*largest, 2);
    }
    work.row_tiles = lg_divisor_of(lg_ceil_div(a.rows, tiles[a.tile].rows));
    work.column_tiles = lg_divisor_of(lg_ceil_div(a.columns, tiles[a.tile].columns));
    work.row_blocks = lg_divisor_of(lg_ceil_div(p->m, a.rows));
    work.column_blocks = lg_divisor_of(lg_ceil_div(p->n, a.columns));
    work.outer_matrices = lg_divisor_of(lg_batch_count(&p->batch) / p->batch.shape[0]);
    work.blocks = (unsigned)block_count(p, &a);
    return LG_LAUNCH(lg_launch_tiny, &work, ctx->stream);
}

const lg_gemm_route lg_gpu_tiny = {{&lg_gemm_family, .name = "tiny",
                                    .summary = "our kernel for batches of tiny products, and thin ones with a short k",
                                    .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
                                   .fuses = true,
                                   .keeps_symmetry = true,
                                   .estimate = estimate,
                                   .run = run};
