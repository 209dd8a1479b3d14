#include "core/problem.h"

bool lg_gemm_in_place(const lg_gemm *p) {
    bool same = p->c.data == p->d.data && (p->m == 1 || p->c.row_stride == p->d.row_stride) &&
                (p->n == 1 || p->c.column_stride == p->d.column_stride);
    for (int axis = 0; axis < p->batch.axes; axis++)
        same = same && (p->batch.shape[axis] == 1 || p->c.batch_strides[axis] == p->d.batch_strides[axis]);
    return same;
}

double lg_gemm_flops(const lg_gemm *p) {
    return 2.0 * (double)p->m * (double)p->n * (double)p->k * (double)lg_batch_count(&p->batch);
}

double lg_matrix_bytes(const lg_batch *batch, const lg_matrix *matrix, int64_t rows, int64_t columns,
                       linalg_dtype dtype) {
    double bytes = (double)rows * (double)columns * (double)lg_size_of(dtype);
    for (int axis = 0; axis < batch->axes; axis++)
        if (matrix->batch_strides[axis] != 0)
            bytes *= (double)batch->shape[axis];
    return bytes;
}

double lg_gemm_bytes(const lg_gemm *p) {
    return lg_matrix_bytes(&p->batch, &p->a, p->m, p->k, p->input) +
           lg_matrix_bytes(&p->batch, &p->b, p->k, p->n, p->b_input) +
           lg_matrix_bytes(&p->batch, &p->d, p->m, p->n, p->output) +
           (p->beta != 0 ? lg_matrix_bytes(&p->batch, &p->c, p->m, p->n, p->output) : 0);
}

int lg_line_alignment(const lg_batch *batch, const lg_matrix *matrix, linalg_dtype dtype) {
    uint64_t strides = (uint64_t)(matrix->row_stride == 1 ? matrix->column_stride : matrix->row_stride);
    for (int axis = 0; axis < batch->axes; axis++)
        strides |= (uint64_t)matrix->batch_strides[axis];
    return lg_alignment((uintptr_t)matrix->data | strides * (uint64_t)lg_size_of(dtype), 256);
}

linalg_dtype lg_dtype_of(const lg_gemm *p, int operand) {
    switch (operand) {
    case LG_A:
    case LG_A_ZEROS: return p->input;
    case LG_B:
    case LG_B_ZEROS: return p->b_input;
    case LG_C:
    case LG_D: return p->output;
    case LG_BIAS: return p->epilogue.bias_dtype;
    default: return LINALG_F32;
    }
}
