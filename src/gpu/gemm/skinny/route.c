/* Products with a short side or a small output: few rows against a large matrix, or a huge k. They are bound by
   memory or by latency, so the kernel streams each operand once, with every multiprocessor at work. Float and double
   run on the double-precision tensor cores. */
#include "ops/gemm/route.h"
#include "gpu/gemm/skinny/kernel.h"
#include "gpu/runtime/cost.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/versions.h"
#include "gpu/tile/small_gemm.h"
#include "gpu/tile/split_k.h"
#include "runtime/context.h"

#include <limits.h>

enum { STAGE_BYTES = 24 * 1024, LARGEST_STAGE_BYTES = 30 * 1024, BLOCKS_PER_MULTIPROCESSOR = 2, MAX_CLUSTER = 8 };

#define TOO_MANY_BLOCKS "it would need more blocks than a grid has"
#define TILE_ROW(rows, columns) {rows, columns},
static const struct {
    int rows, columns;
} tiles[] = {LG_SKINNY_TILES(TILE_ROW)};

typedef struct {
    int tile, row_warps, column_warps;
    int rows, columns, depth;
    int cluster, groups;
    int64_t tiles, depth_per_block;
    double seconds;
} arrangement;

static int64_t scratch_bytes(const lg_gemm *p, int groups) {
    return lg_scratch_size(lg_partial_sums_bytes(p, groups));
}

static bool in_whole_chunks(const lg_gemm *p, const lg_matrix *operand) {
    return (operand->row_stride == 1 || operand->column_stride == 1) &&
           lg_line_alignment(&p->batch, operand, p->input) >= LG_CHUNK;
}

/* Fitted to 1,900 timings on an H100, with a spread of 14%. */
static double seconds_of(const lg_gemm *p, const lg_target *target, const arrangement *a) {
    const double size = (double)lg_size_of(p->input);
    const double rows = (double)lg_min(a->rows, p->m);
    const double columns = (double)lg_min(a->columns, p->n);
    const double awkward = (in_whole_chunks(p, &p->a) ? 0 : rows) + (in_whole_chunks(p, &p->b) ? 0 : columns);
    const double loads = a->row_warps * a->column_warps * (tiles[a->tile].rows + tiles[a->tile].columns);
    const double step_cycles = (size < 4 ? 0 : a->rows * a->columns / 355.0) +
                               loads * (p->input == LINALG_F64 ? 0.061 : 0.032) + (rows + columns) * size / 89 +
                               0.39 * awkward;
    const double block_cycles = step_cycles * (double)a->depth_per_block +
                                135 * (double)lg_ceil_div(a->depth_per_block, a->depth) +
                                2.0 * tiles[a->tile].rows * tiles[a->tile].columns + 0.56 * a->rows * a->columns + 880;
    /* Large clusters cannot use every multiprocessor. A block that has one to itself only waits more. */
    const int multiprocessors = target->gpu.multiprocessors - (a->cluster >= 8 ? 12 : a->cluster >= 4 ? 4 : 0);
    const int64_t each = lg_ceil_div(a->tiles * a->cluster * a->groups, lg_max(multiprocessors, 1));
    const double busy =
        block_cycles * (double)(each + lg_ceil_div(each, BLOCKS_PER_MULTIPROCESSOR)) / target->gpu.clock;
    const double memory = lg_memory_seconds(target, lg_gemm_bytes(p));
    return LG_LAUNCH_SECONDS + (a->cluster > 4 ? 0.6e-6 : 0.2e-6) + (a->groups > 1 ? 3.2e-6 : 0) +
           0.8 * lg_slower(busy, memory) + 0.2 * (busy + memory);
}

/* The depth that gives each of a tile's warps one step of the tensor cores. */
static int64_t granule_of(const lg_gemm *p, const arrangement *a) {
    return LG_SKINNY_WARPS / (a->row_warps * a->column_warps) * lg_max(32 / lg_size_of(p->input), 8);
}

