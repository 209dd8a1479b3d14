/* The passes of solvers/passes.h on the calling thread. They ignore the engine's state. */
#ifndef LG_CPU_PASSES_H
#define LG_CPU_PASSES_H

#include "solvers/passes.h"

linalg_status lg_cpu_transfer(void *state, const lg_transfer *transfer);
linalg_status lg_cpu_inspect(void *state, const lg_transfer *source);
linalg_status lg_cpu_judge(void *state, const lg_judgement *judgement);
linalg_status lg_cpu_sign(void *state, const lg_signing *signing);

#endif
