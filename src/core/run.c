#include "core/run.h"

#include "core/error.h"
#include "core/log.h"
#include "core/normalize.h"
#include "core/trace.h"
#include "solvers/signature.h"

linalg_status lg_run_route(linalg_context *ctx, const lg_plan *plan, lg_problem *problem) {
    problem->variant = plan->estimate.variant;
    const int64_t used = ctx->scratch.used;
    const linalg_status status = plan->route->run(ctx, problem);
    ctx->scratch.used = used;
    return status;
}

static linalg_status run_whole_call(linalg_context *ctx, const lg_plan *plan, lg_problem *problem) {
    LG_TRY(ctx->backend->enter(ctx));
    ctx->last_route = plan->route->name;
    lg_trace_begin(lg_signatures[problem->op].name, plan->route->name);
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
    if (lg_is_empty(problem))
        return LINALG_OK;
    lg_plan plan;
    lg_normalize(problem);
    LG_TRY(lg_plan_cached(&ctx->plans, problem, &ctx->target, &plan));
    return run_or_fall_back(ctx, problem, plan, lg_run_route);
}

/* An empty problem gets no route. */
static linalg_status plan_call(linalg_context *ctx, lg_problem *problem, const char *forced, lg_plan *plan) {
    *plan = (lg_plan){0};
    if (lg_is_empty(problem))
        return forced ? lg_find_route(ctx->device.type, forced, &(lg_plan){0}) : LINALG_OK;
    lg_normalize(problem);
    return forced ? lg_plan_problem(problem, &ctx->target, forced, plan)
                  : lg_plan_cached(&ctx->plans, problem, &ctx->target, plan);
}

linalg_status lg_run_plan(linalg_context *ctx, lg_problem *problem, const lg_plan *plan) {
    const int64_t cap = problem->scratch_cap;
    const linalg_status status = run_or_fall_back(ctx, problem, *plan, run_whole_call);
    problem->scratch_cap = cap; /* a fallback holds for one call only */
    return status;
}

static linalg_status plan_and_run(linalg_context *ctx, lg_problem *problem, const char *forced, lg_plan *plan) {
    ctx->last_route = LG_NO_ROUTE;
    LG_TRY(plan_call(ctx, problem, forced, plan));
    if (!plan->route)
        return LINALG_OK;
    return forced ? run_whole_call(ctx, plan, problem) : lg_run_plan(ctx, problem, plan);
}

linalg_status lg_route_for(linalg_context *ctx, lg_problem *problem, const char *forced, linalg_route *route) {
    if (!route)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "route is NULL; expected a place for the answer");
    lg_plan plan;
    LG_TRY(plan_call(ctx, problem, forced, &plan));
    *route = plan.route ? (linalg_route){plan.route->name, plan.route->vendor} : (linalg_route){LG_NO_ROUTE};
    return LINALG_OK;
}

linalg_status lg_dispatch(linalg_context *ctx, lg_problem *problem, const char *forced, lg_plan *plan) {
    if (!lg_logs_calls(ctx))
        return plan_and_run(ctx, problem, forced, plan);
    const lg_problem as_given = *problem;
    LG_TRY(plan_and_run(ctx, problem, forced, plan));
    lg_log_call(ctx, &as_given, forced);
    return LINALG_OK;
}

linalg_status lg_scratch_need(const linalg_context *ctx, lg_problem *problem, const char *forced, size_t *bytes) {
    if (!bytes)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "bytes is NULL; expected a place for the answer");
    lg_plan plan = {0};
    if (!lg_is_empty(problem)) {
        lg_normalize(problem);
        LG_TRY(forced ? lg_plan_problem(problem, &ctx->target, forced, &plan)
                      : lg_plan_afresh(&ctx->plans, problem, &ctx->target, &plan));
    } else if (forced) {
        LG_TRY(lg_find_route(ctx->device.type, forced, &plan));
    }
    *bytes = (size_t)plan.estimate.scratch;
    return LINALG_OK;
}
