/* The parameters of kernel.cu. */
#ifndef LG_GPU_SOLVE_HOUSEHOLDER_KERNEL_H
#define LG_GPU_SOLVE_HOUSEHOLDER_KERNEL_H

#include "gpu/solve/common/matrix_copy.h"

enum { LG_LARGEST_TEAM_BITS = 9, LG_LARGEST_TEAM = 1 << LG_LARGEST_TEAM_BITS };

typedef struct {
    int team_size, threads, teams; /* a team over 32 is a whole block */
    int team_reals, order_at, vectors_at;
    int spare_turns; /* as in the team's workspace */
    /* Matrices that shared memory cannot hold are here, with this many elements for each. Else NULL. */
    char *overflow;
    int64_t overflow_reals;
    lg_matrix_copy a, first_output, second_output; /* by columns */
    lg_solver problem;
} lg_householder;

LG_LAUNCHER lg_launch_householder(const lg_householder *work, void *stream);

#endif
