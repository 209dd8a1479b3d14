/* A route for solvers. */
#ifndef LG_OPS_SOLVE_ROUTE_H
#define LG_OPS_SOLVE_ROUTE_H

#include "ops/solve/problem.h"
#include "plan/family.h"

/* Its functions are as in lg_gemm_route. */
typedef struct {
    lg_route route;
    unsigned operators;
    lg_estimate (*estimate)(const lg_solver *problem, const lg_target *target);
    linalg_status (*run)(linalg_context *ctx, const lg_solver *problem);
} lg_solver_route;

extern const lg_family lg_solver_family;

#endif
