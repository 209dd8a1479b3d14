/* Chooses the tiles of kernel.cu, for large batches of tiny matrices and for long thin products. */
#include "ops/gemm/route.h"
#include "gpu/gemm/tiny/kernel.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
#include "ops/gemm/pieces.h"
#include "runtime/context.h"

#include <limits.h>

enum {
    MAX_DEPTH = 64,
    MAX_SIDE = 64,
    STAGED_BYTES = 24576,
    BLOCKS_PER_MULTIPROCESSOR = 4 /* at least, so that small problems still spread over the GPU */
};

typedef struct {
    int rows, columns;
    bool tensor_cores, fuses;
} tile;

#define TILE_ROW(rows, columns, tensor_cores, fuses) {rows, columns, tensor_cores, fuses},
static const tile tiles[] = {LG_TINY_TILES(TILE_ROW)};

typedef struct {
    int64_t rows, columns, matrices;
} arrangement;

static int64_t staged_bytes(const lg_gemm *p, int64_t rows, int64_t columns) {
    return (rows + columns) * p->k * lg_size_of(p->input) +
           rows * columns * lg_size_of(p->output) * (p->beta != 0 ? 2 : 1);
}

/* As many as fill a block's tile, but few enough to leave work for every multiprocessor. */
static int64_t share_of(int64_t total, int64_t bytes_each, int64_t others, const lg_target *target) {
    const int64_t blocks = lg_ceil_div((int64_t)BLOCKS_PER_MULTIPROCESSOR * target->gpu.multiprocessors, others);
    return lg_max(lg_min(STAGED_BYTES / bytes_each, lg_ceil_div(total, blocks)), 1);
}

static void choose_block_share(const lg_gemm *p, const lg_target *target, arrangement *a) {
    const int64_t matrices = lg_batch_count(&p->batch);
    a->rows = lg_min(p->m, MAX_SIDE);
    a->columns = lg_min(p->n, MAX_SIDE);
    a->matrices = 1;
    while (staged_bytes(p, a->rows, a->columns) > LG_DEFAULT_SHARED_BYTES * 3 / 4)
        *(a->rows > a->columns ? &a->rows : &a->columns) = lg_max(a->rows, a->columns) > 32 ? 32 : 16;

    if (a->rows == p->m && a->columns == p->n) {
        a->matrices = share_of(p->batch.shape[0], staged_bytes(p, p->m, p->n), matrices / p->batch.shape[0], target);
        /* Eight matrices of any shape end on a chunk. */
        a->matrices -= a->matrices > 8 ? a->matrices % 8 : a->matrices > 4 ? a->matrices % 4 : 0;
    } else if (a->rows == p->m) {
        const int64_t each = staged_bytes(p, p->m, 1) - staged_bytes(p, p->m, 0);
        a->columns = lg_min(p->n, lg_max(a->columns, share_of(p->n, each, matrices, target) / 32 * 32));
    } else if (a->columns == p->n) {
        const int64_t each = staged_bytes(p, 1, p->n) - staged_bytes(p, 0, p->n);
        a->rows = lg_min(p->m, lg_max(a->rows, share_of(p->m, each, matrices, target) / 32 * 32));
    }
}

static double block_count(const lg_gemm *p, const arrangement *a) {
    return lg_piece_count(p, (lg_piece_size){a->rows, a->columns, p->k, a->matrices});
}

/* Of one block. */
static void count_work(const lg_gemm *p, const arrangement *a, tile t, lg_work *w) {
    const double tiles_in_matrix = (double)(lg_ceil_div(a->rows, t.rows) * lg_ceil_div(a->columns, t.columns));
    const double turns = ceil(tiles_in_matrix * (double)a->matrices / (t.tensor_cores ? 4 : 128));
    const int64_t depth = !t.tensor_cores ? 1 : lg_is_16_bit_float(p->input) ? 16 : 8;
    const bool is_ragged = t.tensor_cores && p->k % depth != 0;
    w->stores = turns;
    w->steps = turns * (double)lg_ceil_div(p->k, depth);
    /* With a matrix to each thread, sizes that are powers of two put the threads on the same banks. */
    w->shuffles = is_ragged ? turns : !t.tensor_cores && tiles_in_matrix == 1 && p->m * p->k % 8 == 0 ? w->steps : 0;
    w->loads_of_c = p->beta != 0 ? turns : 0;
}

