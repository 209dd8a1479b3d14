/* Arranges kernels/direct.h for a product, a syrk or a trmm. The variant holds the arrangement. */
#include "gpu/kernels/direct.h"
#include "core/error.h"
#include "core/normalize.h"
#include "gpu/cost.h"
#include "gpu/device.h"

enum {
    WARP = 32,
    WARP_BITS = 5,
    FEWEST_THREAD_BITS = 7,
    MOST_THREAD_BITS = 9,
    LINE = 128,
    SECTOR = 32,
    LONGEST_SUM = 512,
    LARGEST = 1 << 30
};

#define TILE_ROW(rows, columns, depth) {rows, columns, depth},
static const struct {
    int rows, columns, depth;
} tiles[] = {LG_DIRECT_TILES(TILE_ROW)};

typedef struct {
    int tile;
    bool transposed, tall; /* a tall patch is as high as a warp is wide */
    int near, far;
} arrangement;

static int as_variant(arrangement a) {
    return a.tile | a.transposed << 2 | a.near << 3 | a.far << 6 | a.tall << 10;
}

static arrangement in_variant(int variant) {
    return (arrangement){variant & 3, variant >> 2 & 1, variant >> 10 & 1, variant >> 3 & 7, variant >> 6 & 15};
}

/* A syrk or a trmm as a product, with the structure still in its `op`. */
static lg_problem as_product(const lg_problem *problem, bool transposed) {
    lg_problem p = *problem;
    if (p.op == LINALG_SYRK) {
        p.b = lg_transposed(p.a);
    } else if (p.op == LINALG_TRMM) {
        p.n = problem->k;
        p.k = problem->n;
    } else if (transposed) {
        lg_gemm_transpose(&p);
    }
    p.c = p.op == LINALG_GEMM ? p.c : p.d;
    return p;
}

static bool is_plain(const lg_problem *p) {
    return p->op != LINALG_GEMM || (!lg_has_epilogue(p) && (p->output == p->input || lg_is_byte(p->input)));
}

static int patch_height(const lg_problem *p, arrangement a) {
    const int64_t row_tiles = lg_ceil_div(p->m, tiles[a.tile].rows);
    const int64_t most = a.tall ? 32 : 8;
    return (int)(row_tiles <= 3 * most / 2 ? row_tiles : most);
}

static int64_t patches_of(const lg_problem *p, arrangement a) {
    return lg_ceil_div(p->m, (int64_t)tiles[a.tile].rows * patch_height(p, a));
}

static int64_t tiles_in_matrix(const lg_problem *p, arrangement a) {
    return patches_of(p, a) * patch_height(p, a) * lg_ceil_div(p->n, tiles[a.tile].columns);
}

static int tile_bits(arrangement a) {
    const int sharing = a.near + a.far;
    return (int)lg_max(lg_max(FEWEST_THREAD_BITS - sharing, 0), lg_min(WARP_BITS - a.near, MOST_THREAD_BITS - sharing));
}

/* How many of a warp's lanes differ in their term, their row, their column and their matrix. */
typedef struct {
    double terms, rows, columns, matrices;
} spread;

static spread spread_of(const lg_problem *p, arrangement a) {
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
        found[i] = blocks * (1 + /*K*/ 0.61 * span / block);
    }
    return (footprint){found[0], found[1]};
}

