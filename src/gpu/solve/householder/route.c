/* Lays out a team's memory for kernels/orthogonal.h, and chooses the team's size. */
#include "ops/solve/route.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
#include "gpu/solve/householder/kernel.h"
#include "runtime/context.h"

enum { WARP = 32, MOST_THREADS = 128, GOOD_BLOCK_BYTES = 24 * 1024, MOST_ELEMENTS = 1 << 20, MOST_MATRICES = 1 << 24 };

static int real_bytes(const lg_solver *p) {
    return (int)lg_size_of(lg_compute_dtype(p->input));
}

/* Odd pitches, and teams as far apart as they are wide, keep the banks apart whichever way the threads go. */
static void lay_out(const lg_solver *p, bool in_shared, lg_householder *work) {
    const bool vectors = lg_has(p, LG_D);
    const int pitch = in_shared ? (int)p->m | 1 : (int)lg_round_up(p->m, WARP) + 8;
    const int right_pitch = in_shared ? (int)p->n | 1 : (int)lg_round_up(p->n, WARP) + 8;
    const int first = in_shared ? LG_TEAM_FACTORS : 0;
    const int right = first + (int)p->n * pitch;
    const int end = right + (p->op == LINALG_GESVD && vectors ? (int)p->n * right_pitch : 0);
    const lg_matrix second = lg_transposed(p->second);
    work->a = lg_copy_of_rows(lg_transposed(p->a), p->n, p->m, first, pitch);
    work->a.band = p->op == LINALG_SYEVD ? LG_UPPER : LG_WHOLE;
    work->first_output = lg_copy_of_rows(lg_transposed(p->d), vectors ? lg_rank(p) : 0, p->m, first, pitch);
    work->second_output = p->op == LINALG_QR ? lg_copy_of_rows(second, p->n, lg_rank(p), first, pitch)
                                             : lg_copy_of_rows(second, vectors ? p->n : 0, p->n, right, right_pitch);
    work->first_output.sorted = work->second_output.sorted = p->op != LINALG_QR;
    work->second_output.band = p->op == LINALG_QR ? LG_LOWER : LG_WHOLE;
    work->second_output.factor = p->op == LINALG_QR;
    work->overflow_reals = in_shared ? 0 : lg_round_up(end, WARP);
    work->vectors_at = in_shared ? end : LG_TEAM_FACTORS;
    work->order_at = work->vectors_at + (int)(2 * p->n + 1); /* the reflectors' factors are done with by then */
    work->spare_turns = work->team_size > 2 * WARP && p->op != LINALG_QR ? 4 * (int)p->n : 0;
    work->team_reals = work->vectors_at + (int)lg_team_vectors(p->m, p->n) + work->spare_turns;
    while (work->team_size < WARP && work->team_reals % (2 * work->team_size) != work->team_size)
        work->team_reals++;
}

static int64_t block_bytes(const lg_solver *p, const lg_householder *work) {
    return (int64_t)work->teams * work->team_reals * real_bytes(p);
}

/* Small teams waste fewer lanes while their leader works alone, so they suit a batch that fills the GPU. */
static int team_size_for(const lg_solver *p, const lg_target *target) {
    const double elements =
        (double)p->m * (double)p->n * (p->op == LINALG_GESVD ? 1.5 : 1) * (p->input == LINALG_F64 ? 1.4 : 1);
    const int64_t room = 512 * (int64_t)target->gpu.multiprocessors / p->batch.shape[0];
    int size = 1;
    while (size < LG_LARGEST_TEAM / 2 &&
           1.2 * size < fmax(elements / (p->op == LINALG_QR ? 50 : 64), sqrt(elements) / 4.5))
        size *= 2;
    size *= size == 2 * WARP && p->op != LINALG_QR ? 2 : 1; /* so that the leader has a warp to itself */
    while (size < 4 * lg_max(p->m, p->n) && 2 * (int64_t)size <= lg_min(room, LG_LARGEST_TEAM))
        size *= 2;
    return size;
}

