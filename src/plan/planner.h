/* Chooses a route. Pure functions of the problem and the target: they touch no device. */
#ifndef LG_PLAN_PLANNER_H
#define LG_PLAN_PLANNER_H

#include "plan/search.h"

typedef struct {
    const lg_route *route; /* NULL if there is none */
    int row;
    lg_estimate estimate;
} lg_plan;

lg_estimate lg_estimate_route(const lg_route *route, const lg_problem *problem, const lg_target *target);

/* The same, and `observer` sees each of the candidates. */
lg_estimate lg_observe_row(int row, const lg_problem *problem, const lg_target *target, const lg_observer *observer);

/* The cheapest route that can serve the problem and is not ruled out. */
lg_plan lg_plan_cheapest(const lg_problem *problem, const lg_target *target, lg_rows ruled_out);

/* The same among some routes, for a route that prepares the operands and leaves the product to them. */
lg_plan lg_plan_among(const lg_problem *problem, const lg_target *target, bool (*wanted)(const lg_route *route));

/* Such a route keeps that plan as its detail. There is room for two levels. */
enum { LG_MOST_VARIANTS = 4096 };

static inline int lg_plan_as_detail(const lg_plan *plan) {
    return (plan->estimate.detail * LG_MOST_VARIANTS + plan->estimate.variant) * LG_MOST_ROUTES + plan->row;
}

static inline lg_plan lg_plan_in_detail(const lg_route_table *table, int detail) {
    const int rest = detail / LG_MOST_ROUTES;
    return (lg_plan){table->rows[detail % LG_MOST_ROUTES],
                     detail % LG_MOST_ROUTES,
                     {.variant = rest % LG_MOST_VARIANTS, .detail = rest / LG_MOST_VARIANTS}};
}

linalg_status lg_find_route(linalg_device_type device, const char *name, lg_plan *plan);

/* The rest plan a call, and let the estimates see only its key. */
lg_plan lg_plan_row(const lg_problem *problem, const lg_target *target, int row, int variant);
lg_plan lg_plan_without(const lg_problem *problem, const lg_target *target, lg_rows ruled_out);

/* The route called `forced`, or the cheapest when that is NULL. */
linalg_status lg_plan_problem(const lg_problem *problem, const lg_target *target, const char *forced, lg_plan *plan);

#endif
