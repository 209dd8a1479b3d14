/* The small route of the eliminations, for the blocked route, which uses it on the blocks along the diagonal. */
#ifndef LG_GPU_ELIMINATION_H
#define LG_GPU_ELIMINATION_H

#include "core/route.h"

extern const lg_route lg_gpu_elimination;

/* For a problem that the route takes. `first_pivot` is as in lg_elimination. */
linalg_status lg_eliminate(linalg_context *ctx, const lg_problem *problem, int first_pivot);

#endif
