/* QR, eigenvalues and singular values in one launch, by the teams of solvers/team_reflectors.h. */
#ifndef LG_GPU_SOLVE_HOUSEHOLDER_KERNEL_H
#define LG_GPU_SOLVE_HOUSEHOLDER_KERNEL_H

#include "gpu/solve/common/matrix_copy.h"

enum { LG_LARGEST_TEAM_BITS = 9, LG_LARGEST_TEAM = 1 << LG_LARGEST_TEAM_BITS };

typedef struct {
    int team_size, threads, teams; /* a team over 32 is a whole block */
    int team_reals, order_at, vectors_at;
    int spare_turns; /* as in the team's workspace */
    /* Sheets that shared memory cannot hold are here, this many reals to a matrix. Else NULL. */
    char *overflow;
    int64_t overflow_reals;
    lg_sheet a, first_output, second_output; /* by columns */
    lg_solver problem;
} lg_orthogonal;

LG_LAUNCHER lg_launch_orthogonal(const lg_orthogonal *work, void *stream);

#endif
