/* The parameters of kernel.cu. */
#ifndef LG_GPU_SOLVE_ELIMINATION_KERNEL_H
#define LG_GPU_SOLVE_ELIMINATION_KERNEL_H

#include "gpu/solve/common/matrix_copy.h"

/* A team's threads, and the rows or right-hand sides that each has. A team over 32 is a whole block. */
// clang-format off
#define LG_ELIMINATION_TEAMS(TEAM) \
    TEAM(1, 4) \
    TEAM(4, 2) \
    TEAM(8, 2) \
    TEAM(16, 2) \
    TEAM(32, 2) \
    TEAM(256, 1) \
    TEAM(256, 4)
// clang-format on

/* Each warp has two slots of this many elements, for offering a pivot. */
enum { LG_NOTE_REALS = 8 };

typedef struct {
    int team, threads, teams; /* the kind, and a block's */
    int team_reals, order_at, pivots_at, notes_at;
    lg_matrix_copy a, b, stores[2]; /* A by rows, the right-hand sides by columns */
    int store_count;
    int64_t sides, sides_each; /* in all, and of one block */
    lg_divisor parts;          /* blocks that share a matrix's sides */
    int64_t blocks;
    /* For a block of a larger matrix: nothing is scaled or reported, and pivots count from here. Else 0. */
    int first_pivot;
    lg_solver problem;
} lg_elimination;

LG_LAUNCHER lg_launch_elimination(const lg_elimination *work, void *stream);

#endif