static void consider_cuts(const lg_gemm *p, const lg_target *target, arrangement a, arrangement *best) {
    const int64_t granule = granule_of(p, &a);
    /* Of a stage's step along k, with A weighted so that it stays within two thirds. */
    const int64_t rows = lg_min(a.rows, p->m);
    const int64_t staged = lg_max(rows + lg_min(a.columns, p->n), rows * 3 / 2) * lg_size_of(p->input);
    const int64_t room = (int64_t)BLOCKS_PER_MULTIPROCESSOR * target->gpu.multiprocessors / a.tiles;
    for (int64_t cuts = 1; cuts <= 2 * (int64_t)MAX_CLUSTER && (cuts == 1 || cuts <= 4 * room); cuts *= 2) {
        a.cluster = cuts <= MAX_CLUSTER ? (int)cuts : 1;
        a.groups = cuts <= MAX_CLUSTER ? 1 : (int)lg_min(room, lg_ceil_div(p->k, 4 * granule));
        if (cuts > MAX_CLUSTER && (a.groups <= MAX_CLUSTER || scratch_bytes(p, a.groups) > p->scratch_cap))
            return;
        /* Whole stages take the kernel's short path, so a long share is rounded up to deep ones. */
        const int64_t share = lg_ceil_div(p->k, (int64_t)a.cluster * a.groups);
        int64_t multiple = granule;
        while (16 * multiple <= share && 2 * multiple * staged <= STAGE_BYTES)
            multiple *= 2;
        a.depth_per_block = lg_round_up(share, multiple);
        a.depth = (int)granule;
        while (2 * staged * a.depth <= STAGE_BYTES && a.depth_per_block % (2 * (int64_t)a.depth) == 0)
            a.depth *= 2;
        a.seconds = seconds_of(p, target, &a);
        if (a.depth_per_block <= INT_MAX / 2 && (best->tiles == 0 || a.seconds < best->seconds))
            *best = a;
    }
}

static void consider_tile(const lg_gemm *p, const lg_target *target, int tile, arrangement *best) {
    for (int column_warps = 1; column_warps <= (p->n > tiles[tile].columns ? 2 : 1); column_warps *= 2)
        for (int row_warps = column_warps; row_warps <= 4; row_warps *= 2) {
            arrangement a = {tile, row_warps, column_warps, .rows = row_warps * tiles[tile].rows,
                             .columns = column_warps * tiles[tile].columns};
            a.tiles = lg_ceil_div(p->m, a.rows) * lg_ceil_div(p->n, a.columns) * lg_batch_count(&p->batch);
            if (a.tiles < INT_MAX && (row_warps == column_warps || a.rows / 2 < p->m))
                consider_cuts(p, target, a, best);
        }
}

/* For m >= n. `tiles` is 0 if no grid is large enough. */
static arrangement arrange(const lg_gemm *p, const lg_target *target) {
    const int widest = p->n > 16 ? 3 : p->n > 8 ? 2 : p->m > 16 ? 1 : 0;
    arrangement best = {0};
    consider_tile(p, target, widest, &best);
    if (widest > 0)
        consider_tile(p, target, 0, &best);
    return best;
}

static lg_gemm with_long_side_first(const lg_gemm *problem) {
    return lg_as_product(&problem->head, problem->m < problem->n);
}

