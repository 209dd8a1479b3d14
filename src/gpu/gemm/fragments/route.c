/* The routes through kernels/fragments.h: for a product, and for a syrk or a trmm. The variant holds the arrangement.
 */
#include "ops/gemm/route.h"
#include "gpu/gemm/fragments/kernel.h"
#include "gpu/runtime/cost.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/versions.h"
#include "gpu/tile/main_loop.h"
#include "gpu/tile/split_k.h"
#include "ops/gemm/pieces.h"
#include "ops/solve/route.h"
#include "runtime/context.h"

enum { FEWEST_WARP_BITS = 2, MOST_PART_BITS = 4, GROUPED_PART_BITS = 3, PATCHES_ACROSS = 8, WIDEST_STRIP = 4 };

/* Each of the first splits doubles a tile's warps, and each of the rest its blocks. */
enum { TILE_BITS = 3, SPLITS = MOST_PART_BITS + 9 };

#define TILE_ROW(rows, columns) {rows, columns},
static const struct {
    int rows, columns;
} tiles[] = {LG_FRAGMENT_TILES(TILE_ROW)};

static lg_gemm with_long_side_first(const lg_problem *problem) {
    const lg_gemm *p = (const lg_gemm *)problem;
    return lg_as_product(problem, problem->op == LINALG_GEMM && p->m < p->n);
}

static void lay_out(const lg_gemm *p, int variant, lg_fragments *work) {
    const int split = variant >> TILE_BITS;
    const lg_matrix columns = lg_transposed(p->b);
    const int64_t count = p->batch.shape[0];
    work->tile = variant % (1 << TILE_BITS);
    work->a = lg_plan_patches(&p->a, p->input, p->m, p->k, count, tiles[work->tile].rows / PATCHES_ACROSS);
    work->b = lg_plan_patches(&columns, p->input, p->n, p->k, count, tiles[work->tile].columns / PATCHES_ACROSS);
    work->part_bits = split <= MOST_PART_BITS ? split : GROUPED_PART_BITS;
    work->tile_bits = (int)lg_max(FEWEST_WARP_BITS - work->part_bits, 0);
    work->groups = lg_divisor_of(split <= MOST_PART_BITS ? 1 : 1 << (split - GROUPED_PART_BITS));
    const int64_t across = lg_ceil_div(p->n, tiles[work->tile].columns);
    work->strip_width = lg_divisor_of(across <= WIDEST_STRIP ? across : 2);
    work->strips = lg_divisor_of(lg_ceil_div(across, work->strip_width.value));
    work->row_tiles = lg_divisor_of(lg_ceil_div(p->m, tiles[work->tile].rows));
    work->tiles = (unsigned)count * work->strips.value * work->strip_width.value * work->row_tiles.value;
}

/* The cycles that a warp's patches of one operand keep a scheduler busy. */
static double patch_cycles(const lg_patches *x, int tile_side, int64_t side, int64_t size) {
    const double lines = (double)tile_side / PATCHES_ACROSS;
    const double depth = (double)LG_CHUNK / (double)size;
    const double live = (double)lg_min(tile_side, side);
    if (x->runs == LG_RUNS_ALONG)
        return x->aligned ? 15 * lines + 1.05 * live : 37 * lines + 2.8 * live;
    if (x->runs == LG_RUNS_ACROSS)
        return depth * (x->aligned ? 12 + 0.62 * lines : 21 + 0.77 * lines * (double)size);
    return 9.1 * depth * lines;
}

/* A warp waits for each round, unless the schedulers or memory are the limit. Fitted to 2,700 problems on an H100, with
 * a spread of 11%. */
static double seconds_of(const lg_gemm *p, const lg_target *target, const lg_fragments *work, double memory_seconds) {
    static const double resident_warps[] = {33, 18, 13, 15, 13};
    const int rows = tiles[work->tile].rows;
    const int columns = tiles[work->tile].columns;
    const int64_t size = lg_size_of(p->input);
    const double parts = 1 << work->part_bits;
    const double groups = work->groups.value;
    const double blocks = (double)lg_ceil_div(work->tiles, 1 << work->tile_bits) * groups;
    const double half = p->op == LINALG_GEMM ? 1 : 0.33 + lg_sooner(1, rows / (double)p->m);
    const double warps =
        ceil(blocks * (p->op == LINALG_SYRK ? half : 1) / target->gpu.multiprocessors) * parts * (1 << work->tile_bits);
    const double all_rounds = (double)lg_ceil_div(p->k * size, LG_ROUND_BYTES);
    const double rounds = ceil(all_rounds / parts / groups);
    const double loading = patch_cycles(&work->a, rows, p->m, size) + patch_cycles(&work->b, columns, p->n, size);
    const double multiplying = rows * columns * (size < 4 ? 0.4 : size == 4 ? 0.51 : 0.21);
    const double round = 74 + loading + multiplying;
    const double stores = ceil(rows * columns / 128.0 / parts);
    const bool is_lean = parts == 1 && p->op != LINALG_SYRK && p->beta == 0;
    const double each_store = !lg_is_plain_product(p) ? 1000
                              : is_lean               ? 21
                                        : 83 + 14 * parts + (p->beta != 0 ? 99 : 0) + (p->op == LINALG_SYRK ? 350 : 0);
    const double finishing = 230 + 0.36 * rows * columns + stores * each_store;
    const double busy =
        warps / 4 * (all_rounds / parts / groups * round * (p->op == LINALG_TRMM ? half : 1) + finishing);
    const double waiting = 820 + rounds * (1200 + 1.31 * round) + 1.43 * finishing + (p->beta != 0 ? 560 * stores : 0);
    const double idle = waiting * (1 + 0.82 * lg_slower(warps / resident_warps[work->tile] - 1, 0));
    const double outputs = (double)(p->m * p->n * p->batch.shape[0]);
    const double adding = groups > 1 ? 2e-6 + 2.4 * outputs * groups / lg_cycles_per_second(target) : 0;
    const double memory = 1.09 * memory_seconds;
    const double cold = 0.93 * loading + 0.44 * rows * columns; /* fetching the code */
    return 1.1 * LG_LAUNCH_SECONDS + adding + cold / target->gpu.clock +
           cbrt(pow(memory, 3) + (pow(busy, 3) + pow(idle, 3)) / pow(target->gpu.clock, 3));
}

