#include "gpu/gemm/direct/mapping.h"

#include "gpu/runtime/cost.h"

enum {
    WARP = 32,
    WARP_BITS = 5,
    FEWEST_THREAD_BITS = 7,
    MOST_THREAD_BITS = 9,
    LINE = 128,
    SECTOR = 32,
    LONGEST_SUM = 512
};

typedef lg_direct_arrangement arrangement;

#define TILE_ROW(rows, columns, depth) {rows, columns, depth},
static const struct {
    int rows, columns, depth;
} tiles[] = {LG_DIRECT_TILES(TILE_ROW)};

static int patch_height(const lg_gemm *p, arrangement a) {
    const int64_t row_tiles = lg_ceil_div(p->m, tiles[a.tile].rows);
    const int64_t most = a.tall ? 32 : 8;
    return (int)(row_tiles <= 3 * most / 2 ? row_tiles : most);
}

static int64_t patches_of(const lg_gemm *p, arrangement a) {
    return lg_ceil_div(p->m, (int64_t)tiles[a.tile].rows * patch_height(p, a));
}

static int64_t tiles_in_matrix(const lg_gemm *p, arrangement a) {
    return patches_of(p, a) * patch_height(p, a) * lg_ceil_div(p->n, tiles[a.tile].columns);
}

static int tile_bits(arrangement a) {
    const int sharing = a.near + a.far;
    return (int)lg_max(lg_max(FEWEST_THREAD_BITS - sharing, 0), lg_min(WARP_BITS - a.near, MOST_THREAD_BITS - sharing));
}

void lg_lay_out_direct(const lg_gemm *product, lg_direct_arrangement how, lg_direct *work) {
    work->tile = how.tile;
    work->near = how.near;
    work->far = how.far;
    work->tile_bits = tile_bits(how);
    work->patch_height = lg_divisor_of(patch_height(product, how));
    work->column_tiles = lg_divisor_of(lg_ceil_div(product->n, tiles[how.tile].columns));
    work->patches = lg_divisor_of(patches_of(product, how));
    work->tiles = (unsigned)(tiles_in_matrix(product, how) * product->batch.shape[0]);
}

/* How many of a warp's lanes differ in their term, their row, their column and their matrix. */
typedef struct {
    double terms, rows, columns, matrices;
} spread;

static spread spread_of(const lg_gemm *p, arrangement a) {
    const int bits = (int)lg_min(tile_bits(a), WARP_BITS - a.near);
    const double lanes = 1 << bits;
    spread s = {(double)lg_min(WARP >> bits, lg_max(p->k, 1)), lg_sooner(lanes, patch_height(p, a))};
    s.columns = lg_sooner(lanes / s.rows, (double)lg_ceil_div(p->n, tiles[a.tile].columns));
    const double patches = lg_sooner(lanes / s.rows / s.columns, (double)patches_of(p, a));
    s.rows *= patches;
    s.matrices = lg_sooner(lanes / s.rows / s.columns, (double)p->batch.shape[0]);
    return s;
}

typedef struct {
    double lines, sectors;
} footprint;

/* Of one access by a warp. Neighbouring lanes' columns are `apart`. */
static footprint footprint_of(const lg_matrix *x, int64_t size, const double counts[3], int apart) {
    const int64_t strides[] = {x->row_stride, x->column_stride * apart, x->batch_strides[0]};
    double found[2];
    for (int i = 0, block = LINE; i < 2; i++, block = SECTOR) {
        double blocks = 1;
        double span = 0;
        for (int axis = 0; axis < 3; axis++) {
            const int64_t bytes = lg_abs(strides[axis]) * size;
            blocks *= bytes >= block ? counts[axis] : 1;
            span += bytes >= block ? 0 : (counts[axis] - 1) * (double)bytes;
        }
        found[i] = blocks * (1 + 0.61 * span / block);
    }
    return (footprint){found[0], found[1]};
}

/* A warp waits for each round of loads, unless the schedulers, the caches or memory are the limit. Fitted to 640
 * problems on an H100, with a spread of 14%. */
