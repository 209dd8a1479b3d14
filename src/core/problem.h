/* A batch of products D = alpha * A * B + beta * C, as plain sizes and strides. */
#ifndef LG_PROBLEM_H
#define LG_PROBLEM_H

#include "core/arithmetic.h"
#include "core/dtype.h"

#include <linalg/gemm.h>

enum { LG_MAX_BATCH_AXES = LINALG_MAX_DIMS - 2 };

/* Strides are in elements, and zero along an axis that is broadcast. */
typedef struct {
    char *data;
    int64_t row_stride, column_stride;
    int64_t batch_strides[LG_MAX_BATCH_AXES];
} lg_matrix;

typedef struct {
    int axes;
    int64_t shape[LG_MAX_BATCH_AXES];
} lg_batch;

/* A is m x k and B is k x n. Routes see the canonical form that core/normalize.h describes. */
typedef struct {
    linalg_dtype input, output;
    int64_t m, n, k;
    lg_batch batch;
    lg_matrix a, b, c, d;
    double alpha, beta;
    linalg_precision precision;
    int64_t scratch_cap;
} lg_gemm;

typedef enum { LG_A, LG_B, LG_C, LG_D, LG_OPERANDS } lg_operand;

static inline lg_matrix *lg_matrix_of(lg_gemm *p, int operand) {
    return operand == LG_A ? &p->a : operand == LG_B ? &p->b : operand == LG_C ? &p->c : &p->d;
}

LG_INLINE int64_t lg_batch_count(const lg_batch *batch) {
    int64_t count = 1;
    for (int axis = 0; axis < batch->axes; axis++)
        count *= batch->shape[axis];
    return count;
}

/* Where matrix `index` of the batch starts, in elements. Axis 0 runs fastest. */
LG_INLINE int64_t lg_batch_offset(const lg_batch *batch, const lg_matrix *matrix, int64_t index) {
    int64_t offset = 0;
    int axis = 0;
    for (; axis + 1 < batch->axes; axis++) {
        offset += index % batch->shape[axis] * matrix->batch_strides[axis];
        index /= batch->shape[axis];
    }
    return offset + index * matrix->batch_strides[axis];
}

LG_INLINE int64_t lg_element_offset(const lg_matrix *matrix, int64_t row, int64_t column) {
    return row * matrix->row_stride + column * matrix->column_stride;
}

static inline lg_matrix lg_transposed(lg_matrix matrix) {
    const int64_t row_stride = matrix.row_stride;
    matrix.row_stride = matrix.column_stride;
    matrix.column_stride = row_stride;
    return matrix;
}

static inline bool lg_gemm_is_empty(const lg_gemm *p) {
    return p->m == 0 || p->n == 0 || lg_batch_count(&p->batch) == 0;
}

/* Whether C and D are the same view. */
bool lg_gemm_in_place(const lg_gemm *p);

double lg_gemm_flops(const lg_gemm *p);
/* Each distinct matrix read or written once. */
double lg_gemm_bytes(const lg_gemm *p);
double lg_matrix_bytes(const lg_batch *batch, const lg_matrix *matrix, int64_t rows, int64_t columns,
                       linalg_dtype dtype);

/* The largest power of two, up to 256, that divides the address of every line of the matrices of a batch. */
int lg_line_alignment(const lg_batch *batch, const lg_matrix *matrix, linalg_dtype dtype);

#endif
