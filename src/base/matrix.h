/* A batch of strided matrices, as plain sizes and strides. */
#ifndef LG_BASE_MATRIX_H
#define LG_BASE_MATRIX_H

#include "base/dtype.h"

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

LG_INLINE lg_matrix lg_transposed(lg_matrix matrix) {
    const int64_t row_stride = matrix.row_stride;
    matrix.row_stride = matrix.column_stride;
    matrix.column_stride = row_stride;
    return matrix;
}

/* The block from this row and column on. */
static inline lg_matrix lg_block_of(lg_matrix matrix, linalg_dtype dtype, int64_t row, int64_t column) {
    matrix.data += lg_element_offset(&matrix, row, column) * lg_size_of(dtype);
    return matrix;
}

/* The same, from matrix `index` of the batch on. An absent operand stays absent. */
static inline lg_matrix lg_block_in_batch(const lg_batch *batch, lg_matrix matrix, linalg_dtype dtype, int64_t index,
                                          int64_t row, int64_t column) {
    if (matrix.data)
        matrix.data +=
            (lg_batch_offset(batch, &matrix, index) + lg_element_offset(&matrix, row, column)) * lg_size_of(dtype);
    return matrix;
}

bool lg_same_view(const lg_batch *batch, const lg_matrix *x, const lg_matrix *y, int64_t rows, int64_t columns);

/* With each distinct matrix counted once. */
double lg_matrix_bytes(const lg_batch *batch, const lg_matrix *matrix, int64_t rows, int64_t columns,
                       linalg_dtype dtype);

/* Just past the highest element. */
const char *lg_end_of(const lg_batch *batch, const lg_matrix *matrix, int64_t rows, int64_t columns,
                      linalg_dtype dtype);

/* The largest power of two, up to 256, that divides the address of every contiguous row or column of a batch. */
int lg_line_alignment(const lg_batch *batch, const lg_matrix *matrix, linalg_dtype dtype);

/* A matrix in the terms of column-major BLAS. */
typedef struct {
    bool valid; /* false if the strides have no BLAS form */
    bool transposed;
    int64_t leading;
} lg_blas_matrix;

lg_blas_matrix lg_as_blas_matrix(const lg_matrix *matrix, int64_t rows, int64_t columns);

#endif
