#include "core/run.h"

#include "core/error.h"
#include "core/log.h"
#include "core/trace.h"

linalg_status lg_run_route(linalg_context *ctx, const lg_plan *plan, lg_gemm *problem) {
    problem->variant = plan->estimate.variant;
    const int64_t used = ctx->scratch.used;
    const linalg_status status = plan->route->run(ctx, problem);
    ctx->scratch.used = used;
    return status;
}

static linalg_status attempt(linalg_context *ctx, const lg_plan *plan, lg_gemm *problem) {
    LG_TRY(ctx->backend->enter(ctx));
    ctx->last_route = plan->route->name;
    lg_trace_begin("gemm", plan->route->name);
    const linalg_status status = lg_run_route(ctx, plan, problem);
    lg_scratch_end_call(ctx);
    lg_trace_end();
    const linalg_status left = ctx->backend->leave(ctx);
    return status != LINALG_OK ? status : left;
}

linalg_status lg_run_plan(linalg_context *ctx, lg_gemm *problem, lg_plan plan, bool forced) {
    for (lg_rows ruled_out = 0;;) {
        const linalg_status status = attempt(ctx, &plan, problem);
        if (forced || problem->batch_invariant || (status != LINALG_OUT_OF_MEMORY && status != LINALG_UNSUPPORTED))
            return status;
        if (status == LINALG_OUT_OF_MEMORY && problem->scratch_cap > 0)
            problem->scratch_cap = 0;
        else
            ruled_out |= (lg_rows)1 << plan.row;
        plan = lg_plan_cheapest(problem, &ctx->target, ruled_out);
        if (!plan.route)
            return status;
        lg_warn(ctx, "route %s gave up (%s); falling back to %s", ctx->last_route, linalg_last_error(),
                plan.route->name);
    }
}