static const char *arrange(const lg_solver *p, const lg_target *target, lg_householder *work) {
    if (p->m * p->n > MOST_ELEMENTS)
        return "a matrix has more than 2^20 elements";
    work->team_size = p->variant > 0 ? 1 << (p->variant - 1) : team_size_for(p, target);
    work->teams = (int)lg_max(WARP / work->team_size, 1);
    lay_out(p, true, work);
    while (block_bytes(p, work) > 2 * (int64_t)GOOD_BLOCK_BYTES && work->teams > 1) {
        work->team_size *= 2;
        work->teams /= 2;
        lay_out(p, true, work);
    }
    if (block_bytes(p, work) > target->gpu.shared_bytes) {
        work->team_size = LG_LARGEST_TEAM;
        lay_out(p, false, work);
    }
    while (work->team_size <= WARP && 2 * work->teams * work->team_size <= MOST_THREADS &&
           2 * block_bytes(p, work) <= GOOD_BLOCK_BYTES &&
           p->batch.shape[0] > 4 * (int64_t)work->teams * target->gpu.multiprocessors)
        work->teams *= 2;
    work->threads = work->teams * work->team_size;
    if (p->variant > 0 && work->team_size != 1 << (p->variant - 1))
        return "a team of that size has too little shared memory";
    return block_bytes(p, work) > target->gpu.shared_bytes         ? "shared memory cannot hold a matrix's vectors"
           : work->overflow_reals * real_bytes(p) > p->scratch_cap ? "a matrix exceeds the scratch cap"
                                                                   : NULL;
}

static int64_t matrices_at_once(const lg_solver *p, const lg_householder *work) {
    return lg_min(p->batch.shape[0],
                  work->overflow_reals > 0 ? p->scratch_cap / (work->overflow_reals * real_bytes(p)) : MOST_MATRICES);
}

static const char *propose(const lg_solver *p, lg_search *search) {
    const lg_target *target = search->target;
    lg_householder work;
    const char *refusal = arrange(p, target, &work);
    if (refusal)
        return refusal;
    const double n = (double)lg_rank(p);
    const double longer = (double)lg_max(p->m, p->n);
    const int64_t at_once = matrices_at_once(p, &work);
    const double resident =
        fmin(floor((double)target->gpu.shared_bytes / (double)block_bytes(p, &work)), 1024.0 / work.threads);
    lg_work w = lg_work_of_batch(p, at_once);
    w.kind = 2 * (work.overflow_reals > 0) + lg_has(p, LG_D);
    w.arithmetic_seconds = lg_solver_flops(p) / w.calls / lg_scalar_rate(target, p->input);
    w.workers = lg_blocks_each(target, (double)lg_ceil_div(at_once, work.teams));
    w.waves = ceil(w.workers / resident);
    w.steps = n;
    w.loads = n * longer;
    w.shuffles = n * work.threads / WARP;
    w.pivots = p->op == LINALG_QR ? 0 : n * n;
    w.shared_sums = n * n * (longer - n / 3) * work.teams;
    w.multiplies = n * n * (longer - n / 3) / fmin(work.team_size, longer);
    lg_offer(search, (lg_estimate){.scratch = at_once * work.overflow_reals * real_bytes(p)}, &w);
    return NULL;
}

static const lg_cost_model model = {"householder",
                                    {"values", "vectors", "values-in-global-memory", "vectors-in-global-memory"}};

typedef struct {
    linalg_context *ctx;
    lg_householder work;
} launcher;

static linalg_status decompose_piece(void *state, const lg_solver *p) {
    launcher *l = state;
    lg_householder *work = &l->work;
    work->problem = *p;
    lay_out(p, work->overflow_reals == 0, work);
    work->a.end = lg_end_of(&p->batch, &p->a, p->m, p->n, p->input);
    lg_matrix_copy *const copies[] = {&work->a, &work->first_output, &work->second_output};
    for (int i = 0; i < LG_COUNT(copies); i++)
        lg_plan_matrix_copy(copies[i], p->input, work->threads, false);
    return LG_LAUNCH(lg_launch_householder, work, l->ctx->stream);
}

static linalg_status run(linalg_context *ctx, const lg_solver *p) {
    launcher l = {ctx};
    const char *refusal = arrange(p, &ctx->target, &l.work);
    if (refusal)
        return LG_FAIL(LINALG_UNSUPPORTED, "%s", refusal);
    const int64_t at_once = matrices_at_once(p, &l.work);
    LG_TRY(lg_scratch_take(ctx, at_once * l.work.overflow_reals * real_bytes(p), &l.work.overflow));
    return lg_for_each_subbatch(p, at_once, decompose_piece, &l);
}

const lg_solver_route lg_gpu_householder = {
    {&lg_solver_family, .name = "householder",
     .summary = "our kernel with a team of threads for each matrix, in one launch", .model = &model,
     .dtypes = LG_FLOATS, .variants = 2 + LG_LARGEST_TEAM_BITS, .kind = LINALG_ROUTE_SPECIALIZED},
    .operators = LG_ORTHOGONAL,
    .propose = propose,
    .run = run};
