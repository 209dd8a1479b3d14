/* The routes of kernel.cu, one for each tile size. Most tiles may lie either way round; the variant says which. */
#include "gpu/gemm/wgmma/route.h"

#include "gpu/gemm/wgmma/kernel.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
#include "gpu/runtime/versions.h"
#include "gpu/tile/column_kernels.h"
#include "ops/gemm/normalize.h"
#include "ops/gemm/packed.h"
#include "ops/gemm/pieces.h"
#include "ops/gemm/route.h"
#include "runtime/context.h"

#include <limits.h>

enum { LARGEST_SIDE = 1 << 30, BOX_WIDTH = 64, PARTS_PER_MULTIPROCESSOR = 3 };
#define LARGEST_STRIDE ((int64_t)1 << 38)

#define TILE_ROW(rows, columns, for_bytes, resident) {rows, columns, resident},
static const struct {
    int rows, columns, resident;
} tiles[] = {LG_WGMMA_TILES(TILE_ROW)};

/* A, or the transpose of B. */
typedef struct {
    lg_matrix matrix;
    int64_t sides;
    bool transposed; /* it is MN-major */
    int64_t line_stride, lines;
    bool has_lines;
} operand;

static operand operand_of(const lg_gemm *p, int side) {
    operand x = {side == LG_A ? p->a : lg_transposed(p->b), side == LG_A ? p->m : p->n, .has_lines = true};
    x.transposed = p->k > 1 && x.matrix.column_stride != 1;
    x.transposed = x.transposed || (p->k == 1 && x.sides > 1 && x.matrix.row_stride == 1);
    x.lines = x.transposed ? p->k : x.sides;
    x.line_stride = x.lines == 1 ? 0 : x.transposed ? x.matrix.column_stride : x.matrix.row_stride;
    x.has_lines = (!x.transposed || x.sides == 1 || x.matrix.row_stride == 1) && (x.lines == 1 || x.line_stride > 0) &&
                  x.line_stride < LARGEST_STRIDE;
    for (int axis = 0; axis < p->batch.axes; axis++)
        x.has_lines = x.has_lines && x.matrix.batch_strides[axis] >= 0 && x.matrix.batch_strides[axis] < LARGEST_STRIDE;
    return x;
}

bool lg_tma_takes(const lg_gemm *problem, int side) {
    const operand x = operand_of(problem, side);
    int64_t strides = x.line_stride;
    for (int axis = 0; axis < problem->batch.axes; axis++)
        strides |= x.matrix.batch_strides[axis];
    return x.has_lines && (uintptr_t)x.matrix.data % LG_CHUNK == 0 &&
           strides * lg_size_of(problem->input) % LG_CHUNK == 0 && !(x.transposed && lg_is_int8(problem->input));
}

/* An operand's sums along k are needed when the other operand has zero points. A packed one brings its own. */
static int64_t line_sums_count(const lg_gemm *p, int side) {
    const operand x = operand_of(p, side);
    if (!lg_has_zero_points(p, !side) || lg_packed_column(p, side) >= 0)
        return 0;
    return x.sides * (x.matrix.batch_strides[0] != 0 ? p->batch.shape[0] : 1);
}

static int64_t line_sums_bytes(const lg_gemm *p, int side) {
    return lg_scratch_size(line_sums_count(p, side) * (int64_t)sizeof(int32_t));
}

static int64_t part_bytes(int tile) {
    return (int64_t)sizeof(float) * tiles[tile].rows * tiles[tile].columns;
}

static int64_t parts_bytes(int tile, const lg_schedule *schedule) {
    return part_bytes(tile) * schedule->split_tiles * schedule->splits * schedule->cluster;
}

static int64_t counters_bytes(const lg_schedule *schedule) {
    return lg_scratch_size(2 * (int64_t)sizeof(unsigned) * schedule->split_tiles * schedule->cluster);
}

