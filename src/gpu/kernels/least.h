/* Cholesky, LU and substitution for the least matrices. A thread holds a whole matrix in its registers, and solves for
   one right-hand side, so the threads of a matrix all factor it and never meet. */
#ifndef LG_KERNELS_LEAST_H
#define LG_KERNELS_LEAST_H

#include "gpu/kernels/launcher.h"

enum { LG_LEAST_SIDE = 4 };

typedef struct {
    lg_divisor threads_each; /* for an inverse a power of two, so that one warp has all of a matrix */
    unsigned threads;
    lg_problem problem; /* square, with one batch axis */
} lg_least;

LG_LAUNCHER lg_launch_least(const lg_least *work, void *stream);

#endif
