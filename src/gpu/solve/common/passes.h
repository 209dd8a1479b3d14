/* The passes of ops/solve/passes.h, and a sort of eigenvalues. */
#ifndef LG_GPU_SOLVE_COMMON_PASSES_H
#define LG_GPU_SOLVE_COMMON_PASSES_H

#include "gpu/runtime/launcher.h"
#include "ops/solve/passes.h"
#include "ops/solve/plain_triangular.h"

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
/* After a vendor's call, for the cases of ops/solve/plain_triangular.h. `b` must not be the output. */
LG_LAUNCHER lg_launch_trmm_repair(const lg_triangular_system *work, void *stream);
LG_LAUNCHER lg_launch_solution_repair(const lg_triangular_system *work, void *stream);
LG_LAUNCHER lg_launch_ordering(const lg_ordering *work, void *stream);

#endif
