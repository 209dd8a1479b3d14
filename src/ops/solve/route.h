/* A route for solvers. */
#ifndef LG_OPS_SOLVE_ROUTE_H
#define LG_OPS_SOLVE_ROUTE_H

#include "ops/solve/problem.h"
#include "plan/family.h"

/* Its functions are as in lg_gemm_route. */
typedef struct {
    lg_route route;
    unsigned operators;
    const char *(*propose)(const lg_solver *problem, lg_search *search);
    linalg_status (*run)(linalg_context *ctx, const lg_solver *problem);
} lg_solver_route;

/* The traffic of a batch that goes this many matrices at a time. */
static inline lg_work lg_work_of_batch(const lg_solver *p, int64_t at_a_time) {
    const double calls = (double)lg_subbatch_count(p, at_a_time);
    return (lg_work){.calls = calls, .bytes = lg_solver_bytes(p) / calls};
}

extern const lg_family lg_solver_family;

#endif
