/* Chooses a route. Pure functions of the problem and the target: they touch no device. */
#ifndef LG_PLAN_PLANNER_H
#define LG_PLAN_PLANNER_H

#include "plan/problem.h"
#include "plan/route.h"
#include "runtime/target.h"

typedef struct {
    const lg_route *route; /* NULL if there is none */
    int row;
    lg_estimate estimate;
} lg_plan;

lg_estimate lg_estimate_route(const lg_route *route, const lg_problem *problem, const lg_target *target);

/* The cheapest route that can serve the problem and is not ruled out. */
lg_plan lg_plan_cheapest(const lg_problem *problem, const lg_target *target, lg_rows ruled_out);

/* The same among some routes, for a route that prepares the operands and leaves the product to them. */
lg_plan lg_plan_among(const lg_problem *problem, const lg_target *target, bool (*wanted)(const lg_route *route));

/* Such a route keeps that plan in its own variant. */
static inline int lg_plan_as_variant(const lg_plan *plan) {
    return plan->estimate.variant * LG_MOST_ROUTES + plan->row;
}

static inline lg_plan lg_plan_in_variant(const lg_route_table *table, int variant) {
    return (lg_plan){
        table->rows[variant % LG_MOST_ROUTES], variant % LG_MOST_ROUTES, {.variant = variant / LG_MOST_ROUTES}};
}

linalg_status lg_find_route(linalg_device_type device, const char *name, lg_plan *plan);

/* The rest plan a call, and let the estimates see only its key. */
lg_plan lg_plan_row(const lg_problem *problem, const lg_target *target, int row, int variant);
lg_plan lg_plan_without(const lg_problem *problem, const lg_target *target, lg_rows ruled_out);

/* The route called `forced`, or the cheapest when that is NULL. */
linalg_status lg_plan_problem(const lg_problem *problem, const lg_target *target, const char *forced, lg_plan *plan);

#endif
