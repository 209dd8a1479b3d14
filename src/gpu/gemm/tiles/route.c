/* The portable tiles. Their names give the tile's rows and columns as a caller with a row-major output sees them. */
#include "ops/gemm/route.h"
#include "gpu/gemm/tiles/kernel.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
#include "gpu/runtime/versions.h"
#include "runtime/context.h"

#include <limits.h>

#define TILE_ROW(rows, columns) {rows, columns},
static const struct {
    int rows, columns;
} tiles[] = {LG_TILES(TILE_ROW)};

static const char *propose(int tile, const lg_gemm *p, lg_search *search) {
    const int rows = tiles[tile].rows;
    const int columns = tiles[tile].columns;
    const int64_t blocks = lg_ceil_div(p->m, rows) * lg_ceil_div(p->n, columns) * lg_batch_count(&p->batch);
    const char *refusal = p->k == 0 ? LG_NO_PRODUCT : lg_refusal_of_int8_mma(p, search->target);
    if (refusal || blocks > INT_MAX || p->k > INT_MAX / 2)
        return refusal ? refusal : "it is too large for 32-bit indices";
    const bool tensor_cores = lg_is_narrow(p->input) && lg_has_warp_products(&search->target->gpu, p->input);
    lg_work work = lg_work_of_operands(p, 1);
    work.kind = tile;
    work.workers = lg_blocks_each(search->target, (double)blocks);
    work.waves = ceil(work.workers / 2);
    work.steps = (double)lg_ceil_div(p->k * lg_size_of(p->input), LG_TILES_STEP_BYTES);
    work.misaligned_loads =
        work.steps * (double)((lg_line_alignment(&p->batch, &p->a, p->input) < LG_CHUNK) * lg_min(rows, p->m) +
                              (lg_line_alignment(&p->batch, &p->b, p->input) < LG_CHUNK) * lg_min(columns, p->n));
    work.arithmetic_seconds = 2.0 * rows * columns * (double)p->k * work.workers * search->target->gpu.multiprocessors /
                              (tensor_cores ? lg_tensor_rate : lg_scalar_rate)(search->target, p->input);
    work.epilogues = lg_has_epilogue(p) || p->beta != 0 ? (double)(lg_min(rows, p->m) * lg_min(columns, p->n)) : 0;
    lg_offer(search, (lg_estimate){.variant = tile}, &work);
    return NULL;
}

static const lg_cost_model model = {"tiles", {"32x32", "64x64", "128x128", "128x32", "32x128"}};

static linalg_status run(linalg_context *ctx, const lg_gemm *p) {
    const int rows = tiles[p->variant].rows;
    const int columns = tiles[p->variant].columns;
    const lg_tiles work = {.stream =
                               lg_plan_main_loop(p, rows, columns, (int)(LG_TILES_STEP_BYTES / lg_size_of(p->input))),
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
    static const char *propose_##size(const lg_gemm *problem, lg_search *search) {                                     \
        return propose(tile, problem, search);                                                                         \
    }                                                                                                                  \
    const lg_gemm_route lg_gpu_tile_##size = {                                                                         \
        {&lg_gemm_family, .name = "tile-" #size, .summary = "our portable kernel, with this tile", .model = &model,    \
         .dtypes = LG_DTYPE(LINALG_F32) | LG_16_BIT_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_SPECIALIZED},              \
        .fuses = true,                                                                                                 \
        .invariant = invariant,                                                                                        \
        .propose = propose_##size,                                                                                     \
        .run = run}

TILE_ROUTE(32, 0);
TILE_ROUTE(64, 1);
TILE_ROUTE(128, 2);
TILE_ROUTE(32x128, 3);
TILE_ROUTE(128x32, 4);
