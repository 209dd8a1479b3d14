/* Float products from half slices: plans the scratch memory, the pieces and the three kernels of kernels/slices.h. */
#include "ops/gemm/route.h"
#include "gpu/gemm/pack/pack.h"
#include "gpu/gemm/slices/kernels.h"
#include "gpu/runtime/cost.h"
#include "gpu/runtime/versions.h"
#include "gpu/vendor/cublas.h"
#include "ops/gemm/normalize.h"
#include "ops/gemm/packed.h"

enum {
    PART_BYTES = sizeof(float) * LG_SLICES_TILE * LG_SLICES_TILE + (size_t)256 * LG_CHUNK, /* with each thread's note */
    PARTS_PER_MULTIPROCESSOR = 3,
    REPAIR_BLOCKS_PER_MULTIPROCESSOR = 3,
    /* Cutting k costs a pass over D; cutting m or n costs splitting an operand again. Here the two balance. */
    SHORTEST_CUT = 8192,
    LONGEST_K = 1 << 24,
    STEPS_PER_SPLIT_BLOCK = 4,
    MAX_CLUSTER = 8
};

/* Keeps the indices of lines and tiles within 32 bits. */
#define MOST_SCRATCH (4096 * LG_MIB)

typedef struct {
    const lg_gemm *problem;
    const lg_target *target;
    lg_piece_size piece;
    int64_t most_parts;
    bool sums_alike; /* as in lg_slices */
    bool packed[2];  /* the operand's slices exist already */

    linalg_context *ctx;
    char *scratch;
    const char *split_b; /* the source of the slices that are in B's place */
    lg_piece_size split_size;
} slicing;

static int64_t tiles_along(int64_t lines) {
    return lg_ceil_div(lines, LG_SLICES_TILE);
}

static int64_t matrices_of(const lg_matrix *operand, lg_piece_size size) {
    return operand->batch_strides[0] != 0 ? size.batch : 1;
}

/* Hands out scratch memory, or with no base only adds it up. */
typedef struct {
    char *base;
    double bytes;
} carver;

static void *carve(carver *c, double bytes) {
    char *memory = c->base ? c->base + (int64_t)c->bytes : NULL;
    c->bytes += bytes < (double)MOST_SCRATCH ? (double)lg_scratch_size((int64_t)bytes) : bytes;
    return memory;
}

static void carve_operand(carver *c, int64_t lines, int64_t matrices, int64_t k, lg_sliced_operand *x) {
    const double padded_lines = (double)(tiles_along(lines) * LG_SLICES_TILE) * (double)matrices;
    x->slices = carve(c, padded_lines * (double)lg_round_up(k, LG_SLICES_STEP) * sizeof(float));
    x->line = carve(c, padded_lines * sizeof *x->line);
    x->only_term = carve(c, padded_lines * sizeof *x->only_term);
    x->traits = carve(c, padded_lines / LG_SLICES_GROUP);
}

static double carve_all(const slicing *s, lg_piece_size size, lg_slices *work) {
    const double tiles = (double)(tiles_along(size.m) * tiles_along(size.n) * size.batch);
    carver c = {.base = s->scratch};
    carve_operand(&c, s->packed[LG_A] ? 0 : size.m, matrices_of(&s->problem->a, size), size.k, &work->a);
    carve_operand(&c, s->packed[LG_B] ? 0 : size.n, matrices_of(&s->problem->b, size), size.k, &work->b);
    work->parts = carve(&c, (double)s->most_parts * PART_BYTES);
    work->counters = carve(&c, (double)(1 + s->most_parts) * sizeof *work->counters);
    work->repairs = carve(&c, 4 * tiles * sizeof *work->repairs);
    return c.bytes;
}

static double scratch_bytes(const void *state, lg_piece_size size) {
    lg_slices unused;
    return carve_all(state, size, &unused);
}

