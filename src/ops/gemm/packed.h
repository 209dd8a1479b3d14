#ifndef LG_OPS_GEMM_PACKED_H
#define LG_OPS_GEMM_PACKED_H

#include "ops/gemm/problem.h"
#include "runtime/scratch.h"

/* Zeros pad the copy's columns, and their number, to this many elements. */
enum { LG_PACKED_MULTIPLE = 16 };

struct linalg_packed {
    linalg_tensor tensor; /* k x n, with contiguous columns that start on chunks */
    lg_block memory;
    char *derived; /* what the device's routes have worked out from the columns, or NULL */
};

/* Without its device and data. */
linalg_tensor lg_packed_layout(linalg_dtype dtype, int64_t k, int64_t n);

/* Which column of the packed matrix this operand (LG_A or LG_B) starts at. Negative unless the operand is a run of
   whole packed columns. */
int64_t lg_packed_column(const lg_gemm *problem, int side);

#endif
