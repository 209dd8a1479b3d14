/* Unblocked Householder kernels for the driver's steps, on any GPU, with a block for each matrix. */
#ifndef LG_GPU_SOLVE_REFLECTORS_KERNELS_H
#define LG_GPU_SOLVE_REFLECTORS_KERNELS_H

#include "gpu/runtime/launcher.h"
#include "ops/solve/driver.h"

/* LG_GEQRF, LG_ORGQR or LG_ORMQR. */
LG_LAUNCHER lg_launch_small_reflections(const lg_step *step, const lg_gpu_model *gpu, void *stream);

LG_LAUNCHER lg_launch_least_norm(const lg_step *step, const lg_gpu_model *gpu, void *stream);

/* The lanes that share a column, and the threads of a block, for so many rows and columns. */
static inline int lg_lanes_for(int64_t rows) {
    int lanes = 2;
    while (lanes < 32 && lanes < (rows + 3) / 4)
        lanes *= 2;
    return lanes;
}

static inline int lg_reflecting_threads(int64_t rows, int64_t columns) {
    return (int)lg_min(lg_round_up(lg_lanes_for(rows) * lg_max(columns / 2, 1), 32), 512);
}

#endif
