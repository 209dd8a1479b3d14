#include "base/matrix.h"

#include <limits.h>

bool lg_same_view(const lg_batch *batch, const lg_matrix *x, const lg_matrix *y, int64_t rows, int64_t columns) {
    bool same = x->data == y->data && (rows == 1 || x->row_stride == y->row_stride) &&
                (columns == 1 || x->column_stride == y->column_stride);
    for (int axis = 0; axis < batch->axes; axis++)
        same = same && (batch->shape[axis] == 1 || x->batch_strides[axis] == y->batch_strides[axis]);
    return same;
}

double lg_matrix_bytes(const lg_batch *batch, const lg_matrix *matrix, int64_t rows, int64_t columns,
                       linalg_dtype dtype) {
    double bytes = (double)rows * (double)columns * (double)lg_size_of(dtype);
    for (int axis = 0; axis < batch->axes; axis++)
        if (matrix->batch_strides[axis] != 0)
            bytes *= (double)batch->shape[axis];
    return bytes;
}

const char *lg_end_of(const lg_batch *batch, const lg_matrix *matrix, int64_t rows, int64_t columns,
                      linalg_dtype dtype) {
    if (!matrix->data || rows == 0 || columns == 0)
        return matrix->data;
    int64_t last = lg_max((rows - 1) * matrix->row_stride, 0) + lg_max((columns - 1) * matrix->column_stride, 0);
    for (int axis = 0; axis < batch->axes; axis++)
        last += lg_max((batch->shape[axis] - 1) * matrix->batch_strides[axis], 0);
    return matrix->data + (last + 1) * lg_size_of(dtype);
}

int lg_line_alignment(const lg_batch *batch, const lg_matrix *matrix, linalg_dtype dtype) {
    uint64_t strides = (uint64_t)(matrix->row_stride == 1 ? matrix->column_stride : matrix->row_stride);
    for (int axis = 0; axis < batch->axes; axis++)
        strides |= (uint64_t)matrix->batch_strides[axis];
    return lg_alignment((uintptr_t)matrix->data | strides * (uint64_t)lg_size_of(dtype), 256);
}

lg_blas_matrix lg_as_blas_matrix(const lg_matrix *matrix, int64_t rows, int64_t columns) {
    if (matrix->row_stride == 1 && matrix->column_stride >= rows)
        return (lg_blas_matrix){.valid = matrix->column_stride <= INT_MAX, .leading = matrix->column_stride};
    return (lg_blas_matrix){.valid = matrix->column_stride == 1 && matrix->row_stride >= columns &&
                                     matrix->row_stride <= INT_MAX,
                            .transposed = true,
                            .leading = matrix->row_stride};
}