/* The time that the first wave takes, with the multiprocessors' schedulers, their caches or memory as other limits. */
static double seconds_of(const lg_problem *p, const lg_target *target, arrangement a, double memory) {
    static const double start_cycles[] = {/*K*/ 500, /*K*/ 970, /*K*/ 1700};
    static const double round_cycles[] = {/*K*/ 1600, /*K*/ 1400, /*K*/ 980};
    static const double resident_warps[] = {/*K*/ 24, /*K*/ 20, /*K*/ 16};
    const double rows = tiles[a.tile].rows;
    const double columns = tiles[a.tile].columns;
    const int64_t size = lg_size_of(p->input);
    const int thread_bits = a.near + tile_bits(a) + a.far;
    const double blocks = (double)lg_ceil_div(tiles_in_matrix(p, a) * p->batch.shape[0], 1 << tile_bits(a));
    const double warps = ceil(blocks / target->gpu.multiprocessors) * (1 << (thread_bits - WARP_BITS));
    const int sharing_warps = 1 << lg_min(a.far, thread_bits - WARP_BITS);
    const int shuffles = (int)lg_max(WARP_BITS - tile_bits(a), a.near);
    const double rounds = (double)lg_ceil_div(p->k, (int64_t)tiles[a.tile].depth << (a.near + a.far));
    const double share = p->op == LINALG_GEMM ? 1 : /*K*/ 0.78;
    const double terms = share * (double)lg_ceil_div(p->k, 1 << (a.near + a.far));

    const spread s = spread_of(p, a);
    const footprint left = footprint_of(&p->a, size, (double[]){s.rows, s.terms, s.matrices}, 1);
    const footprint right = footprint_of(&p->b, size, (double[]){s.terms, s.columns, s.matrices}, (int)columns);
    const footprint out =
        footprint_of(&p->d, lg_size_of(p->output), (double[]){s.rows, s.columns, s.matrices}, (int)columns);
    const double live_rows = lg_sooner(rows, (double)p->m);
    const double live_columns = lg_sooner(columns, (double)p->n);
    const double stores = live_rows * live_columns / sharing_warps * (p->op == LINALG_SYRK ? /*K*/ 0.73 : 1) *
                          (p->beta != 0 ? /*K*/ 1.2 : 1);
    const double adding = rows * columns * (shuffles + (sharing_warps > 1) * /*K*/ 1);
    const double finishing = p->op == LINALG_GEMM && !is_plain(p) ? 150 * stores : 0;
    const double per_load = (size == 1   ? /*K*/ 1.47
                             : size == 8 ? /*K*/ 2.4
                                         : /*K*/ 1.9) *
                            (p->op == LINALG_GEMM ? 1 : /*K*/ 1.13);

    const double issuing =
        /*K*/ 26 + /*K*/ 0.64 * adding + /*K*/ 1.8 * stores + finishing / 4 +
        share * rounds * tiles[a.tile].depth * per_load * (rows + columns + /*K*/ 0.54 * rows * columns);
    const double caching = terms * (/*K*/ 0.34 * (rows * left.lines + columns * right.lines) +
                                    /*K*/ 0.047 * (live_rows * left.sectors + live_columns * right.sectors)) +
                           stores * (/*K*/ 1.13 * out.lines + /*K*/ 1.31 * out.sectors);
    const double waiting =
        (/*K*/ 330 + rounds * round_cycles[a.tile] + (p->beta != 0 ? /*K*/ 1100 : 0) + /*K*/ 9 * adding +
         /*K*/ 6.3 * rows * columns * (sharing_warps - 1) + 4 * finishing) *
        (1 + /*K*/ 0.48 * lg_slower(warps / resident_warps[a.tile] - 1, 0));
    const double busy = warps * sqrt(issuing * issuing + caching * caching) / target->gpu.clock;
    const double idle = waiting / target->gpu.clock + /*K*/ 0.76 * busy;
    return /*K*/ 0.85 * LG_LAUNCH_SECONDS + start_cycles[a.tile] / target->gpu.clock +
           sqrt(idle * idle + busy * busy + /*K*/ 0.94 * memory * memory);
}

double lg_direct_seconds(const lg_problem *problem, const lg_target *target, int variant);
double lg_direct_seconds(const lg_problem *problem, const lg_target *target, int variant) {
    const lg_problem p = as_product(problem, in_variant(variant).transposed);
    return seconds_of(&p, target, in_variant(variant), lg_memory_seconds(target, lg_bytes(problem)));
}

static bool has_short_offsets(const lg_matrix *x, int64_t rows, int64_t columns) {
    return fabs((double)x->row_stride * (double)rows) + fabs((double)x->column_stride * (double)columns) < LARGEST;
}

static const char *refusal_of(const lg_problem *p) {
    enum { OVERSHOOT = 8 * LG_DIRECT_MOST_THREADS }; /* offsets are computed for terms past the end, too */
    if (p->op == LINALG_TRMM && p->b.data == p->d.data)
        return "its output must not take b's place";
    const bool fits = has_short_offsets(&p->a, p->m, p->k + OVERSHOOT) &&
                      has_short_offsets(&p->b, p->k + OVERSHOOT, p->n) && has_short_offsets(&p->c, p->m, p->n) &&
                      has_short_offsets(&p->d, p->m, p->n) && p->k < LARGEST &&
                      2 * (double)p->m * (double)p->n * (double)p->batch.shape[0] < LARGEST;
    return fits ? NULL : "it is too large for 32-bit indices";
}

/* Nearly the fewest threads to a tile that finish in one round, or that fill the GPU. */
static int most_sharing_bits(const lg_problem *p, const lg_target *target, arrangement a) {
    const int64_t tile_count = tiles_in_matrix(p, a) * p->batch.shape[0];
    const int64_t room = lg_max(4096 * (int64_t)target->gpu.multiprocessors / tile_count, WARP);
    const int64_t useful = lg_min(2 * p->k / tiles[a.tile].depth, room);
    int bits = 0;
    while (bits < MOST_THREAD_BITS && (int64_t)1 << bits < useful)
        bits++;
    return bits;
}

