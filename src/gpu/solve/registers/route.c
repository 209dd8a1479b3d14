/* The route through kernels/registers.h. */
#include "gpu/runtime/cost.h"
#include "gpu/runtime/device.h"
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

static lg_estimate estimate(const lg_solver *p, const lg_target *target) {
    if (lg_max(p->m, p->n) > (int64_t)LG_MOST_ROW_GROUPS * LG_ROW_GROUP)
        return lg_refuse("a matrix has more than 128 rows or columns");
    lg_registers work;
    arrange(p, target, &work);
    const int bytes = lg_registers_shared_bytes(work.groups, (int)lg_size_of(lg_compute_dtype(p->input)));
    if (bytes > target->gpu.shared_bytes)
        return lg_refuse("shared memory cannot hold a matrix");
    const double groups = work.groups;
    const bool in_double = p->input == LINALG_F64;
    const double steps = (double)p->n * (in_double ? 1.7 : 1);
    const double factoring = p->op == LINALG_POTRF ? 0.63 : lg_is(p, LG_OP(GETRF) | LG_THROUGH_LU) ? 1 : 0;
    const double warps = (double)lg_ceil_div(lg_min(work.sides, work.sides_each), LG_WARP_COLUMNS);
    const double sweep = (lg_is(p, LG_TRIANGULAR) ? 1 : 2) * (54 + 2.6 * groups);
    /* The cycles that a block keeps the schedulers busy, and that it takes alone. */
    const double busy = 580 * groups * groups + steps * factoring * (23 + groups * (12 + 15 * groups)) +
                        fmax(steps, 12) * sweep * warps / 4;
    const double alone =
        1600 + 430 * groups + steps * (factoring * (300 + 52 * groups) + 4.4 * sweep * ceil(warps / (2 * groups)));
    const double blocks = (double)lg_ceil_div(p->batch.shape[0] * work.parts.value, target->gpu.multiprocessors);
    const double resident = floor(1024 / groups / (48 + 4 * groups * (double)lg_size_of(lg_compute_dtype(p->input))));
    const double cycles = hypot(alone * ceil(blocks / resident), busy * blocks);
    return (lg_estimate){.seconds = lg_solver_seconds(p, target,
                                                      (double)lg_subbatch_count(p, INT64_MAX) *
                                                              (1.47 * LG_LAUNCH_SECONDS + cycles / target->gpu.clock) +
                                                          0.18 * lg_memory_seconds(target, lg_solver_bytes(p)))};
}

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
     .summary = "our kernel for up to 128 rows in a block's registers, in one launch", .dtypes = LG_FLOATS,
     .kind = LINALG_ROUTE_SPECIALIZED},
    .operators = LG_ELIMINATIONS,
    .estimate = estimate,
    .run = run};
