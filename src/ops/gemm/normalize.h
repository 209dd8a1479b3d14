/* The only code that knows about the transposes of a product, its broadcasts and the row-major/column-major swap. */
#ifndef LG_OPS_GEMM_NORMALIZE_H
#define LG_OPS_GEMM_NORMALIZE_H

#include "ops/batch.h"
#include "ops/gemm/problem.h"

void lg_gemm_described(const lg_description *call, int64_t scratch_cap, lg_gemm *problem);

/* Rewrites a non-empty problem into the canonical form, which computes the same:
   - D's strides are positive, and its row stride is the smaller: column-major, as BLAS has it;
   - batch axes that can be merged, or folded into m or n, are; axis 0 is the longest; there is at least one;
   - an axis of size 1 has the stride that a dense matrix would have, or 0 if it is a batch axis;
   - alpha and beta are rounded to the compute dtype; k is 0 when alpha is; C is D when beta is 0. */
void lg_gemm_normalize(lg_gemm *problem);

/* D^T = B^T A^T, for kernels that take any strides and want a certain side to be the long one. */
void lg_gemm_transpose(lg_gemm *p);

static inline lg_batched_operands lg_gemm_operands(lg_gemm *p) {
    return (lg_batched_operands){&p->batch, p->operand, lg_operand_count(p)};
}

typedef struct {
    lg_blas_matrix a, b, d;
} lg_blas_form;

lg_blas_form lg_as_blas(const lg_gemm *problem);

/* NULL if a BLAS with 32-bit sizes can take the operands where they are, else the reason. */
const char *lg_blas_refusal(const lg_gemm *problem);

#endif
