#ifndef LG_RUN_H
#define LG_RUN_H

#include "core/context.h"
#include "core/plan.h"

/* Carries out a call's plan. Unless it was forced, a route that gives up is replaced by the next best. */
linalg_status lg_run_plan(linalg_context *ctx, lg_gemm *problem, lg_plan plan, bool forced);

/* Runs one route within a call, and takes back its scratch memory. Routes use it to call one another. */
linalg_status lg_run_route(linalg_context *ctx, const lg_plan *plan, lg_gemm *problem);

#endif
