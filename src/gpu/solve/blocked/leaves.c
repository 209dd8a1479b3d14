/* The engine's working memory, and the calls that it ends in. Each runs, or is counted. */
#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
#include "gpu/solve/blocked/engine.h"
#include "gpu/solve/common/passes.h"
#include "gpu/solve/common/small_routes.h"
#include "gpu/solve/reflectors/kernels.h"
#include "ops/gemm/normalize.h"
#include "plan/run.h"
#include "runtime/context.h"

enum { SMALLEST_BLOCK = 16, WIDEST_SMALL_PANEL = 64, ALIGNED_ROWS = 16, LONE_BLOCK_ROWS = 512 };

void *lg_take_bytes(lg_blocker *b, int64_t bytes_each) {
    char *memory = b->workspace + b->used;
    b->used += lg_scratch_size(bytes_each * b->count);
    b->most_used = lg_max(b->most_used, b->used);
    return memory;
}

lg_matrix lg_take_matrices(lg_blocker *b, int64_t rows, int64_t columns) {
    const int64_t pitch = lg_round_up(rows, ALIGNED_ROWS);
    return (lg_matrix){lg_take_bytes(b, pitch * columns * lg_size_of(b->dtype)), 1, pitch, {pitch * columns}};
}

int64_t lg_lines_within_cap(const lg_blocker *b, int64_t length, int64_t least, int64_t most) {
    const int64_t lines = b->scratch_cap / 4 / (lg_round_up(length, ALIGNED_ROWS) * lg_size_of(b->dtype));
    return lg_min(lg_max(lines / least * least, least), most);
}

int64_t lg_first_half(int64_t n) {
    int64_t multiple = 4;
    while (multiple < 256 && 2 * multiple < n)
        multiple *= 2;
    return lg_round_up(n / 2, lg_min(multiple, n > 512 ? 128 : 64));
}

linalg_status lg_multiply(lg_blocker *b, lg_product product) {
    if (product.m == 0 || product.n == 0 || !(b->base.ctx || b->estimates))
        return LINALG_OK;
    lg_gemm p = lg_gemm_of(product, b->dtype, (lg_batch){1, {b->count}}, b->product_scratch);
    p.tolerates_cancellation = b->kind != LG_SYRK && b->kind != LG_TRMM;
    p.tolerates_short_sums = b->kind >= LG_GEQRF;
    lg_gemm_normalize(&p);
    if (b->base.ctx)
        return lg_run_step(b->base.ctx, &p.head);
    const lg_plan plan = lg_plan_cheapest(&p.head, b->base.target, 0);
    lg_add_inner_call(&b->base.work, &plan.estimate, 1);
    return LINALG_OK;
}

linalg_status lg_copy_band(lg_blocker *b, lg_matrix to, lg_matrix from, int64_t rows, int64_t columns, lg_band band,
                           lg_rest rest) {
    const lg_transfer work = {to, from, b->dtype, b->dtype, rows, columns, b->count, band, rest};
    if (rows == 0 || columns == 0)
        return LINALG_OK;
    if (b->base.ctx)
        return LG_LAUNCH(lg_launch_transfer, &work, b->base.ctx->stream);
    b->base.work.launches++;
    b->base.work.pass_bytes += 2.0 * (double)rows * (double)columns * (double)(b->count * lg_size_of(b->dtype));
    return LINALG_OK;
}

linalg_status lg_follow_swaps(lg_blocker *b, const lg_row_moves *moves, const int32_t *pivots, int first_pivot) {
    b->base.work.launches++;
    return b->base.ctx ? LG_LAUNCH(lg_launch_swap_following, moves, pivots, first_pivot, b->base.ctx->stream)
                       : LINALG_OK;
}

linalg_status lg_move_rows(lg_blocker *b, const lg_row_moves *moves) {
    if (moves->columns == 0)
        return LINALG_OK;
    if (b->base.ctx)
        return LG_LAUNCH(lg_launch_row_moves, moves, b->base.ctx->stream);
    b->base.work.launches++;
    b->base.work.pass_bytes += 4.0 * moves->swaps * (double)moves->columns * (double)(b->count * lg_size_of(b->dtype));
    return LINALG_OK;
}