static double plan_product(const slicing *s, lg_piece_size size, lg_schedule *schedule) {
    const lg_gpu_model *gpu = &s->target->gpu;
    const double step_flops = 3 * 2.0 * LG_SLICES_TILE * LG_SLICES_TILE * LG_SLICES_STEP;
    lg_schedule_request request = {.row_tiles = tiles_along(size.m),
                                   .column_tiles = tiles_along(size.n),
                                   .matrices = size.batch,
                                   .steps = lg_ceil_div(size.k, LG_SLICES_STEP),
                                   .tile_rows = LG_SLICES_TILE,
                                   .tile_columns = LG_SLICES_TILE,
                                   .square = size.m == size.n,
                                   .multiprocessors = gpu->multiprocessors,
                                   .step_seconds =
                                       0.87 * step_flops * gpu->multiprocessors / lg_tensor_rate(s->target, LINALG_F16),
                                   .tile_seconds = 2.5e-6,
                                   .part_seconds = 1.2e-6,
                                   .cut_seconds = 7e-6,
                                   .most_parts = s->most_parts};
    request.cluster = gpu->multiprocessors % 2 == 0 && (request.row_tiles % 2 == 0 || request.row_tiles > 64) ? 2 : 1;
    return lg_plan_schedule(&request, schedule);
}

static bool arrange(const lg_gemm *p, const lg_target *target, slicing *s) {
    const int64_t cap = lg_min(p->scratch_cap, MOST_SCRATCH);
    *s = (slicing){.problem = p, .target = target, .piece = lg_whole_piece(p)};
    s->most_parts = lg_min((int64_t)PARTS_PER_MULTIPROCESSOR * target->gpu.multiprocessors, cap / 8 / PART_BYTES);
    if (p->batch_invariant)
        s->most_parts = 0;
    for (int side = LG_A; side <= LG_B; side++)
        s->packed[side] = lg_packed_column(p, side) == 0 && p->packed->derived &&
                          lg_packed_slices_bytes(p->k, p->packed->tensor.shape[1]) > 0;
    const lg_piece_size one_product = {p->m, p->n, p->k, 1};
    const double excess = scratch_bytes(s, one_product) / (0.875 * (double)cap + 1);
    const int64_t shortest = lg_max(lg_min(SHORTEST_CUT, cap / SHORTEST_CUT), 2 * (int64_t)LG_SLICES_SHORTEST_K);
    const int64_t cuts = lg_max(excess < (double)p->k ? lg_min((int64_t)excess + 1, p->k / shortest) : p->k / shortest,
                                lg_ceil_div(p->k, LONGEST_K));
    const bool whole_k = p->batch_invariant || p->output != LINALG_F32 || s->packed[LG_A] || s->packed[LG_B];
    if (whole_k && p->k > LONGEST_K)
        return false;
    s->piece.k = whole_k ? p->k : lg_ceil_div(p->k, cuts);
    if (!lg_fit_pieces(&s->piece, 2 * (int64_t)LG_SLICES_TILE, cap, scratch_bytes, s))
        return false;
    /* Outputs (i, j) and (j, i) of a square may fall into pieces of different sizes. */
    s->sums_alike = p->batch_invariant || (p->m == p->n && lg_min(s->piece.m, s->piece.n) < p->m);
    if (s->sums_alike)
        s->most_parts = 0;
    if (lg_piece_count(p, s->piece) == 1) { /* keep no more room for parts than the only piece uses */
        lg_schedule schedule;
        plan_product(s, s->piece, &schedule);
        s->most_parts = (int64_t)schedule.cut_tiles * schedule.cuts * schedule.cluster;
    }
    return true;
}

