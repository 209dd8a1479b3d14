/* The routes through kernels/fragments.h: for a product, and for a syrk or a trmm. The variant holds the arrangement.
 */
#include "ops/gemm/route.h"
#include "gpu/gemm/fragments/kernel.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
#include "gpu/runtime/versions.h"
#include "gpu/tile/main_loop.h"
#include "gpu/tile/split_k.h"
#include "ops/gemm/pieces.h"
#include "ops/solve/route.h"
#include "runtime/context.h"

enum { FEWEST_WARP_BITS = 2, MOST_PART_BITS = 4, GROUPED_PART_BITS = 3, FRAGMENTS_ACROSS = 8, WIDEST_STRIP = 4 };

/* A variant holds the tile and the split of k. Each of the first splits doubles a tile's warps; each of the next its
   blocks, which form a cluster; and each of the rest its blocks, whose partial sums a second kernel adds. */
enum { TILE_BITS = 3, LAST_CLUSTER_SPLIT = MOST_PART_BITS + 3, SPLITS = LAST_CLUSTER_SPLIT + 8 };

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
    work->a = lg_plan_fragment_loads(&p->a, p->input, p->m, p->k, count, tiles[work->tile].rows / FRAGMENTS_ACROSS);
    work->b =
        lg_plan_fragment_loads(&columns, p->input, p->n, p->k, count, tiles[work->tile].columns / FRAGMENTS_ACROSS);
    work->part_bits = split <= MOST_PART_BITS ? split : GROUPED_PART_BITS;
    work->tile_bits = (int)lg_max(FEWEST_WARP_BITS - work->part_bits, 0);
    work->is_cluster = split > MOST_PART_BITS && split <= LAST_CLUSTER_SPLIT;
    work->groups = lg_divisor_of(1 << (split <= MOST_PART_BITS ? 0
                                       : work->is_cluster      ? split - MOST_PART_BITS
                                                               : split - LAST_CLUSTER_SPLIT + 2));
    const int64_t across = lg_ceil_div(p->n, tiles[work->tile].columns);
    work->strip_width = lg_divisor_of(across <= WIDEST_STRIP ? across : 2);
    work->strips = lg_divisor_of(lg_ceil_div(across, work->strip_width.value));
    work->row_tiles = lg_divisor_of(lg_ceil_div(p->m, tiles[work->tile].rows));
    work->tiles = (unsigned)count * work->strips.value * work->strip_width.value * work->row_tiles.value;
}

/* Of one operand, in one round. */
static void count_loads(const lg_fragment_source *x, int tile_side, int64_t side, int64_t size, double rounds,
                        lg_work *w) {
    const double lines = (double)tile_side / FRAGMENTS_ACROSS;
    const double depth = (double)LG_CHUNK / (double)size;
    const double runs = x->runs == LG_K_MAJOR ? lines : x->runs == LG_MN_MAJOR ? depth : depth * lines;
    const double run_bytes = x->runs == LG_K_MAJOR ? LG_CHUNK : x->runs == LG_MN_MAJOR ? lines * (double)size : 0;
    *(x->aligned ? &w->loads : &w->misaligned_loads) += rounds * runs * (x->aligned ? 1 : 1 + run_bytes / 4);
    w->cache_lines += rounds * (x->runs == LG_K_MAJOR ? (double)lg_min(tile_side, side) : 4 * runs);
    w->shuffles += x->runs == LG_MN_MAJOR && size < 4 ? rounds * depth * lines : 0;
}

static int64_t scratch_for(const lg_gemm *p, const lg_fragments *work) {
    return lg_scratch_size(work->is_cluster ? 0 : lg_partial_sums_bytes(p, (int)work->groups.value));
}

/* Of one warp. */
static void count_work(const lg_gemm *p, const lg_target *target, const lg_fragments *work, lg_work *w) {
    const int rows = tiles[work->tile].rows;
    const int columns = tiles[work->tile].columns;
    const int64_t size = lg_size_of(p->input);
    const double parts = 1 << work->part_bits;
    const double groups = work->groups.value;
    const double in_triangle = p->op == LINALG_GEMM ? 1 : fmin(1, 0.5 + rows / (double)p->m);
    const double blocks = (double)lg_ceil_div(work->tiles, 1 << work->tile_bits) * groups;
    const double all_rounds = (double)lg_ceil_div(p->k * size, LG_ROUND_BYTES);
    const double rounds = all_rounds / parts / groups * (p->op == LINALG_TRMM ? in_triangle : 1);
    const bool is_lean = parts == 1 && p->op != LINALG_SYRK && p->beta == 0 && lg_is_plain_product(p);
    w->kind = work->tile;
    w->workers =
        lg_blocks_each(target, blocks * (p->op == LINALG_SYRK ? in_triangle : 1)) * parts * (1 << work->tile_bits);
    w->waves = fmax(w->workers / (rows + columns <= 24 ? 32 : 16), 1); /* as the registers allow */
    w->steps = ceil(all_rounds / parts / groups);
    count_loads(&work->a, rows, p->m, size, rounds, w);
    count_loads(&work->b, columns, p->n, size, rounds, w);
    w->multiplies = rounds * rows * columns / 128;
    const double stores = ceil(rows * columns / 128.0 / parts);
    *(is_lean ? &w->stores : &w->scattered_stores) = stores;
    w->shared_sums = is_lean ? 0 : stores * parts;
    w->cluster_sums = work->is_cluster ? stores * groups : 0;
    w->loads_of_c = p->beta != 0 ? stores : 0;
    w->epilogues = lg_is_plain_product(p) ? 0 : stores;
    w->launches = scratch_for(p, work) > 0;
    w->partial_sums = w->launches * (double)(p->m * p->n * p->batch.shape[0]) * groups / target->gpu.multiprocessors;
}

