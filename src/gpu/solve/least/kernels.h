/* The parameters of elimination.cu and qr.cu. */
#ifndef LG_GPU_SOLVE_LEAST_KERNELS_H
#define LG_GPU_SOLVE_LEAST_KERNELS_H

#include "gpu/runtime/launcher.h"
#include "ops/solve/problem.h"

enum { LG_LEAST_SIDE = 4, LG_LEAST_THREADS = 128 };

typedef struct {
    lg_divisor threads_each; /* for an inverse a power of two, so that one warp has all of a matrix */
    unsigned threads;
    bool by_warps;     /* each thread has its own matrix, and a warp moves them together */
    lg_solver problem; /* with one batch axis; square, except for QR */
} lg_least;

LG_LAUNCHER lg_launch_least(const lg_least *work, void *stream);
LG_LAUNCHER lg_launch_least_qr(const lg_least *work, void *stream);

#endif