static double split_seconds(const slicing *s) {
    const lg_piece_size size = s->piece;
    const int64_t lines = !s->packed[LG_A] * tiles_along(size.m) * matrices_of(&s->problem->a, size) * LG_SLICES_TILE +
                          !s->packed[LG_B] * tiles_along(size.n) * matrices_of(&s->problem->b, size) * LG_SLICES_TILE;
    const double blocks = (double)lines / LG_SLICES_GROUP * MAX_CLUSTER;
    const double crowding = lg_slower(1, 3 * s->target->gpu.multiprocessors / blocks);
    return crowding * lg_memory_seconds(s->target, (3.2 - (double)lg_min(size.k, 4096) / (double)size.k) *
                                                       sizeof(float) * (double)(lines * size.k));
}

/* When every output has to be repaired. */
static double repair_seconds(const slicing *s) {
    const int side = LG_REPAIR_TILE / 2;
    const int64_t quarters = lg_ceil_div(s->piece.m, side) * lg_ceil_div(s->piece.n, side) * s->piece.batch;
    const int multiprocessors = s->target->gpu.multiprocessors;
    const double flops = 2.0 * side * side * (double)s->piece.k *
                         (double)lg_max(lg_round_up(quarters, multiprocessors), 2 * (int64_t)multiprocessors);
    return flops / (0.7 * lg_tensor_rate(s->target, LINALG_F64));
}

static lg_gemm by_rows(const lg_gemm *problem) {
    lg_gemm p = *problem;
    lg_gemm_transpose(&p);
    return p;
}

static lg_estimate estimate(const lg_gemm *problem, const lg_target *target) {
    const lg_gemm transposed = by_rows(problem);
    const lg_gemm *p = &transposed;
    slicing s;
    lg_schedule schedule;
    if (p->precision == LINALG_PRECISION_STRICT)
        return lg_refuse("strict precision was asked for");
    if (p->k == 0)
        return lg_refuse(LG_NO_PRODUCT);
    if (!arrange(p, target, &s))
        return lg_refuse("the smallest panels exceed the scratch cap");
    const double pieces = lg_piece_count(p, s.piece);
    const double storing = lg_memory_seconds(target, (double)(p->m * p->n * lg_batch_count(&p->batch)) * sizeof(float));
    double seconds = pieces * (2.8 * LG_LAUNCH_SECONDS + 0.99 * split_seconds(&s)) +
                     lg_slower(0.97 * pieces * plan_product(&s, s.piece, &schedule), storing);
    /* No input may take twice as long as SGEMM would. */
    const double worst = seconds + pieces * repair_seconds(&s);
    const lg_estimate sgemm = lg_cublas_estimate(problem, target, INT32_MAX);
    seconds = p->k < LG_SLICES_SHORTEST_K ? worst + 20 * storing : lg_with_margin(target, seconds);
    if (!sgemm.refusal && worst > 2 * sgemm.seconds)
        seconds = lg_slower(seconds, worst / 2);
    return (lg_estimate){.seconds = seconds, .scratch = (int64_t)scratch_bytes(&s, s.piece)};
}

static void describe_operand(const lg_matrix *lines_by_depth, int64_t lines, lg_piece_size size, lg_sliced_operand *x) {
    x->data = lines_by_depth->data;
    x->line_stride = lines_by_depth->row_stride;
    x->depth_stride = lines_by_depth->column_stride;
    x->matrix_stride = lines_by_depth->batch_strides[0];
    x->lines = lines;
    x->matrices = (int)matrices_of(lines_by_depth, size);
    x->tiles = (int)tiles_along(lines);
}

static int split_cluster(int64_t k) {
    int cluster = 1;
    while (cluster < MAX_CLUSTER && (int64_t)cluster * STEPS_PER_SPLIT_BLOCK * LG_SLICES_STEP < k)
        cluster *= 2;
    return cluster;
}

int64_t lg_packed_slices_bytes(int64_t k, int64_t n) {
    carver c = {0};
    carve_operand(&c, n, 1, k, &(lg_sliced_operand){0});
    return k <= LONGEST_K && c.bytes <= (double)MOST_SCRATCH ? (int64_t)c.bytes : 0;
}

