#include "plan/run.h"

#include "plan/cache.h"
#include "runtime/log.h"
#include "runtime/trace.h"

linalg_status lg_run_route(linalg_context *ctx, const lg_plan *plan, lg_problem *problem) {
    problem->variant = plan->estimate.variant;
    problem->detail = plan->estimate.detail;
    const int64_t used = ctx->scratch.used;
    const linalg_status status = plan->route->family->run(plan->route, ctx, problem);
    ctx->scratch.used = used;
    return status;
}

static linalg_status run_whole_call(linalg_context *ctx, const lg_plan *plan, lg_problem *problem) {
    LG_TRY(ctx->backend->enter(ctx));
    ctx->last_route = plan->route->name;
    lg_trace_begin(linalg_operator_name(problem->op), plan->route->name);
    const linalg_status status = lg_run_route(ctx, plan, problem);
    lg_scratch_start_afresh(ctx);
    lg_trace_end();
    const linalg_status left = ctx->backend->leave(ctx);
    return status != LINALG_OK ? status : left;
}

static linalg_status run_or_fall_back(linalg_context *ctx, lg_problem *problem, lg_plan plan,
                                      linalg_status (*attempt)(linalg_context *, const lg_plan *, lg_problem *)) {
    for (lg_rows ruled_out = 0;;) {
        const linalg_status status = attempt(ctx, &plan, problem);
        if (problem->batch_invariant || (status != LINALG_OUT_OF_MEMORY && status != LINALG_UNSUPPORTED))
            return status;
        if (status == LINALG_OUT_OF_MEMORY && problem->scratch_cap > 0)
            problem->scratch_cap = 0;
        else
            ruled_out |= (lg_rows)1 << plan.row;
        const char *failed = plan.route->name;
        plan = lg_plan_without(problem, &ctx->target, ruled_out);
        if (!plan.route)
            return status;
        lg_warn(ctx, "route %s gave up (%s); falling back to %s", failed, linalg_last_error(), plan.route->name);
    }
}

linalg_status lg_run_step(linalg_context *ctx, lg_problem *problem) {
    lg_plan plan;
    LG_TRY(lg_plan_cached(ctx->plans, problem, &ctx->target, &plan));
    return run_or_fall_back(ctx, problem, plan, lg_run_route);
}

linalg_status lg_run_plan(linalg_context *ctx, lg_problem *problem, const lg_plan *plan, bool forced) {
    const int64_t cap = problem->scratch_cap;
    const linalg_status status =
        forced ? run_whole_call(ctx, plan, problem) : run_or_fall_back(ctx, problem, *plan, run_whole_call);
    problem->scratch_cap = cap; /* a fallback holds for one call only */
    return status;
}