static double epilogue_cycles(const lg_gemm *p, int tile) {
    const double outputs = (double)tiles[tile].rows * tiles[tile].columns;
    const bool by_columns = p->d.row_stride == 1 && p->d.column_stride != 1;
    const bool aligned = lg_line_alignment(&p->batch, &p->d, p->output) >= LG_CHUNK;
    const bool one_line = !aligned && p->d.column_stride == 1 && p->d.row_stride == p->n &&
                          p->n <= lg_min(tiles[tile].columns, 512 / lg_size_of(p->output));
    const double lines = one_line ? 1 : by_columns ? tiles[tile].columns : 64;
    const double each = (aligned && !by_columns ? 0.025 : 0.056) + (p->beta != 0 ? 0.3 : 0) +
                        (lg_has_epilogue(p) ? 0.08 : 0) + (p->d.row_stride != 1 && p->d.column_stride != 1 ? 30 : 0);
    return 1000 + outputs * each + lines * (aligned ? 6.4 : 7.7);
}

/* For the first matrices along batch axis 0. The times here only decide how far to split k. */
static void plan_schedule(int tile, const lg_gemm *p, const lg_target *target, lg_schedule *schedule) {
    const lg_gpu_model *gpu = &target->gpu;
    const double rows = tiles[tile].rows;
    const double columns = tiles[tile].columns;
    const bool realign = !lg_tma_takes(p, LG_A);
    /* A step is bound by the tensor cores, by shared memory, or by the way from L2. */
    const double fetched =
        (double)(lg_min(tiles[tile].rows, p->m) + lg_min(tiles[tile].columns, p->n)) * LG_WGMMA_STEP_BYTES;
    const double shared = rows / 64 * (64 + columns) + rows + columns;
    const double unpacking = realign && lg_is_int8(p->input) && operand_of(p, LG_A).transposed ? 2.7 * rows : 0;
    const double cycles = fmax(fmax(rows * columns / 32, shared), fetched / 65) * (realign ? 1.9 : 1.36) +
                          (realign ? 210 : 18) + unpacking;
    /* A neighbour on the multiprocessor fills the waits, so it does not quite halve a block's speed. */
    const double share = (lg_is_int8(p->input) ? 0.93 : 1) / (tiles[tile].resident > 1 ? 1.6 : 1);
    const double clock = share * 0.76 * gpu->clock;
    const int64_t room = p->scratch_cap - line_sums_bytes(p, LG_A) - line_sums_bytes(p, LG_B) - LG_MIB;
    lg_schedule_request request = {
        .row_tiles = lg_ceil_div(p->m, tiles[tile].rows),
        .column_tiles = lg_ceil_div(p->n, tiles[tile].columns),
        .matrices = p->batch.shape[0],
        .steps = lg_ceil_div(p->k * lg_size_of(p->input), LG_WGMMA_STEP_BYTES),
        .tile_rows = tiles[tile].rows,
        .tile_columns = tiles[tile].columns,
        .square = p->m == p->n && !lg_is_int8(p->input),
        .multiprocessors = gpu->multiprocessors * tiles[tile].resident,
        .step_seconds = cycles / clock,
        .tile_seconds = epilogue_cycles(p, tile) / clock,
        .part_seconds = 4.4e-7 + (double)part_bytes(tile) / 1e11,
        .split_seconds = 3.8e-6,
        .most_parts = p->batch_invariant && !lg_is_int8(p->input)
                          ? 0
                          : lg_min((int64_t)PARTS_PER_MULTIPROCESSOR * gpu->multiprocessors, room / part_bytes(tile))};
    const bool pairs_up = gpu->multiprocessors % 2 == 0 && (request.row_tiles % 2 == 0 || request.row_tiles > 64);
    request.cluster = pairs_up && tiles[tile].columns >= 2 * BOX_WIDTH && request.steps >= 48 ? 2 : 1;
    lg_plan_schedule(&request, schedule);
}