/* One long running sum would have more error than cuBLAS's. */
static bool is_possible(const lg_problem *p, arrangement a) {
    const int64_t sums = (int64_t)tiles[a.tile].rows * tiles[a.tile].columns << (a.near + tile_bits(a) + a.far);
    return p->k >> (a.near + a.far) <= LONGEST_SUM &&
           (a.far == 0 || sums * lg_size_of(lg_compute_dtype(p->input)) <= LG_DEFAULT_SHARED_BYTES);
}

typedef struct {
    const lg_target *target;
    double memory_seconds;
    lg_estimate best;
} search;

static void consider_sharing(search *s, const lg_problem *p, arrangement a) {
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
            if (seconds < s->best.seconds)
                s->best = (lg_estimate){.seconds = seconds, .variant = as_variant(a)};
        }
        if (least == before && isfinite(least) && bits < most - 2)
            return;
    }
}

static lg_estimate estimate(const lg_problem *problem, const lg_target *target) {
    search s = {target, lg_memory_seconds(target, lg_bytes(problem)), {"k is too long for one block", INFINITY}};
    for (int transposed = 0; transposed <= (problem->op == LINALG_GEMM); transposed++) {
        const lg_problem p = as_product(problem, transposed);
        if (refusal_of(&p))
            return lg_refuse(refusal_of(&p));
        for (int tile = 0; tile < LG_COUNT(tiles); tile++)
            for (int tall = 0; tall <= (p.m > 12 * (int64_t)tiles[tile].rows); tall++)
                if (tiles[tile].rows <= 2 * p.m && tiles[tile].columns <= 2 * p.n)
                    consider_sharing(&s, &p, (arrangement){tile, transposed, tall});
    }
    s.best.seconds *= lg_piece_count(problem, lg_matrices_at_a_time(problem, INT64_MAX));
    return s.best;
}

static lg_direct_operand operand_of(const lg_matrix *x) {
    return (lg_direct_operand){x->data, x->batch_strides[0], (int)x->row_stride, (int)x->column_stride};
}

static linalg_status multiply_piece(void *state, const lg_problem *piece) {
    const linalg_context *ctx = state;
    const arrangement a = in_variant(piece->variant);
    const lg_problem p = as_product(piece, a.transposed);
    const lg_direct work = {operand_of(&p.a),
                            operand_of(&p.b),
                            operand_of(&p.c),
                            operand_of(&p.d),
                            (int)p.m,
                            (int)p.n,
                            (int)p.k,
                            .near = a.near,
                            .far = a.far,
                            .tile_bits = tile_bits(a),
                            .patch_height = lg_divisor_of(patch_height(&p, a)),
                            .column_tiles = lg_divisor_of(lg_ceil_div(p.n, tiles[a.tile].columns)),
                            .patches = lg_divisor_of(patches_of(&p, a)),
                            .tiles = (unsigned)(tiles_in_matrix(&p, a) * p.batch.shape[0]),
                            .alpha = p.k > 0 ? p.alpha : 0,
                            .beta = p.beta,
                            .plain = is_plain(&p),
                            .unit_diagonal = p.triangle.unit_diagonal,
                            .symmetric = p.op == LINALG_SYRK,
                            .band = lg_band_read(&p),
                            .flips = {p.input == LINALG_U8 ? 0x80 : 0, p.b_input == LINALG_U8 ? 0x80 : 0},
                            .tile = a.tile,
                            .structured = p.op != LINALG_GEMM,
                            .problem = p};
    return LG_LAUNCH(lg_launch_direct, &work, ctx->stream);
}

static linalg_status run(linalg_context *ctx, const lg_problem *p) {
    return lg_for_each_piece(p, lg_matrices_at_a_time(p, INT64_MAX), multiply_piece, ctx);
}

const lg_route lg_gpu_direct = {.name = "direct",
                                .summary = "our shortest kernel, for small products; it reads global memory directly",
                                .dtypes = LG_REALS | LG_BYTES,
                                .fuses = true,
                                .estimate = estimate,
                                .run = run};

const lg_route lg_gpu_direct_triangular = {.name = "direct-triangular",
                                           .summary = "the same kernel, for a small syrk or trmm",
                                           .solvers = LG_OP(SYRK) | LG_OP(TRMM),
                                           .dtypes = LG_REALS,
                                           .estimate = estimate,
                                           .run = run};
