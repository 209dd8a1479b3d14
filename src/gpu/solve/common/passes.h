/* The passes of solvers/passes.h, LAPACK's row swaps, and a sort of eigenvalues. */
#ifndef LG_GPU_SOLVE_COMMON_PASSES_H
#define LG_GPU_SOLVE_COMMON_PASSES_H

#include "gpu/runtime/launcher.h"
#include "ops/solve/passes.h"
#include "ops/solve/plain_triangular.h"

enum { LG_MOST_SWAPPED_ROWS = 1024 };

/* Row k of x changes places with row pivots[k] - first_pivot, for each k below `swaps`. */
typedef struct {
    lg_matrix x;
    linalg_dtype dtype;
    int rows, swaps, first_pivot;
    int64_t columns, count;
    const int32_t *pivots;
    int64_t pivots_apart;
    bool backwards;
} lg_swaps;

/* Makes each matrix's values ascend. Their columns of `vectors`, which may have no rows, go with them. */
typedef struct {
    char *values;
    lg_matrix vectors;
    linalg_dtype dtype;
    int rows, columns;
    int64_t count;
} lg_ordering;

LG_LAUNCHER lg_launch_transfer(const lg_transfer *work, void *stream);
LG_LAUNCHER lg_launch_inspection(const lg_transfer *work, void *stream);
LG_LAUNCHER lg_launch_judgement(const lg_judgement *work, void *stream);
LG_LAUNCHER lg_launch_signing(const lg_signing *work, void *stream);
LG_LAUNCHER lg_launch_column_scaling(const lg_column_scaling *work, void *stream);
/* After a vendor's call, for the cases of solvers/plain_triangular.h. `b` must not be the output. */
LG_LAUNCHER lg_launch_trmm_repair(const lg_triangular_system *work, void *stream);
LG_LAUNCHER lg_launch_solution_repair(const lg_triangular_system *work, void *stream);
LG_LAUNCHER lg_launch_ordering(const lg_ordering *work, void *stream);
LG_LAUNCHER lg_launch_swaps(const lg_swaps *work, void *stream);

#endif