static const char *propose_as_it_lies(int tile, const lg_gemm *p, int variant, lg_search *search) {
    const bool realigns = !lg_tma_takes(p, LG_A);
    if (!lg_tma_takes(p, LG_B) || (realigns && !operand_of(p, LG_A).has_lines))
        return lg_is_int8(p->input)
                   ? "each operand needs a stride of 1, and one must be K-major and aligned to 16 bytes"
                   : "each operand needs a stride of 1, and one must be aligned to 16 bytes";
    if (realigns && line_sums_count(p, LG_A) > 0)
        return "the sums for its zero points need an aligned, K-major operand";
    const int64_t tile_count =
        (lg_ceil_div(p->m, tiles[tile].rows) + 1) * lg_ceil_div(p->n, tiles[tile].columns) * p->batch.shape[0];
    if (lg_max(lg_max(p->m, p->n), lg_max(p->k, tile_count)) > LARGEST_SIDE)
        return "it is too large for 32-bit indices";
    const int64_t sums_bytes = line_sums_bytes(p, LG_A) + line_sums_bytes(p, LG_B);
    if (sums_bytes > p->scratch_cap)
        return "the sums for its zero points exceed the scratch cap";
    lg_schedule schedule;
    lg_work w = lg_work_of_operands(p, lg_piece_count(p, lg_whole_piece(p)));
    plan_schedule(tile, p, search->target, &schedule);
    lg_count_scheduled_work(&schedule, &w);
    const double rows = (double)lg_min(tiles[tile].rows, p->m);
    const double columns = (double)lg_min(tiles[tile].columns, p->n);
    const bool by_columns = p->d.row_stride == 1 && p->d.column_stride != 1;
    const bool is_aligned = lg_line_alignment(&p->batch, &p->d, p->output) >= LG_CHUNK;
    const bool is_one_run = !is_aligned && p->d.column_stride == 1 && p->d.row_stride == p->n &&
                            p->n <= lg_min(tiles[tile].columns, 512 / lg_size_of(p->output));
    w.kind = tile;
    w.launches += sums_bytes > 0;
    w.pass_bytes = (double)(sums_bytes * p->k) / sizeof(int32_t);
    w.arithmetic_seconds = lg_gemm_flops(p) / w.calls / lg_tensor_rate(search->target, p->input);
    w.loads = w.steps * (rows + columns / schedule.cluster);
    w.misaligned_loads = realigns ? w.steps : 0;
    w.shuffles = realigns && operand_of(p, LG_A).transposed ? w.steps : 0;
    w.shared_sums = by_columns ? w.stores : 0; /* it transposes on the way out */
    w.cache_lines = is_one_run ? 0 : w.stores * (by_columns ? columns : rows);
    w.scattered_stores = p->d.row_stride != 1 && p->d.column_stride != 1 ? w.stores * rows * columns
                         : is_aligned                                    ? 0
                                                                         : w.cache_lines;
    w.loads_of_c = p->beta != 0 ? w.stores * rows * columns : 0;
    w.epilogues = lg_has_epilogue(p) ? w.stores : 0;
    lg_offer(search,
             (lg_estimate){.variant = variant,
                           .scratch = sums_bytes + parts_bytes(tile, &schedule) + counters_bytes(&schedule)},
             &w);
    return NULL;
}

enum { AS_IT_IS = 1, TRANSPOSED = 2, EITHER_WAY = 3 };

static const char *propose(int tile, unsigned ways, const lg_gemm *problem, lg_search *search) {
    lg_gemm p = *problem;
    const char *refusal = LG_NO_PRODUCT;
    for (int transposed = 0; transposed < 2 && p.k > 0; transposed++, lg_gemm_transpose(&p))
        if (ways >> transposed & 1)
            refusal = propose_as_it_lies(tile, &p, 2 * tile + transposed, search);
    return search->best.refusal ? refusal : NULL;
}

static const lg_cost_model model = {"wgmma", {"64x32", "64x64", "128x32", "128x128", "128x256", "128x64x2"}};

static linalg_status map_operand(const lg_gemm *p, int side, int width, int blocks, lg_wgmma *work) {
    const operand x = operand_of(p, side);
    const int size = (int)lg_size_of(p->input);
    const int depth = LG_WGMMA_STEP_BYTES / size;
    work->transposed[side] = x.transposed;
    if (side == LG_A && work->realign_a)
        return LINALG_OK;
    const lg_map_request request = {
        x.matrix.data,
        size,
        {x.transposed ? x.sides : p->k, x.lines, x.matrix.batch_strides[0] != 0 ? p->batch.shape[0] : 1},
        x.line_stride * size,
        x.matrix.batch_strides[0] * size,
        {x.transposed ? (int)lg_min(width, BOX_WIDTH) : depth, x.transposed ? depth : width / blocks}};
    return lg_encode_tensor_map(&request, &work->maps[side]);
}

typedef struct {
    lg_wgmma work;
    linalg_context *ctx;
    char *sums[2];
} launch_state;

