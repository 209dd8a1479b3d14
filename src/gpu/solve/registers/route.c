/* The route through kernels/registers.h. */
#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
#include "gpu/solve/common/small_routes.h"
#include "gpu/solve/registers/kernel.h"
#include "ops/solve/outcome.h"
#include "runtime/context.h"

enum { MOST_MATRICES = 1 << 24 };

/* An inverse may take A's place, so one block has to make all of it. */
static void arrange(const lg_solver *p, const lg_target *target, lg_registers *work) {
    const int64_t count = p->batch.shape[0];
    work->groups = (int)lg_max(lg_ceil_div(lg_max(p->m, p->n), LG_ROW_GROUP), 1);
    work->sides = lg_sides_of(p);
    /* With multiprocessors to spare, a block keeps only one warp busy on each of its schedulers. */
    const int64_t side = (int64_t)work->groups * LG_ROW_GROUP;
    const int64_t fewest =
        count * lg_ceil_div(work->sides, 64) <= target->gpu.multiprocessors ? lg_min(side, 64) : side;
    const int64_t parts = lg_has(p, LG_B) ? lg_ceil_div(4 * (int64_t)target->gpu.multiprocessors, count) : 1;
    work->sides_each = lg_round_up(lg_max(lg_ceil_div(work->sides, parts), 1), fewest);
    work->parts = lg_divisor_of(lg_max(lg_ceil_div(work->sides, work->sides_each), 1));
}

static const char *propose(const lg_solver *p, lg_search *search) {
    if (lg_max(p->m, p->n) > (int64_t)LG_MOST_ROW_GROUPS * LG_ROW_GROUP)
        return "a matrix has more than 128 rows or columns";
    const lg_target *target = search->target;
    lg_registers work;
    arrange(p, target, &work);
    const int bytes = lg_registers_shared_bytes(work.groups, (int)lg_size_of(lg_compute_dtype(p->input)));
    if (bytes > target->gpu.shared_bytes)
        return "shared memory cannot hold a matrix";
    const double groups = work.groups;
    const double warps = (double)lg_ceil_div(lg_min(work.sides, work.sides_each), LG_WARP_COLUMNS);
    const double registers = 48 + 4 * groups * (double)lg_size_of(lg_compute_dtype(p->input)); /* of a thread */
    lg_work w = lg_work_of_batch(p, INT64_MAX);
    w.kind = work.groups - 1;
    w.arithmetic_seconds = lg_solver_flops(p) / w.calls / lg_scalar_rate(target, p->input);
    w.workers = lg_blocks_each(target, (double)(p->batch.shape[0] * work.parts.value));
    w.waves = ceil(w.workers / floor(1024 / groups / registers));
    w.pivots = lg_is(p, LG_FACTORIZATIONS) ? (double)p->n : 0;
    w.steps = (double)p->n * ceil(warps / (2 * groups));
    w.multiplies = (double)p->n * warps;
    w.stores = warps;
    lg_offer(search, (lg_estimate){0}, &w);
    return NULL;
}

static const lg_cost_model model = {"registers", {"32", "64", "96", "128"}};

static void reverse_rows(lg_matrix *x, const lg_solver *p) {
    *x = lg_block_of(*x, p->input, p->n - 1, 0);
    x->row_stride = -x->row_stride;
}

/* An upper triangle is a lower one, read backwards. */
static void make_lower(lg_solver *p) {
    reverse_rows(&p->b, p);
    reverse_rows(&p->d, p);
    for (int turn = 0; turn < 2; turn++) {
        reverse_rows(&p->a, p);
        p->a = lg_transposed(p->a);
    }
    p->triangle.upper = false;
}

static linalg_status eliminate_piece(void *state, const lg_solver *p) {
    const lg_elimination_request *r = state;
    lg_registers work = {
        .first_pivot = r->first_pivot, .end_of_a = lg_end_of(&p->batch, &p->a, p->m, p->n, p->input), .problem = *p};
    arrange(p, &r->ctx->target, &work);
    if (p->op == LINALG_TRMM && p->triangle.upper)
        make_lower(&work.problem);
    return LG_LAUNCH(lg_launch_registers, &work, r->ctx->stream);
}

linalg_status lg_eliminate_in_registers(linalg_context *ctx, const lg_solver *problem, int first_pivot) {
    return lg_for_each_subbatch(problem, MOST_MATRICES, eliminate_piece, &(lg_elimination_request){ctx, first_pivot});
}

static linalg_status run(linalg_context *ctx, const lg_solver *problem) {
    return lg_eliminate_in_registers(ctx, problem, 0);
}

const lg_solver_route lg_gpu_registers = {
    {&lg_solver_family, .name = "registers",
     .summary = "our kernel for up to 128 rows in a block's registers, in one launch", .model = &model,
     .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
    .operators = LG_ELIMINATIONS,
    .propose = propose,
    .run = run};
