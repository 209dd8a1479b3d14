#ifndef LG_GPU_GEMM_WGMMA_ROUTE_H
#define LG_GPU_GEMM_WGMMA_ROUTE_H

#include "ops/gemm/problem.h"
#include "plan/route.h"

/* Whether TMA can load operand `side` (LG_A or LG_B) where it lies. */
bool lg_tma_takes(const lg_gemm *problem, int side);

bool lg_is_wgmma_route(const lg_route *route);

#endif
