/* From a call's description to its family's canonical problem. */
#ifndef LG_OPS_CANONICAL_H
#define LG_OPS_CANONICAL_H

#include "ops/gemm/problem.h"
#include "ops/solve/problem.h"

typedef union {
    lg_problem head;
    lg_gemm gemm;
    lg_solver solver;
} lg_any_problem;

/* An empty call is only copied. */
void lg_normalize(const lg_description *call, int64_t scratch_cap, lg_any_problem *problem);

#endif