static bool is_sensible(const lg_gemm *p, const lg_target *target, const lg_fragments *work) {
    const int64_t parts = (int64_t)work->groups.value << work->part_bits;
    const int64_t rounds = lg_ceil_div(p->k * lg_size_of(p->input), LG_ROUND_BYTES);
    const int64_t warps = parts * work->tiles;
    const int64_t room = (work->groups.value > 1 ? 64 : 512) * (int64_t)target->gpu.multiprocessors;
    return parts == 1 || (parts < 2 * rounds && warps <= room &&
                          (work->groups.value == 1 ||
                           (p->op == LINALG_GEMM && p->batch.axes == 1 && parts < rounds &&
                            lg_scratch_size(lg_partial_sums_bytes(p, (int)work->groups.value)) <= p->scratch_cap)));
}

static bool suits(const lg_gemm *p, int tile) {
    return (tiles[tile].rows == 16 || p->m > 16) && (tiles[tile].columns == 8 || 2 * p->n > tiles[tile].columns);
}

static lg_estimate estimate(const lg_problem *problem, const lg_target *target) {
    const lg_gemm p = with_long_side_first(problem);
    if (p.k == 0)
        return lg_refuse(LG_NO_PRODUCT);
    const char *refusal = lg_refusal_of_short_product(&p);
    if (!refusal)
        refusal = lg_refusal_of_streamed_bytes(&p, target);
    if (refusal)
        return lg_refuse(refusal);
    const double calls = lg_piece_count(&p, lg_whole_piece(&p));
    const double memory = lg_memory_seconds(target, lg_family_of(problem->op)->bytes(problem)) / calls;
    lg_estimate best = {.seconds = INFINITY};
    lg_fragments work;
    for (int tile = 0; tile < LG_COUNT(tiles); tile++)
        for (int split = 0; split < SPLITS && suits(&p, tile); split++) {
            const int variant = split << TILE_BITS | tile;
            lay_out(&p, variant, &work);
            const double seconds = is_sensible(&p, target, &work) ? seconds_of(&p, target, &work, memory) : INFINITY;
            if (seconds < best.seconds)
                best = (lg_estimate){.seconds = seconds,
                                     .scratch = lg_scratch_size(lg_partial_sums_bytes(&p, (int)work.groups.value)),
                                     .variant = variant};
        }
    const double in_fp64 =
        lg_is_narrow(p.input) ? 0 : lg_family_of(problem->op)->flops(problem) / lg_tensor_rate(target, LINALG_F64);
    best.seconds = lg_with_margin(target, lg_slower(0.88 * calls * best.seconds, in_fp64));
    return best;
}

static linalg_status multiply_piece(void *state, const lg_gemm *piece) {
    const lg_small_job *job = state;
    linalg_context *ctx = job->ctx;
    const lg_gemm p = *piece;
    lg_fragments work = {lg_shorten_product(&p, job->source), .unsigned_inputs = lg_unsigned_inputs(&p), .problem = p};
    lay_out(&p, piece->variant, &work);
    LG_TRY(lg_scratch_take(ctx, lg_partial_sums_bytes(&p, (int)work.groups.value), &work.partial_sums));
    LG_TRY(LG_LAUNCH(lg_launch_fragments, &work, ctx->stream));
    const lg_groups groups = {work.partial_sums, (int)work.groups.value, p};
    return LG_LAUNCH(lg_launch_add_groups, &groups, ctx->stream);
}

static linalg_status run(linalg_context *ctx, const lg_problem *problem) {
    const lg_gemm p = with_long_side_first(problem);
    return lg_for_each_piece(&p, lg_matrices_at_a_time(&p, INT64_MAX), multiply_piece, &(lg_small_job){ctx, problem});
}

static lg_estimate estimate_gemm(const lg_gemm *problem, const lg_target *target) {
    return estimate(&problem->head, target);
}

static lg_estimate estimate_triangular(const lg_solver *problem, const lg_target *target) {
    return estimate(&problem->head, target);
}

static linalg_status run_gemm(linalg_context *ctx, const lg_gemm *problem) {
    return run(ctx, &problem->head);
}

static linalg_status run_triangular(linalg_context *ctx, const lg_solver *problem) {
    return run(ctx, &problem->head);
}

const lg_gemm_route lg_gpu_fragments = {
    {&lg_gemm_family, .name = "fragments",
     .summary = "our kernel that feeds the tensor cores straight from global memory", .dtypes = LG_FLOATS | LG_INT8S,
     .needs = LG_HOPPER_KERNELS, .kind = LINALG_ROUTE_SPECIALIZED},
    .fuses = true,
    .keeps_symmetry = true,
    .estimate = estimate_gemm,
    .run = run_gemm};

const lg_solver_route lg_gpu_fragments_triangular = {
    {&lg_solver_family, .name = "fragments-triangular", .summary = "the same kernel, for a syrk or a trmm",
     .dtypes = LG_FLOATS, .needs = LG_HOPPER_KERNELS, .kind = LINALG_ROUTE_SPECIALIZED},
    .operators = LG_OP(SYRK) | LG_OP(TRMM),
    .estimate = estimate_triangular,
    .run = run_triangular};
