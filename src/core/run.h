#ifndef LG_RUN_H
#define LG_RUN_H

#include "core/context.h"
#include "core/plan.h"

/* Normalizes, plans, runs and logs a valid call. `forced` names a route, or is NULL. Unless it was forced, a route that
   gives up is replaced by the next best. */
linalg_status lg_dispatch(linalg_context *ctx, lg_problem *problem, const char *forced, lg_plan *plan);

/* Runs a canonical problem by the plan that dispatching gave it. */
linalg_status lg_run_plan(linalg_context *ctx, lg_problem *problem, const lg_plan *plan);

/* The scratch memory that the same would take. */
linalg_status lg_scratch_need(const linalg_context *ctx, lg_problem *problem, const char *forced, size_t *bytes);

/* And its route, as quickly as a call would find it. */
linalg_status lg_route_for(linalg_context *ctx, lg_problem *problem, const char *forced, linalg_route *route);

/* Normalizes, plans and runs a problem as one step of a route, which has reserved the problem's scratch cap. */
linalg_status lg_run_step(linalg_context *ctx, lg_problem *problem);

/* Runs one route within a call, and takes back its scratch memory. Routes use it to call one another. */
linalg_status lg_run_route(linalg_context *ctx, const lg_plan *plan, lg_problem *problem);

#endif
