/* The routes for small matrices, which the blocked route also uses on the blocks along the diagonal. */
#ifndef LG_GPU_SOLVE_COMMON_SMALL_ROUTES_H
#define LG_GPU_SOLVE_COMMON_SMALL_ROUTES_H

#include "ops/solve/route.h"

extern const lg_solver_route lg_gpu_elimination, lg_gpu_registers;

/* For a problem that the route takes. `first_pivot` is as in lg_elimination. */
linalg_status lg_eliminate_in_teams(linalg_context *ctx, const lg_solver *problem, int first_pivot);
linalg_status lg_eliminate_in_registers(linalg_context *ctx, const lg_solver *problem, int first_pivot);

/* The state of their pieces. */
typedef struct {
    linalg_context *ctx;
    int first_pivot;
} lg_elimination_request;

#endif
