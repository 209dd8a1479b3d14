/* A GPU's peak rates, from its architecture. */
#ifndef LG_GPU_RUNTIME_RATES_H
#define LG_GPU_RUNTIME_RATES_H

#include "runtime/target.h"

#include <math.h>

/* Operations a second, without and with tensor cores. FP32 on them is TF32. */
double lg_scalar_rate(const lg_target *target, linalg_dtype dtype);
double lg_tensor_rate(const lg_target *target, linalg_dtype dtype);

/* On the busiest multiprocessor. */
static inline double lg_blocks_each(const lg_target *target, double blocks) {
    return ceil(blocks / target->gpu.multiprocessors);
}

#endif
