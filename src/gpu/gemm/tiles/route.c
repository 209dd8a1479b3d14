/* The portable tiles. Their names give the tile's rows and columns as a caller with a row-major output sees them. */
#include "ops/gemm/route.h"
#include "gpu/gemm/tiles/kernel.h"
#include "gpu/runtime/cost.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/versions.h"
#include "runtime/context.h"

#include <limits.h>

#define TILE_ROW(rows, columns) {rows, columns},
static const struct {
    int rows, columns;
} tiles[] = {LG_TILES(TILE_ROW)};

static lg_estimate estimate(int tile, const lg_gemm *p, const lg_target *target) {
    const double rows = tiles[tile].rows;
    const double columns = tiles[tile].columns;
    const int64_t blocks =
        lg_ceil_div(p->m, tiles[tile].rows) * lg_ceil_div(p->n, tiles[tile].columns) * lg_batch_count(&p->batch);
    if (p->k == 0)
        return lg_refuse(LG_NO_PRODUCT);
    if (lg_refusal_of_streamed_bytes(p, target))
        return lg_refuse(lg_refusal_of_streamed_bytes(p, target));
    if (blocks > INT_MAX || p->k > INT_MAX / 2)
        return lg_refuse("it is too large for 32-bit indices");
    /* Cycles for each step along k: arithmetic, then moving the operands to it. */
    const bool tensor_cores = lg_is_narrow(p->input) && lg_has_warp_products(&target->gpu, p->input);
    const double moved_each_cycle = lg_is_int8(p->input) ? 11 : tensor_cores ? 5.2 : 3.6;
    const double step = rows * columns / (tensor_cores ? 310 : 110) + (rows + columns) / moved_each_cycle + 5.4;
    const double cycles =
        step * (double)p->k + rows * columns * (lg_has_epilogue(p) || p->beta != 0 ? 1.25 : 0.19) + 1400;
    const double each = (double)lg_ceil_div(blocks, target->gpu.multiprocessors) + 0.82;
    const double memory = lg_memory_seconds(target, lg_gemm_bytes(p));
    return (lg_estimate){
        .seconds = lg_with_margin(target, 1.7 * LG_LAUNCH_SECONDS + memory + each * cycles / target->gpu.clock),
        .variant = tile};
}

static linalg_status run(linalg_context *ctx, const lg_gemm *p) {
    const int rows = tiles[p->variant].rows;
    const int columns = tiles[p->variant].columns;
    const lg_tiles work = {.stream =
                               lg_plan_stream(p, rows, columns, (int)(LG_TILES_STEP_BYTES / lg_size_of(p->input))),
                           .tile = p->variant,
                           .row_tiles = lg_divisor_of(lg_ceil_div(p->m, rows)),
                           .column_tiles = lg_divisor_of(lg_ceil_div(p->n, columns)),
                           .blocks = lg_ceil_div(p->m, rows) * lg_ceil_div(p->n, columns) * lg_batch_count(&p->batch),
                           .problem = *p};
    return LG_LAUNCH(lg_launch_tiles, &work, ctx->stream);
}

/* Hopper has faster routes for that, with other bits, except for strict float. */
static bool invariant(const lg_gemm *problem, const lg_target *target) {
    return problem->precision == LINALG_PRECISION_STRICT || !(target->abilities & LG_HOPPER_KERNELS);
}

#define TILE_ROUTE(size, tile)                                                                                         \
    static lg_estimate estimate_##size(const lg_gemm *problem, const lg_target *target) {                              \
        return estimate(tile, problem, target);                                                                        \
    }                                                                                                                  \
    const lg_gemm_route lg_gpu_tile_##size = {                                                                         \
        {&lg_gemm_family, .name = "tile-" #size, .summary = "our portable kernel, with this tile",                     \
         .dtypes = LG_DTYPE(LINALG_F32) | LG_16_BIT_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_SPECIALIZED},              \
        .fuses = true,                                                                                                 \
        .invariant = invariant,                                                                                        \
        .estimate = estimate_##size,                                                                                   \
        .run = run}

TILE_ROUTE(32, 0);
TILE_ROUTE(64, 1);
TILE_ROUTE(128, 2);
TILE_ROUTE(32x128, 3);
TILE_ROUTE(128x32, 4);
