/* The only code that knows about transposes, broadcasting, axes of size 1 and the row-major/column-major swap. */
#ifndef LG_NORMALIZE_H
#define LG_NORMALIZE_H

#include "core/validate.h"

/* `axes` of the tensor are a matrix's, a vector's or none; the rest are the batch's. */
void lg_describe(const linalg_tensor *tensor, int axes, bool transpose, int batch_axes, lg_matrix *matrix);

/* A valid call in the caller's own orientation, with transposes and broadcasts turned into strides. */
void lg_gemm_from_call(const lg_gemm_call *call, int64_t scratch_cap, lg_problem *problem);

/* Rewrites a non-empty problem into the canonical form, which computes the same:
   - D's strides are positive, and its row stride is the smaller: column-major, as BLAS has it;
   - batch axes that can be merged, or folded into m or n, are; axis 0 is the longest; there is at least one;
   - an axis of size 1 has the stride that a dense matrix would have, or 0 if it is a batch axis;
   - alpha and beta are rounded to the compute dtype; k is 0 when alpha is; C is D when beta is 0. */
void lg_gemm_normalize(lg_problem *problem);

/* The same for a solver, with the batch axes and the axes of size 1 as above:
   - trmm and trsm apply A, as it is, from the left; with alpha = 0 they become a GEMM that stores zeros;
   - syrk's A is n x k, and k is 0 when alpha is; Cholesky factors are lower; gelqf becomes qr;
   - eigenvectors and singular vectors are columns; gesvd has m >= n, and `transpose` if it was given the transpose. */
void lg_normalize_solver(lg_problem *p);

static inline void lg_normalize(lg_problem *problem) {
    (problem->op == LINALG_GEMM ? lg_gemm_normalize : lg_normalize_solver)(problem);
}

/* Whether batch axis `axis` of `matrix` carries on where an axis of this size and stride ends. */
static inline bool lg_continues(const lg_matrix *matrix, int axis, int64_t size, int64_t stride) {
    return size == 1 || matrix->batch_strides[axis] == size * stride;
}

/* Steps that the two share. `fold` may absorb a batch axis into the problem's sizes, and says whether it did. */
void lg_simplify_batch(lg_problem *p, bool (*fold)(lg_problem *p, int axis));
void lg_settle_unit_axes(lg_matrix *matrix, int64_t rows, int64_t columns);

/* D^T = B^T A^T, for kernels that take any strides and want a certain side to be the long one. */
void lg_gemm_transpose(lg_problem *p);

/* One operand of a canonical problem in the terms of column-major BLAS. */
typedef struct {
    bool valid; /* false if the strides have no BLAS form */
    bool transposed;
    int64_t leading;
} lg_blas_matrix;

typedef struct {
    lg_blas_matrix a, b, d;
} lg_blas_form;

lg_blas_matrix lg_as_blas_matrix(const lg_matrix *matrix, int64_t rows, int64_t columns);
lg_blas_form lg_as_blas(const lg_problem *problem);

/* NULL if a BLAS with 32-bit sizes can take the operands where they are, else the reason. */
const char *lg_blas_refusal(const lg_problem *problem);

#endif