static linalg_status sum_lines(launch_state *s, const lg_gemm *p, int side) {
    const operand x = operand_of(p, side);
    const int64_t count = line_sums_count(p, side);
    s->work.line_sums[side] = (const int32_t *)s->sums[side];
    s->work.line_sums_stride[side] = count > x.sides ? x.sides : 0;
    if (count == 0 && lg_has_zero_points(p, !side))
        s->work.line_sums[side] = (const int32_t *)p->packed->derived + lg_packed_column(p, side);
    const lg_column_sums sums = {
        lg_transposed(x.matrix), p->k, x.sides, count / x.sides, lg_operand_dtype(p, side) == LINALG_I8,
        (int32_t *)s->sums[side]};
    return count > 0 ? LG_LAUNCH(lg_launch_column_sums, &sums, s->ctx->stream) : LINALG_OK;
}

static linalg_status multiply_piece(void *state, const lg_gemm *p) {
    launch_state *s = state;
    lg_wgmma *work = &s->work;
    work->problem = *p;
    work->end_of_a = lg_end_of(&p->batch, &p->a, p->m, p->k, p->input);
    LG_TRY(map_operand(p, LG_A, tiles[work->tile].rows, 1, work));
    LG_TRY(map_operand(p, LG_B, tiles[work->tile].columns, work->schedule.cluster, work));
    LG_TRY(sum_lines(s, p, LG_A));
    LG_TRY(sum_lines(s, p, LG_B));
    return LG_LAUNCH(lg_launch_wgmma, work, s->ctx->stream);
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    lg_gemm p = *problem;
    if (p.variant % 2)
        lg_gemm_transpose(&p);
    launch_state s = {{.tile = p.variant / 2, .realign_a = !lg_tma_takes(&p, LG_A)}, ctx};
    plan_schedule(s.work.tile, &p, &ctx->target, &s.work.schedule);
    const int64_t bytes[] = {line_sums_bytes(&p, LG_A), line_sums_bytes(&p, LG_B),
                             parts_bytes(s.work.tile, &s.work.schedule), counters_bytes(&s.work.schedule)};
    char *memory[LG_COUNT(bytes)];
    LG_TRY(lg_scratch_reserve(ctx, bytes[0] + bytes[1] + bytes[2] + bytes[3]));
    for (int i = 0; i < LG_COUNT(bytes); i++)
        LG_TRY(lg_scratch_take(ctx, bytes[i], &memory[i]));
    s.sums[LG_A] = memory[0];
    s.sums[LG_B] = memory[1];
    s.work.parts = memory[2];
    s.work.counters = (unsigned *)memory[3];
    return lg_for_each_piece(&p, lg_whole_piece(&p), multiply_piece, &s);
}

bool lg_is_wgmma_route(const lg_route *route) {
    return route->family == &lg_gemm_family && ((const lg_gemm_route *)route)->run == run;
}

/* Transposed, a tile has the rows and columns that a caller with a row-major output sees. */
#define WGMMA_ROUTE(size, tile, ways, inputs)                                                                          \
    static const char *propose_##size(const lg_gemm *problem, lg_search *search) {                                     \
        return propose(tile, ways, problem, search);                                                                   \
    }                                                                                                                  \
    const lg_gemm_route lg_gpu_wgmma_##size = {                                                                        \
        {&lg_gemm_family, .name = "wgmma-" #size, .summary = "our Hopper kernel, with this tile", .model = &model,     \
         .dtypes = (inputs), .needs = LG_HOPPER_KERNELS, .kind = LINALG_ROUTE_SPECIALIZED},                            \
        .fuses = true,                                                                                                 \
        .invariant = lg_always,                                                                                        \
        .propose = propose_##size,                                                                                     \
        .run = run}

WGMMA_ROUTE(32, 0, EITHER_WAY, LG_16_BIT_FLOATS | LG_INT8S); /* with 64 on the other side, the least that wgmma has */
WGMMA_ROUTE(64, 1, EITHER_WAY, LG_16_BIT_FLOATS);
WGMMA_ROUTE(128x32, 2, TRANSPOSED, LG_16_BIT_FLOATS);
WGMMA_ROUTE(32x128, 2, AS_IT_IS, LG_16_BIT_FLOATS);
WGMMA_ROUTE(128, 3, EITHER_WAY, LG_16_BIT_FLOATS | LG_INT8S);
WGMMA_ROUTE(128x256, 4, EITHER_WAY, LG_16_BIT_FLOATS | LG_INT8S);
WGMMA_ROUTE(128x64x2, 5, EITHER_WAY, LG_16_BIT_FLOATS); /* two blocks hide each other's waits where k is short */
