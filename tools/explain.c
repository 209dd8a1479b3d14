#include "command.h"

#include "harness/targets.h"
#include "harness/trial.h"
#include "plan/family.h"
#include "plan/planner.h"
#include "runtime/context.h"
#include "workload/cost_file.h"

#include <stdlib.h>

static linalg_status find_target(const arguments *args, lg_target *target) {
    if (args->gpu_name)
        return gpu_target_named(args->gpu_name, args->context.max_cuda_version, target);
    if (args->cpu_name)
        return cpu_target_named(args->cpu_name, target);
    linalg_context *ctx = NULL;
    LG_TRY(open_context(args, &ctx));
    *target = ctx->target;
    linalg_context_destroy(ctx);
    return lg_use_built_in_costs(target);
}

static void explain_route(const arguments *args, json *out, const lg_route *route, lg_estimate estimate,
                          const lg_plan *plan, bool forced) {
    lg_text reason = {0};
    if (estimate.refusal)
        lg_text_add(&reason, "%s", estimate.refusal);
    else if (route == plan->route || forced)
        lg_text_add(&reason, "%s", route == plan->route ? "chosen" : "another route is forced");
    else if (estimate.waits)
        lg_text_add(&reason, "it may wait for the device, which a matrix this small must not");
    else if (estimate.seconds == plan->estimate.seconds)
        lg_text_add(&reason, "no faster, and later in the table");
    else
        lg_text_add(&reason, "estimated %.1f us slower", (estimate.seconds - plan->estimate.seconds) * 1e6);

    if (estimate.refusal)
        say(args, "    %-16s %13s %12s  %s", route->name, "-", "-", reason.chars);
    else
        say(args, "  %c %-16s %10.1f us %8.1f MiB  %s", route == plan->route ? '*' : ' ', route->name,
            estimate.seconds * 1e6, (double)estimate.scratch / LG_MIB, reason.chars);
    json_object(out, NULL);
    json_string(out, "route", route->name);
    json_number(out, "estimated_us", estimate.refusal ? NAN : estimate.seconds * 1e6);
    json_number(out, "scratch_bytes", estimate.refusal ? NAN : (double)estimate.scratch);
    json_string(out, "reason", reason.chars);
    json_end(out);
}

static linalg_status explain_line(const arguments *args, json *out, const lg_target *target,
                                  const lg_workload_line *line) {
    lg_any_problem problem;
    lg_plan plan = {0};
    LG_TRY(lg_line_problem(line, lg_scratch_caps_of(target->type, &args->context).call, &problem));
    if (!lg_is_empty(&line->problem))
        LG_TRY(lg_plan_problem(&problem.head, target, lg_forced_route(line), &plan));

    say(args, "\n%s", lg_format_workload_line(line).chars);
    if (plan.route)
        say(args, "    %-16s %13s %12s", "route", "estimate", "scratch");
    else
        say(args, "    the output is empty, so no route runs");
    json_object(out, NULL);
    json_string(out, "problem", lg_format_workload_line(line).chars);
    json_string(out, "route", plan.route ? plan.route->name : LG_NO_ROUTE);
    json_array(out, "routes");
    const lg_route_table *table = lg_backend_for(target->type)->routes;
    for (int row = 0; plan.route && row < table->count; row++)
        if (lg_serves(table->rows[row], problem.head.op))
            explain_route(args, out, table->rows[row], lg_estimate_route(table->rows[row], &problem.head, target),
                          &plan, lg_forced_route(line) != NULL);
    json_end(out);
    json_end(out);
    return LINALG_OK;
}

static linalg_status explain_sources(const arguments *args, json *out, const lg_target *target) {
    say(args, "%s", target_text(target).chars);
    json_string(out, "target", target_text(target).chars);
    json_array(out, "problems");
    for (int i = 0; i < args->source_count; i++)
        for (int j = 0; j < args->sources[i].problems.count; j++)
            LG_TRY(explain_line(args, out, target, &args->sources[i].problems.lines[j]));
    json_end(out);
    return LINALG_OK;
}

// NOLINTNEXTLINE(readability-non-const-parameter): every subcommand has this signature
linalg_status explain_command(const arguments *args, json *out, bool *wrong) {
    (void)wrong;
    lg_target target;
    lg_costs *loaded = NULL;
    const char *costs = args->costs ? args->costs : getenv("LINALG_COSTS");
    LG_TRY(find_target(args, &target));
    linalg_status status = costs && *costs ? lg_load_costs(costs, &target, &loaded) : LINALG_OK;
    if (status == LINALG_OK || (status == LINALG_DEVICE_MISMATCH && !args->costs))
        status = args->terms ? print_terms(args, &target) : explain_sources(args, out, &target);
    free(loaded);
    return status;
}