/* From a column that begins a tile. */
static void find_packed_slices(const linalg_packed *packed, int64_t column, lg_sliced_operand *x) {
    const int64_t k = packed->tensor.shape[0];
    carve_operand(&(carver){packed->derived, 0}, packed->tensor.shape[1], 1, k, x);
    x->slices += column * lg_round_up(k, LG_SLICES_STEP) * (int64_t)sizeof(float);
    x->line += column;
    x->only_term += column;
    x->traits += column / LG_SLICES_GROUP;
}

/* As for a batch-invariant call, which may come. */
linalg_status lg_split_packed(linalg_context *ctx, const linalg_packed *packed) {
    const int64_t k = packed->tensor.shape[0];
    lg_slices work = {.is_split = {true, false},
                      .split_cluster = split_cluster(k),
                      .schedule = {.steps = (int)lg_ceil_div(k, LG_SLICES_STEP)},
                      .problem = {.k = k, .batch_invariant = true}};
    find_packed_slices(packed, 0, &work.b);
    describe_operand(&(lg_matrix){packed->tensor.data, packed->tensor.strides[1], 1, {0}}, packed->tensor.shape[1],
                     (lg_piece_size){0}, &work.b);
    return LG_LAUNCH(lg_launch_slices_split, &work, ctx->stream);
}

static linalg_status multiply_piece(void *state, const lg_gemm *p) {
    slicing *s = state;
    const lg_piece_size size = lg_whole_piece(p);
    const lg_matrix b = lg_transposed(p->b);
    lg_slices work = {.problem = *p,
                      .is_split = {s->packed[LG_A],
                                   s->packed[LG_B] || (s->split_b == b.data && s->split_size.n == size.n &&
                                                       s->split_size.k == size.k && s->split_size.batch == size.batch)},
                      .split_cluster = split_cluster(p->k),
                      .tile_stream = lg_plan_stream(p, LG_REPAIR_TILE, LG_REPAIR_TILE, LG_REPAIR_DEPTH),
                      .quarter_stream = lg_plan_stream(p, LG_REPAIR_TILE / 2, LG_REPAIR_TILE / 2, 2 * LG_REPAIR_DEPTH),
                      .sums_alike = s->sums_alike,
                      .repair_blocks = REPAIR_BLOCKS_PER_MULTIPROCESSOR * s->target->gpu.multiprocessors};
    s->split_b = b.data;
    s->split_size = size;
    carve_all(s, s->piece, &work);
    describe_operand(&p->a, p->m, size, &work.a);
    describe_operand(&b, p->n, size, &work.b);
    plan_product(s, size, &work.schedule);
    for (int side = LG_A; side <= LG_B; side++)
        if (s->packed[side])
            find_packed_slices(p->packed, lg_packed_column(p, side), side == LG_A ? &work.a : &work.b);

    LG_TRY(LG_LAUNCH(lg_launch_slices_split, &work, s->ctx->stream));
    LG_TRY(LG_LAUNCH(lg_launch_slices_product, &work, s->ctx->stream));
    return LG_LAUNCH(lg_launch_slices_repair, &work, s->ctx->stream);
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    slicing s;
    const lg_gemm p = by_rows(problem);
    arrange(&p, &ctx->target, &s);
    s.ctx = ctx;
    LG_TRY(lg_scratch_take(ctx, (int64_t)scratch_bytes(&s, s.piece), &s.scratch));
    return lg_for_each_piece(&p, s.piece, multiply_piece, &s);
}

const lg_gemm_route lg_gpu_slices = {{&lg_gemm_family, .name = "slices",
                                      .summary = "our kernels for float on the half tensor cores, as accurate as SGEMM",
                                      .dtypes = LG_DTYPE(LINALG_F32), .needs = LG_HOPPER_KERNELS,
                                      .kind = LINALG_ROUTE_SPECIALIZED},
                                     .fuses = true,
                                     .invariant = lg_always,
                                     .estimate = estimate,
                                     .run = run};
