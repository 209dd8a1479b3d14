#include "api/dispatch.h"

#include "ops/call.h"
#include "ops/canonical.h"
#include "ops/gemm/recent.h"
#include "ops/solve/validate.h"
#include "plan/cache.h"
#include "plan/run.h"
#include "runtime/log.h"
#include "workload/line.h"

/* An empty call gets no route. Only a context that is `writable` remembers the plan, and then it lacks the estimate. */
static linalg_status plan_call(const linalg_context *ctx, const lg_description *described, const char *forced,
                               bool writable, lg_any_problem *problem, lg_plan *plan) {
    *plan = (lg_plan){0};
    if (lg_is_empty(described))
        return forced ? lg_find_route(ctx->device.type, forced, &(lg_plan){0}) : LINALG_OK;
    lg_normalize(described, ctx->scratch_caps.call, problem);
    return forced     ? lg_plan_problem(&problem->head, &ctx->target, forced, plan)
           : writable ? lg_plan_cached(ctx->plans, &problem->head, &ctx->target, plan)
                      : lg_plan_afresh(ctx->plans, &problem->head, &ctx->target, plan);
}

static linalg_status dispatch(linalg_context *ctx, const lg_description *described, const char *forced,
                              lg_any_problem *problem, lg_plan *plan) {
    ctx->last_route = LG_NO_ROUTE;
    LG_TRY(plan_call(ctx, described, forced, true, problem, plan));
    if (plan->route)
        LG_TRY(lg_run_plan(ctx, &problem->head, plan, forced != NULL));
    if (lg_logs_calls(ctx)) {
        const lg_workload_line line = lg_workload_line_of(described, forced);
        lg_log_call(ctx, lg_format_workload_line(&line));
    }
    return LINALG_OK;
}

linalg_status lg_run_gemm(linalg_context *ctx, const lg_gemm_call *call) {
    LG_TRY(lg_check_context(ctx));
    lg_recent_call *known = lg_recall(ctx->recent_calls, call);
    if (known)
        return lg_run_plan(ctx, &known->problem.head, &known->plan, false);
    lg_description described;
    lg_any_problem problem;
    lg_plan plan;
    LG_TRY(lg_describe_gemm(call, ctx->device, &described));
    LG_TRY(lg_check_gemm_memory(call, &described));
    LG_TRY(dispatch(ctx, &described, call->route, &problem, &plan));
    if (!lg_logs_calls(ctx))
        lg_remember(ctx->recent_calls, call, &problem.gemm, &plan);
    return LINALG_OK;
}

linalg_status lg_run_solver(linalg_context *ctx, linalg_call *call) {
    lg_description described;
    lg_any_problem problem;
    LG_TRY(lg_check_context(ctx));
    LG_TRY(lg_describe_solver(call, ctx->device, &described));
    LG_TRY(lg_check_solver_memory(call, &described));
    return dispatch(ctx, &described, call->route, &problem, &(lg_plan){0});
}

linalg_status linalg_run(linalg_context *ctx, const linalg_call *call) {
    lg_call known;
    LG_TRY(lg_read_call(call, &known));
    return known.call.op == LINALG_GEMM ? lg_run_gemm(ctx, &known.gemm) : lg_run_solver(ctx, &known.call);
}

static linalg_status query(const linalg_context *ctx, const linalg_call *call, bool writable, const void *answer,
                           lg_plan *plan) {
    lg_call known;
    lg_description described;
    lg_any_problem problem;
    LG_TRY(lg_read_call(call, &known));
    LG_TRY(lg_check_context(ctx));
    LG_TRY(lg_describe_call(&known, ctx->device, &described));
    if (!answer)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s is NULL; expected a place for the answer",
                       writable ? "route" : "bytes");
    return plan_call(ctx, &described, known.call.route, writable, &problem, plan);
}

linalg_status linalg_scratch_size(const linalg_context *ctx, const linalg_call *call, size_t *bytes) {
    lg_plan plan;
    LG_TRY(query(ctx, call, false, bytes, &plan));
    *bytes = (size_t)plan.estimate.scratch;
    return LINALG_OK;
}

linalg_status linalg_call_route(linalg_context *ctx, const linalg_call *call, linalg_route *route) {
    lg_plan plan;
    LG_TRY(query(ctx, call, true, route, &plan));
    *route = plan.route ? (linalg_route){plan.route->name, plan.route->kind == LINALG_ROUTE_VENDOR, plan.route->kind}
                        : (linalg_route){LG_NO_ROUTE};
    return LINALG_OK;
}

void lg_forget_calls(linalg_context *ctx) {
    lg_forget_plans(ctx->plans);
    for (int i = 0; i < LG_RECENT_CALLS; i++)
        ctx->recent_calls[i].plan.route = NULL;
}
