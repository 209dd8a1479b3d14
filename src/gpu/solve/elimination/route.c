/* Lays out a team's shared memory for kernels/elimination.h, and chooses the team. */
#include "gpu/solve/common/small_routes.h"

#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
#include "gpu/solve/elimination/kernel.h"
#include "runtime/context.h"

enum { WARP = 32, MOST_THREADS = 128, GOOD_BLOCK_BYTES = 38 * 1024, MOST_MATRICES = 1 << 24 };

#define TEAM_ROW(size, rows) {size, rows},
static const struct {
    int size, rows;
} teams[] = {LG_ELIMINATION_TEAMS(TEAM_ROW)};

static int real_bytes(const lg_solver *p) {
    return (int)lg_size_of(lg_compute_dtype(p->input));
}

/* An odd number of chunks from row to row, and from team to team as many as a team covers, keep the banks apart. */
static void lay_out(const lg_solver *p, int64_t lines, lg_elimination *work) {
    const int chunk = LG_CHUNK / real_bytes(p);
    const int size = teams[work->team].size;
    const int rows = (int)lg_round_up(p->m, 4);
    const int pitch = ((int)lg_round_up(p->n, 4) / chunk | 1) * chunk;
    const int integers = rows * (int)sizeof(int32_t) / real_bytes(p);
    work->a = lg_copy_of_rows(p->triangle.transpose ? lg_transposed(p->a) : p->a, p->m, p->n, LG_TEAM_FACTORS, pitch);
    work->b = lg_copy_of_rows(lg_transposed(p->b), lines, p->n, work->a.first + rows * pitch, pitch);
    work->order_at = work->b.first + (int)lines * pitch;
    work->pivots_at = work->order_at + integers;
    work->notes_at = work->pivots_at + integers;
    int chunks = (work->notes_at + 2 * LG_NOTE_REALS * (int)lg_ceil_div(size, WARP)) / chunk;
    while (size < WARP && chunks % 8 != (size < 8 ? size : 1))
        chunks++;
    work->team_reals = chunks * chunk;
}

/* Returns false if no team has room. */
static bool arrange(const lg_solver *p, const lg_target *target, lg_elimination *work) {
    const int64_t count = p->batch.shape[0];
    const int64_t sides = lg_sides_of(p);
    const int64_t wanted =
        lg_max(p->m, p->variant > 0 ? 0 : lg_min(sides, count < target->gpu.multiprocessors ? 64 : 128));
    work->team = (int)lg_max(p->variant - 1, 0);
    while (work->team < LG_COUNT(teams) && (int64_t)teams[work->team].size * teams[work->team].rows < wanted)
        work->team++;
    if (work->team == LG_COUNT(teams) || (p->variant > 0 && work->team >= p->variant) ||
        p->m * p->n > target->gpu.shared_bytes)
        return false;
    const int size = teams[work->team].size;
    work->teams = (int)lg_max(WARP / size, 1);
    for (int64_t rounds = lg_max(lg_ceil_div(sides, (int64_t)size * teams[work->team].rows), 1);; rounds *= 2) {
        const int64_t lines = lg_min(lg_round_up(lg_ceil_div(sides, rounds), lg_min(size, WARP)), sides);
        lay_out(p, lines, work);
        if ((int64_t)work->teams * work->team_reals * real_bytes(p) <= target->gpu.shared_bytes)
            break;
        if (lines <= WARP)
            return false;
    }
    while (2 * work->teams * size <= MOST_THREADS && size <= WARP &&
           2 * work->teams * work->team_reals * real_bytes(p) <= GOOD_BLOCK_BYTES &&
           count > 4 * (int64_t)work->teams * target->gpu.multiprocessors)
        work->teams *= 2;
    work->threads = work->teams * size;

    /* An inverse may take A's place, so one block has to make all of it. */
    const int64_t groups = lg_ceil_div(count, work->teams);
    const int64_t rounds = lg_ceil_div(sides, lg_max(work->b.lines, 1));
    const int64_t parts =
        lg_has(p, LG_B) ? lg_min(lg_ceil_div(16 * (int64_t)target->gpu.multiprocessors, groups), rounds) : 1;
    work->sides = sides;
    work->sides_each = lg_ceil_div(rounds, lg_max(parts, 1)) * work->b.lines;
    work->parts = lg_divisor_of(sides > 0 ? lg_ceil_div(sides, work->sides_each) : 1);
    work->blocks = groups * work->parts.value;
    return true;
}