static const char *propose(const lg_gemm *p, lg_search *search) {
    if (p->k > MAX_DEPTH)
        return "k is over 64";
    arrangement a;
    choose_block_share(p, search->target, &a);
    const double blocks = block_count(p, &a);
    if (blocks > INT_MAX / 4)
        return "it would need more blocks than a grid has";
    const bool fuses = lg_has_epilogue(p) || p->output != p->input;
    const bool splits_rows = a.rows < p->m;
    const bool has_ragged_ends =
        lg_line_alignment(&p->batch, &p->d, p->output) < LG_CHUNK && (splits_rows || p->d.column_stride != p->m);
    lg_work work = lg_work_of_operands(p, 1);
    work.arithmetic_seconds = lg_gemm_flops(p) / lg_scalar_rate(search->target, p->input);
    work.workers = lg_blocks_each(search->target, blocks);
    work.waves = fmax(work.workers / 8, 1);
    *(splits_rows || a.columns < p->n ? &work.misaligned_loads : &work.loads) =
        (double)(a.matrices * staged_bytes(p, a.rows, a.columns)) / LG_CHUNK;
    work.scattered_stores = has_ragged_ends ? (double)(a.columns * a.matrices) : 0;
    for (work.kind = 0; work.kind < LG_COUNT(tiles); work.kind++) {
        const tile t = tiles[work.kind];
        count_work(p, &a, t, &work);
        if (t.fuses == fuses && (!t.tensor_cores || lg_has_warp_products(&search->target->gpu, p->input)))
            lg_offer(search, (lg_estimate){.variant = work.kind}, &work);
    }
    return NULL;
}

static const lg_cost_model model = {"tiny", {"2x2", "3x3", "4x1", "4x4", "mma", "fused"}};

static void plan_shared_tiles(const arrangement *a, lg_tiny *work) {
    const lg_gemm *p = &work->problem;
    const int rows = work->rows = (int)a->rows;
    const int columns = work->columns = (int)a->columns;
    const int matrices = work->matrices = (int)a->matrices;
    const unsigned tiled_rows = rows < p->m ? LG_ROWS : 0;
    const unsigned tiled_columns = columns < p->n ? LG_COLUMNS : 0;
    work->shared_bytes = 0;
    work->a = lg_plan_shared_tile(
        &(lg_shared_tile_request){
            &p->batch, &p->a, p->input, {rows, (int)p->k, matrices}, tiled_rows | LG_MATRICES, p->m, p->k},
        &work->shared_bytes);
    work->b = lg_plan_shared_tile(
        &(lg_shared_tile_request){
            &p->batch, &p->b, p->input, {(int)p->k, columns, matrices}, tiled_columns | LG_MATRICES, p->k, p->n},
        &work->shared_bytes);
    lg_shared_tile_request output = {
        &p->batch, &p->d, p->output, {rows, columns, matrices}, tiled_rows | tiled_columns | LG_MATRICES, p->m, p->n};
    work->d = lg_plan_shared_tile(&output, &work->shared_bytes);
    output.matrix = &p->c;
    work->c = lg_gemm_in_place(p) ? work->d : lg_plan_shared_tile(&output, &work->shared_bytes);
}

static linalg_status run(linalg_context *ctx, const lg_gemm *p) {
    arrangement a;
    choose_block_share(p, &ctx->target, &a);
    lg_tiny work = {.problem = *p, .tile = p->variant};
    /* Padding can take a tile of awkward strides over the limit. */
    for (plan_shared_tiles(&a, &work); work.shared_bytes > LG_DEFAULT_SHARED_BYTES; plan_shared_tiles(&a, &work)) {
        int64_t *largest = a.matrices > 1 ? &a.matrices : a.rows > a.columns ? &a.rows : &a.columns;
        *largest = lg_ceil_div(*largest, 2);
    }
    work.row_tiles = lg_divisor_of(lg_ceil_div(a.rows, tiles[p->variant].rows));
    work.column_tiles = lg_divisor_of(lg_ceil_div(a.columns, tiles[p->variant].columns));
    work.row_blocks = lg_divisor_of(lg_ceil_div(p->m, a.rows));
    work.column_blocks = lg_divisor_of(lg_ceil_div(p->n, a.columns));
    work.outer_matrices = lg_divisor_of(lg_batch_count(&p->batch) / p->batch.shape[0]);
    work.blocks = (unsigned)block_count(p, &a);
    return LG_LAUNCH(lg_launch_tiny, &work, ctx->stream);
}

const lg_gemm_route lg_gpu_tiny = {{&lg_gemm_family, .name = "tiny",
                                    .summary = "our kernel for batches of tiny products, and thin ones with a short k",
                                    .model = &model, .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
                                   .fuses = true,
                                   .keeps_symmetry = true,
                                   .propose = propose,
                                   .run = run};
