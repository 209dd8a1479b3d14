/* The passes of solvers/passes.h that vector/transfers.h does not have. They ignore the engine's state. */
#ifndef LG_CPU_SOLVE_PASSES_H
#define LG_CPU_SOLVE_PASSES_H

#include "ops/solve/passes.h"

linalg_status lg_cpu_judge(void *state, const lg_judgement *judgement);
linalg_status lg_cpu_sign(void *state, const lg_signing *signing);

#endif