/* seconds_of() ranks the arrangements. This puts the best on the same scale as the other routes. */
static double corrected_seconds(const lg_gemm *p, const lg_target *target, const arrangement *a) {
    const double outputs = (double)(p->m * p->n * lg_batch_count(&p->batch));
    const double finishing = outputs * (p->beta != 0 || lg_has_epilogue(p) ? 4.8 : 0.85) / lg_cycles_per_second(target);
    const bool aligned = in_whole_chunks(p, &p->a) && in_whole_chunks(p, &p->b);
    const double share = aligned ? 0.85 : lg_is_int8(p->input) ? 0.8 : lg_is_16_bit_float(p->input) ? 0.9 : 0.87;
    const double unpacking = lg_is_int8(p->input) && aligned && p->a.column_stride != 1 ? 1.13 : 1;
    const double arithmetic = lg_gemm_flops(p) / (lg_is_narrow(p->input) ? 0.15 * lg_tensor_rate(target, LINALG_F16)
                                                                         : 0.5 * lg_tensor_rate(target, LINALG_F64));
    return 1.7e-6 + finishing + lg_slower(share * unpacking * (p->n > 32 ? 1.02 : 1) * a->seconds, arithmetic);
}

static lg_estimate estimate(const lg_gemm *problem, const lg_target *target) {
    if (problem->k == 0)
        return lg_refuse(LG_NO_PRODUCT);
    if (lg_refusal_of_streamed_bytes(problem, target))
        return lg_refuse(lg_refusal_of_streamed_bytes(problem, target));
    const lg_gemm p = with_long_side_first(problem);
    const arrangement a = arrange(&p, target);
    if (a.tiles == 0)
        return lg_refuse(TOO_MANY_BLOCKS);
    return (lg_estimate){.seconds = lg_with_margin(target, corrected_seconds(&p, target, &a)),
                         .scratch = scratch_bytes(&p, a.groups)};
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    const lg_gemm p = with_long_side_first(problem);
    const arrangement a = arrange(&p, &ctx->target);
    if (a.tiles == 0)
        return LG_FAIL(LINALG_UNSUPPORTED, TOO_MANY_BLOCKS);
    lg_skinny work = {.problem = p,
                      .stream = lg_plan_stream(&p, a.rows, a.columns, a.depth),
                      .tile = a.tile,
                      .row_warps = a.row_warps,
                      .column_warps = a.column_warps,
                      .cluster = a.cluster,
                      .groups = a.groups,
                      .depth_per_block = a.depth_per_block,
                      .cuts = lg_divisor_of((int64_t)a.cluster * a.groups),
                      .row_tiles = lg_divisor_of(lg_ceil_div(p.m, a.rows)),
                      .column_tiles = lg_divisor_of(lg_ceil_div(p.n, a.columns)),
                      .tiles = a.tiles};
    /* Short lines need so much padding that a stage can come out too large. */
    while (work.stream.stage_bytes > LARGEST_STAGE_BYTES && work.stream.depth > granule_of(&p, &a))
        work.stream = lg_plan_stream(&p, a.rows, a.columns, work.stream.depth / 2);
    const int64_t stages = lg_min(lg_ceil_div(a.depth_per_block, work.stream.depth), LG_STREAM_STAGES);
    work.inbox_start = (int)lg_max(stages * work.stream.stage_bytes, lg_partial_sum_bytes(&p) * LG_SKINNY_WARPS *
                                                                         tiles[a.tile].rows * tiles[a.tile].columns);
    work.shared_bytes =
        work.inbox_start + (int)(a.cluster > 1 ? LG_CHUNK + lg_partial_sum_bytes(&p) * a.rows * a.columns : 0);
    LG_TRY(lg_scratch_take(ctx, scratch_bytes(&p, a.groups), &work.partial_sums));
    LG_TRY(LG_LAUNCH(lg_launch_skinny, &work, ctx->stream));
    const lg_groups groups = {work.partial_sums, a.groups, p};
    return LG_LAUNCH(lg_launch_add_groups, &groups, ctx->stream);
}

const lg_gemm_route lg_gpu_skinny = {
    {&lg_gemm_family, .name = "skinny",
     .summary = "our kernel for a short side or a small output; cuts k to fill the GPU", .dtypes = LG_FLOATS | LG_INT8S,
     .needs = LG_HOPPER_KERNELS, .kind = LINALG_ROUTE_SPECIALIZED},
    .fuses = true,
    .keeps_symmetry = true,
    .estimate = estimate,
    .run = run};
