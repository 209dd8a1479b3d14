/* Float products from FP16 slices: plans the scratch memory, the pieces and the three kernels of kernels.h. */
#include "ops/gemm/route.h"
#include "gpu/gemm/pack/pack.h"
#include "gpu/gemm/slices/kernels.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
#include "gpu/runtime/versions.h"
#include "ops/gemm/normalize.h"
#include "ops/gemm/packed.h"
#include "ops/gemm/pieces.h"
#include "plan/planner.h"
#include "runtime/context.h"

enum {
    PART_BYTES = sizeof(float) * LG_SLICES_TILE * LG_SLICES_TILE + (size_t)256 * LG_CHUNK, /* with each thread's note */
    PARTS_PER_MULTIPROCESSOR = 3,
    REPAIR_BLOCKS_PER_MULTIPROCESSOR = 3,
    /* Pieces along k cost a pass over D; pieces along m or n cost slicing an operand again. Here the two balance. */
    SHORTEST_PIECE_OF_K = 8192,
    LONGEST_K = 1 << 24,
    STEPS_PER_SPLIT_BLOCK = 4,
    MAX_CLUSTER = 8
};

/* Keeps the indices of rows, columns and tiles within 32 bits. */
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

/* The times here only decide how far to split k. */
static void plan_product(const slicing *s, lg_piece_size size, lg_schedule *schedule) {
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
                                       1.24 * step_flops * gpu->multiprocessors / lg_tensor_rate(s->target, LINALG_F16),
                                   .tile_seconds = 2.5e-6,
                                   .part_seconds = 1.2e-6,
                                   .split_seconds = 7e-6,
                                   .most_parts = s->most_parts};
    request.cluster = gpu->multiprocessors % 2 == 0 && (request.row_tiles % 2 == 0 || request.row_tiles > 64) ? 2 : 1;
    lg_plan_schedule(&request, schedule);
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
    const int64_t shortest =
        lg_max(lg_min(SHORTEST_PIECE_OF_K, cap / SHORTEST_PIECE_OF_K), 2 * (int64_t)LG_SLICES_SHORTEST_K);
    const int64_t splits =
        lg_max(excess < (double)p->k ? lg_min((int64_t)excess + 1, p->k / shortest) : p->k / shortest,
               lg_ceil_div(p->k, LONGEST_K));
    const bool whole_k = p->batch_invariant || p->output != LINALG_F32 || s->packed[LG_A] || s->packed[LG_B];
    if (whole_k && p->k > LONGEST_K)
        return false;
    s->piece.k = whole_k ? p->k : lg_ceil_div(p->k, splits);
    if (!lg_fit_pieces(&s->piece, 2 * (int64_t)LG_SLICES_TILE, cap, scratch_bytes, s))
        return false;
    /* Outputs (i, j) and (j, i) of a square may fall into pieces of different sizes. */
    s->sums_alike = p->batch_invariant || (p->m == p->n && lg_min(s->piece.m, s->piece.n) < p->m);
    if (s->sums_alike)
        s->most_parts = 0;
    if (lg_piece_count(p, s->piece) == 1) { /* keep no more room for partial sums than the only piece uses */
        lg_schedule schedule;
        plan_product(s, s->piece, &schedule);
        s->most_parts = (int64_t)schedule.split_tiles * schedule.splits * schedule.cluster;
    }
    return true;
}

static int split_cluster(int64_t k) {
    int cluster = 1;
    while (cluster < MAX_CLUSTER && (int64_t)cluster * STEPS_PER_SPLIT_BLOCK * LG_SLICES_STEP < k)
        cluster *= 2;
    return cluster;
}

static double bytes_to_split(const slicing *s) {
    const lg_piece_size size = s->piece;
    const int64_t tiles = !s->packed[LG_A] * tiles_along(size.m) * matrices_of(&s->problem->a, size) +
                          !s->packed[LG_B] * tiles_along(size.n) * matrices_of(&s->problem->b, size);
    return (double)(tiles * LG_SLICES_TILE * size.k) * sizeof(float);
}

