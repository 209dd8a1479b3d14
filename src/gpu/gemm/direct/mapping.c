#include "gpu/gemm/direct/mapping.h"

#include "gpu/runtime/rates.h"
#include "ops/gemm/pieces.h"
#include "ops/gemm/route.h"

enum {
    WARP = 32,
    WARP_BITS = 5,
    FEWEST_THREAD_BITS = 7,
    MOST_THREAD_BITS = 9,
    LINE = 128,
    SECTOR = 32,
    LONGEST_SUM = 512
};

typedef struct {
    int tile;
    bool tall; /* its bands are as high as a warp is wide */
    int near, far;
} arrangement;

static int as_variant(bool transposed, arrangement a) {
    return transposed | a.tile << 1 | a.tall << 3 | a.near << 4 | a.far << 7;
}

#define TILE_ROW(rows, columns, depth) {rows, columns, depth},
static const struct {
    int rows, columns, depth;
} tiles[] = {LG_DIRECT_TILES(TILE_ROW)};

static int band_height(const lg_gemm *p, arrangement a) {
    const int64_t row_tiles = lg_ceil_div(p->m, tiles[a.tile].rows);
    const int64_t most = a.tall ? 32 : 8;
    return (int)(row_tiles <= 3 * most / 2 ? row_tiles : most);
}

static int64_t bands_of(const lg_gemm *p, arrangement a) {
    return lg_ceil_div(p->m, (int64_t)tiles[a.tile].rows * band_height(p, a));
}

static int64_t tiles_in_matrix(const lg_gemm *p, arrangement a) {
    return bands_of(p, a) * band_height(p, a) * lg_ceil_div(p->n, tiles[a.tile].columns);
}

// NOLINTBEGIN(clang-analyzer-core.BitwiseShift): near is at most WARP_BITS, and a block has at least a warp
static int tile_bits(arrangement a) {
    const int sharing = a.near + a.far;
    return (int)lg_max(lg_max(FEWEST_THREAD_BITS - sharing, 0), lg_min(WARP_BITS - a.near, MOST_THREAD_BITS - sharing));
}

void lg_map_threads(const lg_gemm *product, lg_direct *work) {
    const int variant = product->variant;
    const arrangement how = {variant >> 1 & 3, variant >> 3 & 1, variant >> 4 & 7, variant >> 7};
    work->tile = how.tile;
    work->near = how.near;
    work->far = how.far;
    work->tile_bits = tile_bits(how);
    work->band_height = lg_divisor_of(band_height(product, how));
    work->column_tiles = lg_divisor_of(lg_ceil_div(product->n, tiles[how.tile].columns));
    work->bands = lg_divisor_of(bands_of(product, how));
    work->tiles = (unsigned)(tiles_in_matrix(product, how) * product->batch.shape[0]);
}

/* How many of a warp's lanes differ in their term, their row, their column and their matrix. */
typedef struct {
    double terms, rows, columns, matrices;
} spread;

static spread spread_of(const lg_gemm *p, arrangement a) {
    const int bits = (int)lg_min(tile_bits(a), WARP_BITS - a.near);
    const double lanes = 1 << bits;
    spread s = {(double)lg_min(WARP >> bits, lg_max(p->k, 1)), fmin(lanes, band_height(p, a))};
    s.columns = fmin(lanes / s.rows, (double)lg_ceil_div(p->n, tiles[a.tile].columns));
    const double bands = fmin(lanes / s.rows / s.columns, (double)bands_of(p, a));
    s.rows *= bands;
    s.matrices = fmin(lanes / s.rows / s.columns, (double)p->batch.shape[0]);
    return s;
}

/* The aligned blocks of this many bytes that one access by a warp touches. Neighbouring lanes' columns are `apart`. */
static double blocks_touched(const lg_matrix *x, int64_t size, const double counts[3], int apart, int block) {
    const int64_t strides[] = {x->row_stride, x->column_stride * apart, x->batch_strides[0]};
    double blocks = 1;
    double span = 0;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t bytes = lg_abs(strides[axis]) * size;
        blocks *= bytes >= block ? counts[axis] : 1;
        span += bytes >= block ? 0 : (counts[axis] - 1) * (double)bytes;
    }
    return blocks * (1 + span / block);
}

