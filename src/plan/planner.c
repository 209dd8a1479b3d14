#include "plan/planner.h"

#include "plan/family.h"
#include "runtime/backend.h"

#include <stdlib.h>
#include <string.h>

/* Where the models were fitted on another kind of device, our own routes count double. They are then chosen only by a
   margin that no tuning of the vendor's could close. */
#define UNMEASURED_MARGIN 2.0

lg_estimate lg_observe_row(int row, const lg_problem *problem, const lg_target *target, const lg_observer *observer) {
    const lg_backend *backend = lg_backend_for(target->type);
    const lg_route *route = backend->routes->rows[row];
    if (!lg_serves(route, problem->op))
        return lg_refuse("it is for other operators");
    if (!(route->dtypes & LG_DTYPE(problem->input)))
        return lg_refuse("it is for other dtypes");
    if (route->needs & ~target->abilities)
        return lg_refuse(backend->requirement(route->needs & ~target->abilities));
    const double margin = target->is_measured || route->kind == LINALG_ROUTE_VENDOR ? 1 : UNMEASURED_MARGIN;
    lg_search search = {problem, target,   &target->costs->of_row[row],
                        margin,  observer, lg_refuse("no arrangement suits this shape")};
    const char *refusal = route->family->propose(route, problem, &search);
    return refusal ? lg_refuse(refusal) : search.best;
}

lg_estimate lg_estimate_route(const lg_route *route, const lg_problem *problem, const lg_target *target) {
    int row = 0;
    while (lg_backend_for(target->type)->routes->rows[row] != route)
        row++;
    return lg_observe_row(row, problem, target, NULL);
}

static bool is_better(const lg_estimate *x, const lg_estimate *y) {
    return x->waits != y->waits ? y->waits : x->seconds < y->seconds;
}

lg_plan lg_plan_cheapest(const lg_problem *problem, const lg_target *target, lg_rows ruled_out) {
    const lg_route_table *table = lg_backend_for(target->type)->routes;
    lg_plan best = {0};
    for (int row = 0; row < table->count; row++) {
        if (ruled_out >> row & 1)
            continue;
        const lg_estimate estimate = lg_observe_row(row, problem, target, NULL);
        if (!estimate.refusal && (!best.route || is_better(&estimate, &best.estimate)))
            best = (lg_plan){table->rows[row], row, estimate};
    }
    return best;
}

lg_plan lg_plan_among(const lg_problem *problem, const lg_target *target, bool (*wanted)(const lg_route *route)) {
    const lg_route_table *table = lg_backend_for(target->type)->routes;
    lg_rows others = 0;
    for (int row = 0; row < table->count; row++)
        others |= (lg_rows)!wanted(table->rows[row]) << row;
    return lg_plan_cheapest(problem, target, others);
}

linalg_status lg_find_route(linalg_device_type device, const char *name, lg_plan *plan) {
    const lg_route_table *table = lg_backend_for(device)->routes;
    for (int i = 0; table->retired && table->retired[i][0]; i++)
        name = strcmp(name, table->retired[i][0]) == 0 ? table->retired[i][1] : name;
    const size_t length = strcspn(name, ":");
    for (int row = 0; row < table->count; row++) {
        const lg_route *route = table->rows[row];
        if (strncmp(route->name, name, length) != 0 || route->name[length] != '\0')
            continue;
        char *end = NULL;
        const long variant = name[length] ? strtol(name + length + 1, &end, 10) : 0;
        if (name[length] && (*end || end == name + length + 1 || variant < 0 || variant >= route->variants))
            return LG_FAIL(LINALG_INVALID_ARGUMENT, "route is \"%s\"; expected a number below %d after the colon", name,
                           route->variants);
        *plan = (lg_plan){route, row, {.variant = (int)variant}};
        return LINALG_OK;
    }
    lg_text names = {0};
    for (int i = 0; i < table->count; i++)
        lg_text_add(&names, "%s%s", i > 0 ? ", " : "", table->rows[i]->name);
    return LG_FAIL(LINALG_INVALID_ARGUMENT, "route is \"%s\"; expected one of this device's: %s", name, names.chars);
}

lg_plan lg_plan_row(const lg_problem *problem, const lg_target *target, int row, int variant) {
    lg_plan_key key;
    const lg_route *route = lg_backend_for(target->type)->routes->rows[row];
    lg_plan plan = {route, row, lg_estimate_route(route, lg_make_key(problem, target->type, &key), target)};
    if (route->variants > 0)
        plan.estimate.variant = variant;
    return plan;
}

lg_plan lg_plan_without(const lg_problem *problem, const lg_target *target, lg_rows ruled_out) {
    lg_plan_key key;
    return lg_plan_cheapest(lg_make_key(problem, target->type, &key), target, ruled_out);
}

linalg_status lg_plan_problem(const lg_problem *problem, const lg_target *target, const char *forced, lg_plan *plan) {
    if (!forced) {
        *plan = lg_plan_without(problem, target, 0);
        return plan->route
                   ? LINALG_OK
                   : LG_FAIL(LINALG_UNSUPPORTED, "no %sroute can serve this problem; expected a larger scratch cap",
                             problem->batch_invariant ? "batch-invariant " : "");
    }
    LG_TRY(lg_find_route(target->type, forced, plan));
    *plan = lg_plan_row(problem, target, plan->row, plan->estimate.variant);
    if (plan->estimate.refusal)
        return LG_FAIL(LINALG_UNSUPPORTED, "route \"%s\" cannot serve this problem: %s", forced,
                       plan->estimate.refusal);
    return LINALG_OK;
}
