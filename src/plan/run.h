/* Runs a canonical problem by its plan. A route that gives up is replaced by the next best. */
#ifndef LG_PLAN_RUN_H
#define LG_PLAN_RUN_H

#include "plan/planner.h"

/* A whole call. A `forced` route has no replacement. */
linalg_status lg_run_plan(linalg_context *ctx, lg_problem *problem, const lg_plan *plan, bool forced);

/* Plans and runs a problem as one step of a route, which has reserved the problem's scratch cap. */
linalg_status lg_run_step(linalg_context *ctx, lg_problem *problem);

/* Runs one route within a call, and takes back its scratch memory. Routes use it to call one another. */
linalg_status lg_run_route(linalg_context *ctx, const lg_plan *plan, lg_problem *problem);

#endif