static void plan_copies(const lg_solver *p, lg_elimination *work) {
    lg_matrix_copy *out = work->stores;
    work->a.band = lg_band_read(p);
    work->a.end = lg_end_of(&p->batch, &p->a, p->m, p->n, p->input);
    work->b.end = lg_end_of(&p->batch, &p->b, p->n, p->k, p->input);
    work->store_count = lg_is(p, LG_DETERMINANTS) || (lg_has(p, LG_B) && p->k == 0) ? 0 : 1;
    if (work->sides == 0) {
        *out = lg_copy_of_rows(p->d, p->m, p->n, work->a.first, work->a.pitch);
        out->band = work->a.band;
        out->sorted = p->op == LINALG_GETRF;
    } else {
        *out = lg_copy_of_rows(lg_transposed(p->d), work->b.lines, p->n, work->b.first, work->b.pitch);
    }
    if (p->op == LINALG_POTRI) { /* each element below the diagonal goes to both its places */
        out[1] = lg_copy_of_rows(p->d, work->b.lines, p->n, work->b.first, work->b.pitch);
        out[0].band = LG_UPPER;
        out[1].band = LG_ABOVE;
        out[0].leaves_rest = out[1].leaves_rest = true;
        work->store_count = 2;
    }
    work->a.padded_lines = (int)lg_round_up(p->m, 4);
    work->a.padded_length = work->b.padded_length = (int)lg_round_up(p->n, 4);
    lg_matrix_copy *const copies[] = {&work->a, &work->b, &out[0], &out[1]};
    for (int i = 0; i < 2 + work->store_count; i++)
        lg_plan_matrix_copy(copies[i], p->input, work->threads, true);
}

static const char *propose(const lg_solver *problem, lg_search *search) {
    const lg_target *target = search->target;
    lg_elimination work;
    if (!arrange(problem, target, &work))
        return "shared memory cannot hold a matrix";
    const lg_solver *p = problem;
    const double n = (double)lg_rank(p);
    const double rounds = (double)lg_ceil_div(work.sides_each, lg_max(work.b.lines, 1));
    const double block_bytes = work.teams * work.team_reals * real_bytes(p);
    const double resident =
        fmin(floor(target->gpu.shared_bytes / block_bytes), floor(640.0 / work.threads)); /* and registers */
    const double blocks = lg_blocks_each(target, (double)work.blocks);
    const double row = teams[work.team].rows * (double)lg_round_up(p->n, 4); /* a thread's elements */
    lg_work w = lg_work_of_batch(p, INT64_MAX);
    w.kind = teams[work.team].size < WARP ? 0 : teams[work.team].size == WARP ? 1 : 2;
    w.arithmetic_seconds = lg_solver_flops(p) / w.calls / lg_scalar_rate(target, p->input);
    w.workers = blocks * work.threads / WARP;
    w.waves = ceil(blocks / resident);
    w.loads = (1 + rounds) * block_bytes / real_bytes(p) / work.threads;
    w.pivots = lg_is(p, LG_FACTORIZATIONS) ? n : 0;
    w.multiplies = w.pivots * row;
    w.steps = rounds * n;
    w.shared_sums = w.steps * row;
    lg_offer(search, (lg_estimate){0}, &w);
    return NULL;
}

static const lg_cost_model model = {"elimination", {"part-of-a-warp", "warp", "block"}};

static linalg_status eliminate_piece(void *state, const lg_solver *p) {
    const lg_elimination_request *r = state;
    lg_elimination work = {.first_pivot = r->first_pivot, .problem = *p};
    if (!arrange(p, &r->ctx->target, &work))
        return LG_FAIL(LINALG_UNSUPPORTED, "shared memory cannot hold a matrix");
    plan_copies(p, &work);
    return LG_LAUNCH(lg_launch_elimination, &work, r->ctx->stream);
}

linalg_status lg_eliminate_in_teams(linalg_context *ctx, const lg_solver *problem, int first_pivot) {
    return lg_for_each_subbatch(problem, MOST_MATRICES, eliminate_piece, &(lg_elimination_request){ctx, first_pivot});
}

static linalg_status run(linalg_context *ctx, const lg_solver *problem) {
    return lg_eliminate_in_teams(ctx, problem, 0);
}

const lg_solver_route lg_gpu_elimination = {
    {&lg_solver_family, .name = "elimination",
     .summary = "our kernel for matrices that shared memory holds, in one launch", .model = &model, .dtypes = LG_FLOATS,
     .variants = 1 + LG_COUNT(teams), .kind = LINALG_ROUTE_SPECIALIZED},
    .operators = LG_ELIMINATIONS,
    .propose = propose,
    .run = run};