lg_solver lg_leaf_problem(const lg_blocker *b, linalg_operator op, lg_matrix a, int64_t m, int64_t n) {
    return (lg_solver){{{op, b->dtype, 0, 0, b->product_scratch}}, m,      n,     0, {1, {b->count}}, 1,
                       .operands = 1U << LG_A | 1U << LG_D,        .a = a, .d = a};
}

static lg_estimate estimate_on(const lg_solver_route *route, const lg_blocker *b, const lg_solver *p) {
    const lg_estimate found = lg_estimate_route(&route->route, &p->head, b->base.target);
    return found.refusal ? (lg_estimate){.seconds = INFINITY} : found;
}

/* A tall panel that the registers cannot hold stays narrow, so that GEMM has most of the work. */
bool lg_is_small(const lg_blocker *b, const lg_solver *leaf) {
    return leaf->n <= SMALLEST_BLOCK || isfinite(estimate_on(&lg_gpu_registers, b, leaf).seconds) ||
           (leaf->n <= WIDEST_SMALL_PANEL && isfinite(estimate_on(&lg_gpu_elimination, b, leaf).seconds));
}

linalg_status lg_eliminate_small(lg_blocker *b, const lg_solver *leaf, int64_t first_row) {
    if (!b->base.ctx && !b->estimates)
        return LINALG_OK;
    const lg_estimate in_teams = estimate_on(&lg_gpu_elimination, b, leaf);
    const lg_estimate in_registers = estimate_on(&lg_gpu_registers, b, leaf);
    const bool uses_teams = in_teams.seconds < in_registers.seconds;
    if (b->base.ctx)
        return (uses_teams ? lg_eliminate_in_teams : lg_eliminate_in_registers)(b->base.ctx, leaf, (int)first_row + 1);
    lg_add_inner_call(&b->base.work, uses_teams ? &in_teams : &in_registers, 1);
    return LINALG_OK;
}

/* What the busiest multiprocessor does is counted as one worker's. */
static void count_reflections(lg_blocker *b, int64_t rows, int64_t columns, int64_t reflectors) {
    lg_work *w = &b->base.work;
    const double blocks = lg_blocks_each(b->base.target, (double)b->count);
    const double threads = lg_reflecting_threads(rows, columns);
    const double waves = ceil(blocks * fmax(threads, 64) / 1024);
    const double updates = (double)reflectors * (double)rows * (double)columns;
    w->launches++;
    w->workers = w->waves = 1;
    w->shuffles += blocks * threads / 32 * (double)reflectors;
    w->cache_lines += blocks * updates / 32;
    w->pivots += waves * (double)reflectors;
    w->misaligned_loads += waves * updates / threads;
}

linalg_status lg_reflect_small(lg_blocker *b, const lg_step *step) {
    if (b->base.ctx)
        return LG_LAUNCH(lg_launch_small_reflections, step, &b->base.target->gpu, b->base.ctx->stream);
    count_reflections(b, step->m, lg_columns_of(step), step->kind == LG_ORGQR ? step->k : lg_min(step->m, step->n));
    return LINALG_OK;
}

/* As if the rank were full. */
linalg_status lg_solve_least_norm(lg_blocker *b, const lg_step *step) {
    enum { ALWAYS_DECOMPOSED = 32, LIKE_PROBING = 8 };
    if (b->base.ctx)
        return LG_LAUNCH(lg_launch_least_norm, step, &b->base.target->gpu, b->base.ctx->stream);
    const bool is_probed = step->n > ALWAYS_DECOMPOSED;
    count_reflections(b, step->n, step->n + (is_probed ? 0 : step->k), is_probed ? LIKE_PROBING : 3 * step->n);
    return LINALG_OK;
}

static void count_tasks(lg_blocker *b, int64_t counters_each, double blocks_each, double multiplies_each) {
    lg_work *w = &b->base.work;
    const double share = (double)b->count / b->base.target->gpu.multiprocessors;
    b->most_counters = lg_max(b->most_counters, LG_TASK_COUNTERS + b->count * counters_each);
    w->launches++;
    w->workers = w->waves = 1;
    w->stores += share * blocks_each;
    w->multiplies += share * multiplies_each;
}