static bool is_sensible(const lg_gemm *p, const lg_target *target, const lg_fragments *work) {
    const int64_t parts = (int64_t)work->groups.value << work->part_bits;
    const int64_t rounds = lg_ceil_div(p->k * lg_size_of(p->input), LG_ROUND_BYTES);
    const int64_t room = (work->groups.value > 1 ? 64 : 512) * (int64_t)target->gpu.multiprocessors;
    if (parts > 1 && (parts >= 2 * rounds || parts * work->tiles > room))
        return false;
    return work->is_cluster ? p->op != LINALG_TRMM
                            : work->groups.value == 1 || (p->op == LINALG_GEMM && p->batch.axes == 1 &&
                                                          scratch_for(p, work) <= p->scratch_cap);
}

static bool suits(const lg_gemm *p, int tile) {
    return (tiles[tile].rows == 16 || p->m > 16) && (tiles[tile].columns == 8 || 2 * p->n > tiles[tile].columns);
}

static const char *propose(const lg_problem *problem, lg_search *search) {
    const lg_gemm p = with_long_side_first(problem);
    const char *refusal = p.k == 0 ? LG_NO_PRODUCT : lg_refusal_of_small_gemm(&p);
    refusal = refusal ? refusal : lg_refusal_of_int8_mma(&p, search->target);
    if (refusal)
        return refusal;
    const lg_family *family = lg_family_of(problem->op);
    lg_work shared = lg_work_of_operands(&p, lg_piece_count(&p, lg_whole_piece(&p)));
    shared.bytes = family->bytes(problem) / shared.calls;
    shared.arithmetic_seconds = family->flops(problem) / shared.calls /
                                lg_tensor_rate(search->target, lg_is_narrow(p.input) ? p.input : LINALG_F64);
    for (int tile = 0; tile < LG_COUNT(tiles); tile++)
        for (int split = 0; split < SPLITS && suits(&p, tile); split++) {
            const int variant = split << TILE_BITS | tile;
            lg_fragments laid_out;
            lg_work work = shared;
            lay_out(&p, variant, &laid_out);
            if (!is_sensible(&p, search->target, &laid_out))
                continue;
            count_work(&p, search->target, &laid_out, &work);
            lg_offer(search, (lg_estimate){.variant = variant, .scratch = scratch_for(&p, &laid_out)}, &work);
        }
    return NULL;
}

typedef struct {
    linalg_context *ctx;
    const lg_problem *source;
} job_state;

static linalg_status multiply_piece(void *state, const lg_gemm *piece) {
    const job_state *job = state;
    linalg_context *ctx = job->ctx;
    const lg_gemm p = *piece;
    lg_fragments work = {lg_small_gemm_of(&p, job->source), .unsigned_inputs = lg_unsigned_inputs(&p), .problem = p};
    lay_out(&p, piece->variant, &work);
    LG_TRY(lg_scratch_take(ctx, scratch_for(&p, &work), &work.partial_sums));
    LG_TRY(LG_LAUNCH(lg_launch_fragments, &work, ctx->stream));
    const lg_split_k groups = {work.partial_sums, work.is_cluster ? 1 : (int)work.groups.value, p};
    return LG_LAUNCH(lg_launch_split_k_reduction, &groups, ctx->stream);
}

static linalg_status run(linalg_context *ctx, const lg_problem *problem) {
    const lg_gemm p = with_long_side_first(problem);
    return lg_for_each_piece(&p, lg_matrices_at_a_time(&p, INT64_MAX), multiply_piece, &(job_state){ctx, problem});
}

static const char *propose_gemm(const lg_gemm *problem, lg_search *search) {
    return propose(&problem->head, search);
}

static const char *propose_triangular(const lg_solver *problem, lg_search *search) {
    return propose(&problem->head, search);
}

static linalg_status run_gemm(linalg_context *ctx, const lg_gemm *problem) {
    return run(ctx, &problem->head);
}

static linalg_status run_triangular(linalg_context *ctx, const lg_solver *problem) {
    return run(ctx, &problem->head);
}

static const lg_cost_model model = {"fragments", {"16x8", "32x8", "32x16", "32x32"}};

const lg_gemm_route lg_gpu_fragments = {
    {&lg_gemm_family, .name = "fragments",
     .summary = "our kernel that feeds the tensor cores straight from global memory", .model = &model,
     .dtypes = LG_FLOATS | LG_INT8S, .needs = LG_HOPPER_KERNELS, .kind = LINALG_ROUTE_SPECIALIZED},
    .fuses = true,
    .keeps_symmetry = true,
    .propose = propose_gemm,
    .run = run_gemm};

const lg_solver_route lg_gpu_fragments_triangular = {
    {&lg_solver_family, .name = "fragments-triangular", .summary = "the same kernel, for a syrk or a trmm",
     .model = &model, .dtypes = LG_FLOATS, .needs = LG_HOPPER_KERNELS, .kind = LINALG_ROUTE_SPECIALIZED},
    .operators = LG_OP(SYRK) | LG_OP(TRMM),
    .propose = propose_triangular,
    .run = run_triangular};