/* Of one warp. */
static void count_work(const lg_gemm *p, const lg_target *target, arrangement a, lg_work *w) {
    static const double resident_warps[] = {32, 24, 16}; /* as the registers allow */
    const double rows = tiles[a.tile].rows;
    const double columns = tiles[a.tile].columns;
    const int64_t size = lg_size_of(p->input);
    const int warp_bits = a.near + tile_bits(a) + a.far - WARP_BITS;
    const int sharing_warps = 1 << lg_min(a.far, warp_bits);
    const double terms = (double)lg_ceil_div(p->k, 1 << (a.near + a.far));
    const spread s = spread_of(p, a);
    const double live_rows = fmin(rows, (double)p->m);
    const double live_columns = fmin(columns, (double)p->n);
    const double of_a[] = {s.rows, s.terms, s.matrices};
    const double of_b[] = {s.terms, s.columns, s.matrices};
    const double of_d[] = {s.rows, s.columns, s.matrices};
    w->kind = a.tile;
    w->workers =
        lg_blocks_each(target, (double)lg_ceil_div(tiles_in_matrix(p, a) * p->batch.shape[0], 1 << tile_bits(a))) *
        (1 << warp_bits);
    w->waves = fmax(w->workers / resident_warps[a.tile], 1);
    w->steps = ceil(terms / tiles[a.tile].depth);
    w->cache_lines = terms * (rows * blocks_touched(&p->a, size, of_a, 1, LINE) +
                              columns * blocks_touched(&p->b, size, of_b, (int)columns, LINE));
    w->loads = terms * (live_rows * blocks_touched(&p->a, size, of_a, 1, SECTOR) +
                        live_columns * blocks_touched(&p->b, size, of_b, (int)columns, SECTOR));
    w->shuffles = rows * columns * ((double)lg_max(WARP_BITS - tile_bits(a), a.near) + (sharing_warps > 1));
    w->shared_sums = rows * columns * (sharing_warps - 1);
    w->stores = live_rows * live_columns / sharing_warps;
    w->scattered_stores = w->stores * blocks_touched(&p->d, lg_size_of(p->output), of_d, (int)columns, SECTOR);
    w->loads_of_c = p->beta != 0 ? w->stores : 0;
    w->epilogues = lg_is_plain_product(p) ? 0 : live_rows * live_columns;
}

// NOLINTEND(clang-analyzer-core.BitwiseShift)

/* More threads to a tile than finish in one round, or than fill the GPU, are no use. */
static int most_sharing_bits(const lg_gemm *p, const lg_target *target, arrangement a) {
    const int64_t tile_count = tiles_in_matrix(p, a) * p->batch.shape[0];
    const int64_t room = lg_max(4096 * (int64_t)target->gpu.multiprocessors / tile_count, WARP);
    const int64_t useful = lg_min(2 * p->k / tiles[a.tile].depth, room);
    int bits = 0;
    while (bits < MOST_THREAD_BITS && (int64_t)1 << bits < useful)
        bits++;
    return bits;
}

/* One long running sum would have more error than cuBLAS's. */
static bool is_possible(const lg_gemm *p, arrangement a) {
    const int64_t sums = (int64_t)tiles[a.tile].rows * tiles[a.tile].columns << (a.near + tile_bits(a) + a.far);
    return p->k >> (a.near + a.far) <= LONGEST_SUM &&
           (a.far == 0 || sums * lg_size_of(lg_compute_dtype(p->input)) <= LG_DEFAULT_SHARED_BYTES);
}

static void propose_sharing(const lg_gemm *p, bool transposed, arrangement a, lg_search *search, lg_work *work) {
    const bool k_major = lg_abs(p->a.column_stride) == 1 || lg_abs(p->b.row_stride) == 1 || p->m < 8;
    const int most = most_sharing_bits(p, search->target, a);
    double least = INFINITY;
    for (int bits = most; bits >= 0; bits--) {
        const double before = least;
        for (int near = (int)lg_min(bits, k_major ? WARP_BITS : 0); near >= 0; near = near > 1 ? near - 2 : near - 1) {
            a.near = near;
            a.far = bits - near;
            if (!is_possible(p, a))
                continue;
            count_work(p, search->target, a, work);
            least = fmin(least, lg_offer(search, (lg_estimate){.variant = as_variant(transposed, a)}, work));
        }
        if (least == before && isfinite(least) && bits < most - 2)
            return;
    }
}

void lg_propose_mappings(const lg_gemm *product, bool transposed, lg_search *search) {
    const lg_gemm *p = product;
    lg_work work = lg_work_of_operands(p, lg_piece_count(p, lg_matrices_at_a_time(p, INT64_MAX)));
    work.arithmetic_seconds = lg_gemm_flops(p) / work.calls / lg_scalar_rate(search->target, p->input);
    for (int tile = 0; tile < LG_COUNT(tiles); tile++)
        for (int tall = 0; tall <= (p->m > 12 * (int64_t)tiles[tile].rows); tall++)
            if (tiles[tile].rows <= 2 * p->m && tiles[tile].columns <= 2 * p->n)
                propose_sharing(p, transposed, (arrangement){tile, tall}, search, &work);
}
