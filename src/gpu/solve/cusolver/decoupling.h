/* Permutes a symmetric matrix so that each of its decoupled blocks is contiguous. A Householder reduction, such as
   cuSOLVER's, then keeps them apart exactly. */
#ifndef LG_GPU_SOLVE_CUSOLVER_DECOUPLING_H
#define LG_GPU_SOLVE_CUSOLVER_DECOUPLING_H

#include "gpu/runtime/launcher.h"

enum { LG_WAS_PERMUTED = 1, LG_IS_GRADED };

typedef struct {
    lg_matrix x; /* column-major; its lower triangle, and later its eigenvectors */
    linalg_dtype dtype;
    int n;
    int64_t count;
    int32_t *swaps; /* n + 1 for each matrix: the place that each place changed with, and then 0 or one of the above */
} lg_decoupling;

LG_LAUNCHER lg_launch_decoupling(const lg_decoupling *work, void *stream);

/* Puts the eigenvectors' rows back. */
LG_LAUNCHER lg_launch_recoupling(const lg_decoupling *work, void *stream);

#endif