static double seconds_of(const lg_gemm *p, const lg_target *target, arrangement a, double memory) {
    static const double start_cycles[] = {500, 970, 1700};
    static const double round_cycles[] = {1600, 1400, 980};
    static const double resident_warps[] = {24, 20, 16};
    const double rows = tiles[a.tile].rows;
    const double columns = tiles[a.tile].columns;
    const int64_t size = lg_size_of(p->input);
    const int thread_bits = a.near + tile_bits(a) + a.far;
    const double blocks = (double)lg_ceil_div(tiles_in_matrix(p, a) * p->batch.shape[0], 1 << tile_bits(a));
    const double warps = ceil(blocks / target->gpu.multiprocessors) * (1 << (thread_bits - WARP_BITS));
    const int sharing_warps = 1 << lg_min(a.far, thread_bits - WARP_BITS);
    const int shuffles = (int)lg_max(WARP_BITS - tile_bits(a), a.near);
    const double rounds = (double)lg_ceil_div(p->k, (int64_t)tiles[a.tile].depth << (a.near + a.far));
    const double share = p->op == LINALG_GEMM ? 1 : 0.78;
    const double terms = share * (double)lg_ceil_div(p->k, 1 << (a.near + a.far));

    const spread s = spread_of(p, a);
    const footprint left = footprint_of(&p->a, size, (double[]){s.rows, s.terms, s.matrices}, 1);
    const footprint right = footprint_of(&p->b, size, (double[]){s.terms, s.columns, s.matrices}, (int)columns);
    const footprint out =
        footprint_of(&p->d, lg_size_of(p->output), (double[]){s.rows, s.columns, s.matrices}, (int)columns);
    const double live_rows = lg_sooner(rows, (double)p->m);
    const double live_columns = lg_sooner(columns, (double)p->n);
    const double stores =
        live_rows * live_columns / sharing_warps * (p->op == LINALG_SYRK ? 0.73 : 1) * (p->beta != 0 ? 1.2 : 1);
    const double adding = rows * columns * (shuffles + (sharing_warps > 1));
    const double finishing = lg_is_plain_product(p) ? 0 : 150 * stores;
    const double per_load = (size == 1 ? 1.47 : size == 8 ? 2.4 : 1.9) * (p->op == LINALG_GEMM ? 1 : 1.13);

    const double issuing = 26 + 0.64 * adding + 1.8 * stores + finishing / 4 +
                           share * rounds * tiles[a.tile].depth * per_load * (rows + columns + 0.54 * rows * columns);
    const double caching = terms * (0.34 * (rows * left.lines + columns * right.lines) +
                                    0.047 * (live_rows * left.sectors + live_columns * right.sectors)) +
                           stores * (1.13 * out.lines + 1.31 * out.sectors);
    const double waiting = (330 + rounds * round_cycles[a.tile] + (p->beta != 0 ? 1100 : 0) + 9 * adding +
                            6.3 * rows * columns * (sharing_warps - 1) + 4 * finishing) *
                           (1 + 0.48 * lg_slower(warps / resident_warps[a.tile] - 1, 0));
    const double busy = warps * sqrt(issuing * issuing + caching * caching) / target->gpu.clock;
    const double idle = waiting / target->gpu.clock + 0.76 * busy;
    return LG_LAUNCH_SECONDS + start_cycles[a.tile] / target->gpu.clock +
           0.76 * sqrt(idle * idle + busy * busy + 1.46 * memory * memory);
}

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

typedef struct {
    const lg_target *target;
    double memory_seconds, seconds;
    arrangement *best;
} search;

static void consider_sharing(search *s, const lg_gemm *p, arrangement a) {
    const bool along_k = lg_abs(p->a.column_stride) == 1 || lg_abs(p->b.row_stride) == 1 || p->m < 8;
    const int most = most_sharing_bits(p, s->target, a);
    double least = INFINITY;
    for (int bits = most; bits >= 0; bits--) {
        const double before = least;
        for (int near = (int)lg_min(bits, along_k ? WARP_BITS : 0); near >= 0; near = near > 1 ? near - 2 : near - 1) {
            a.near = near;
            a.far = bits - near;
            const double seconds = is_possible(p, a) ? seconds_of(p, s->target, a, s->memory_seconds) : INFINITY;
            least = lg_sooner(least, seconds);
            if (seconds < s->seconds) {
                s->seconds = seconds;
                *s->best = a;
            }
        }
        if (least == before && isfinite(least) && bits < most - 2)
            return;
    }
}

double lg_arrange_direct(const lg_gemm *product, const lg_target *target, double memory_seconds,
                         lg_direct_arrangement *best) {
    const lg_gemm *p = product;
    search s = {target, memory_seconds, INFINITY, best};
    for (int tile = 0; tile < LG_COUNT(tiles); tile++)
        for (int tall = 0; tall <= (p->m > 12 * (int64_t)tiles[tile].rows); tall++)
            if (tiles[tile].rows <= 2 * p->m && tiles[tile].columns <= 2 * p->n)
                consider_sharing(&s, p, (arrangement){tile, tall});
    return s.seconds;
}