/* When every output has to be repaired. That kernel reaches 62% of the peak. */
static double repair_seconds(const slicing *s) {
    const int side = LG_REPAIR_TILE / 2;
    const int64_t quarters = lg_ceil_div(s->piece.m, side) * lg_ceil_div(s->piece.n, side) * s->piece.batch;
    const int multiprocessors = s->target->gpu.multiprocessors;
    const double flops = 2.0 * side * side * (double)s->piece.k *
                         (double)lg_max(lg_round_up(quarters, multiprocessors), 2 * (int64_t)multiprocessors);
    return flops / (0.62 * lg_tensor_rate(s->target, LINALG_F64));
}

static lg_gemm by_rows(const lg_gemm *problem) {
    lg_gemm p = *problem;
    lg_gemm_transpose(&p);
    return p;
}

static const char *propose(const lg_gemm *problem, lg_search *search) {
    const lg_gemm transposed = by_rows(problem);
    const lg_gemm *p = &transposed;
    slicing s;
    lg_schedule schedule;
    if (p->precision == LINALG_PRECISION_STRICT)
        return "strict precision was asked for";
    if (p->k == 0)
        return LG_NO_PRODUCT;
    if (!arrange(p, search->target, &s))
        return "the smallest panels exceed the scratch cap";
    lg_work w = lg_work_of_operands(p, lg_piece_count(p, s.piece));
    plan_product(&s, s.piece, &schedule);
    lg_count_scheduled_work(&schedule, &w);
    w.kind = p->k < LG_SLICES_SHORTEST_K;
    w.pass_bytes = bytes_to_split(&s);
    w.waves = 1;
    w.loads = (double)s.piece.k / split_cluster(s.piece.k); /* by one block of the split */
    w.epilogues = p->beta != 0 || lg_has_epilogue(p) ? w.stores : 0;
    w.scattered_stores = lg_line_alignment(&p->batch, &p->d, p->output) < LG_CHUNK ? w.stores : 0;
    w.inner_seconds = w.kind ? repair_seconds(&s) : 0;

    /* No input may take twice as long as SGEMM would. */
    const double seconds = lg_seconds_for(search, &w);
    const double worst = w.kind ? seconds : seconds + w.calls * repair_seconds(&s);
    const lg_plan sgemm = lg_plan_among(&problem->head, search->target, lg_is_vendor_route);
    const bool is_risky = sgemm.route && worst > 2 * sgemm.estimate.seconds;
    lg_offer(search,
             (lg_estimate){.scratch = (int64_t)scratch_bytes(&s, s.piece),
                           .seconds = is_risky ? fmax(seconds, worst / 2) : seconds},
             &w);
    return NULL;
}

static const lg_cost_model model = {"slices", {"emulated", "all-repaired"}};

static void describe_operand(const lg_matrix *lines_by_depth, int64_t lines, lg_piece_size size, lg_sliced_operand *x) {
    x->data = lines_by_depth->data;
    x->line_stride = lines_by_depth->row_stride;
    x->depth_stride = lines_by_depth->column_stride;
    x->matrix_stride = lines_by_depth->batch_strides[0];
    x->lines = lines;
    x->matrices = (int)matrices_of(lines_by_depth, size);
    x->tiles = (int)tiles_along(lines);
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
                      .tile_loop = lg_plan_main_loop(p, LG_REPAIR_TILE, LG_REPAIR_TILE, LG_REPAIR_DEPTH),
                      .quarter_loop = lg_plan_main_loop(p, LG_REPAIR_TILE / 2, LG_REPAIR_TILE / 2, 2 * LG_REPAIR_DEPTH),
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
                                      .summary = "our kernels for float on the FP16 tensor cores, as accurate as SGEMM",
                                      .model = &model, .dtypes = LG_DTYPE(LINALG_F32), .needs = LG_HOPPER_KERNELS,
                                      .kind = LINALG_ROUTE_SPECIALIZED},
                                     .fuses = true,
                                     .invariant = lg_always,
                                     .propose = propose,
                                     .run = run};