linalg_status lg_solve_by_tiles(lg_blocker *b, lg_tile_solve work) {
    work.dtype = b->dtype;
    work.count = b->count;
    work.counters = b->counters;
    if (b->base.ctx)
        return lg_has_few_sides(&work) ? LG_LAUNCH(lg_launch_few_sides, &work, b->base.ctx->stream)
                                       : LG_LAUNCH(lg_launch_tile_solve, &work, b->base.ctx->stream);
    const double tasks = (double)lg_tile_tasks(&work);
    const double share_of_rows =
        1 - 2.0 / 3 * (work.factors ? work.columns : (double)lg_max(work.rows - work.full_rows, 0)) / work.rows;
    const double tiles = lg_solver_tiles(work.columns);
    const double weight = lg_has_few_sides(&work) ? 1.0 / 3 : 1;
    count_tasks(b, lg_tile_counters(&work), weight * tasks,
                weight * lg_solver_tiles(work.rows) * share_of_rows * tiles * (tiles - 1) / 2);
    b->base.work.steps += weight * tiles * (work.factors ? 2 : 1);
    return LINALG_OK;
}

static int most_rows_each(linalg_dtype dtype) {
    return LG_STRIP_BYTES / (LG_STRIP_THREADS * LG_WIDEST_STRIP / 2) / (int)lg_size_of(dtype);
}

int64_t lg_tallest_panel(linalg_dtype dtype) {
    return (int64_t)most_rows_each(dtype) * LG_STRIP_THREADS * LG_LARGEST_STRIP_CLUSTER;
}

/* A lone block finds a pivot sooner than a cluster does, but a cluster shares out the products. A batch needs its
   multiprocessors for other matrices. */
static int rows_each_for(const lg_blocker *b, int64_t rows, int64_t columns) {
    const int at_full_width = most_rows_each(b->dtype) / 2;
    const int64_t active_strips = b->count * lg_min(lg_ceil_div(columns, LG_WIDEST_STRIP), lg_max(4, columns / 224));
    int each = 1;
    for (; each < most_rows_each(b->dtype); each *= 2) {
        const int64_t cluster = lg_ceil_div(rows, (int64_t)each * LG_STRIP_THREADS);
        const bool crowds = cluster * active_strips > b->base.target->gpu.multiprocessors;
        const bool could_be_alone = rows <= LONE_BLOCK_ROWS;
        if (cluster == 1 ||
            (cluster <= LG_LARGEST_STRIP_CLUSTER && (each == at_full_width || !(crowds || could_be_alone))))
            break;
    }
    return each;
}

lg_panel lg_plan_panel(lg_blocker *b, lg_matrix x, int64_t rows, int64_t columns) {
    lg_panel p = {x, b->dtype, (int)rows, (int)columns, b->count, .rows_each = rows_each_for(b, rows, columns)};
    const int64_t width = LG_STRIP_WIDTH(p.rows_each, lg_size_of(b->dtype));
    const int64_t whole_strips = lg_round_up(columns, width);
    p.cluster = (int)lg_ceil_div(rows, (int64_t)p.rows_each * LG_STRIP_THREADS);
    p.block_rows = (int)lg_round_up(lg_ceil_div(rows, p.cluster), ALIGNED_ROWS);
    p.counters = b->counters;
    p.factor = lg_take_matrices(b, (int64_t)p.cluster * p.block_rows, whole_strips);
    p.triangles = lg_take_bytes(b, whole_strips * width * (int64_t)sizeof(double));
    return p;
}

linalg_status lg_factor_panel(lg_blocker *b, const lg_panel *panel) {
    const lg_panel *p = panel;
    if (b->base.ctx)
        return p->pivots ? LG_LAUNCH(lg_launch_panel_lu, p, b->base.ctx->stream)
                         : LG_LAUNCH(lg_launch_panel_qr, p, b->base.ctx->stream);
    if (p->cluster > b->largest_cluster.cluster)
        b->largest_cluster = *p;
    lg_work *w = &b->base.work;
    const double strips = (double)p->columns / LG_WIDEST_STRIP;
    const double applications = ceil(strips) * (ceil(strips) - 1) / 2 * p->cluster;
    const double share = (double)b->count / b->base.target->gpu.multiprocessors;
    count_tasks(b, 1, ceil(strips) * p->cluster, applications * p->block_rows / LG_STRIP_THREADS);
    w->shared_sums += share * p->columns * p->cluster;
    w->pivots += p->columns;
    w->cluster_sums += p->cluster > 1 ? p->columns : 0;
    w->loads += (double)p->columns * p->block_rows / LG_STRIP_THREADS;
    return LINALG_OK;
}
