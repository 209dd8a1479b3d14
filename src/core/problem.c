#include "core/problem.h"

#include "solvers/signature.h"

lg_problem lg_product_of(const lg_problem *whole, lg_product product) {
    return (lg_problem){.input = whole->input,
                        .b_input = whole->input,
                        .output = whole->input,
                        .m = product.m,
                        .n = product.n,
                        .k = product.k,
                        .batch = whole->batch,
                        .a = product.a,
                        .b = product.b,
                        .c = product.d,
                        .d = product.d,
                        .alpha = product.alpha,
                        .beta = product.beta,
                        .scratch_cap = whole->scratch_cap};
}

bool lg_same_view(const lg_batch *batch, const lg_matrix *x, const lg_matrix *y, int64_t rows, int64_t columns) {
    bool same = x->data == y->data && (rows == 1 || x->row_stride == y->row_stride) &&
                (columns == 1 || x->column_stride == y->column_stride);
    for (int axis = 0; axis < batch->axes; axis++)
        same = same && (batch->shape[axis] == 1 || x->batch_strides[axis] == y->batch_strides[axis]);
    return same;
}

/* The textbook counts, to leading order. */
static double flops_of_one(const lg_problem *p) {
    const double k = (double)p->k;
    const double n = (double)lg_rank(p);
    const double longer = (double)lg_max(p->m, p->n);
    const double elimination = n * n * (longer - n / 3);
    switch (p->op) {
    case LINALG_GEMM: return 2 * n * longer * k;
    case LINALG_SYRK:
    case LINALG_TRMM:
    case LINALG_TRSM: return n * n * k;
    case LINALG_POTRF: return elimination / 2;
    case LINALG_POTRS:
    case LINALG_GETRS: return 2 * n * n * k;
    case LINALG_GETRI: return 2 * elimination;
    case LINALG_INVERSE: return 3 * elimination;
    case LINALG_QR:
    case LINALG_GELQF: return (lg_has(p, LG_D) ? 4 : 2) * elimination;
    case LINALG_SYEVD: return (lg_has(p, LG_D) ? 13 : 2) * elimination;
    case LINALG_GESVD: return lg_has(p, LG_D) ? n * n * (14 * longer + 8 * n) : 4 * elimination;
    default: return elimination + 2 * n * n * k;
    }
}

double lg_flops(const lg_problem *p) {
    return flops_of_one(p) * (double)lg_batch_count(&p->batch);
}

double lg_matrix_bytes(const lg_batch *batch, const lg_matrix *matrix, int64_t rows, int64_t columns,
                       linalg_dtype dtype) {
    double bytes = (double)rows * (double)columns * (double)lg_size_of(dtype);
    for (int axis = 0; axis < batch->axes; axis++)
        if (matrix->batch_strides[axis] != 0)
            bytes *= (double)batch->shape[axis];
    return bytes;
}

static double solver_bytes(const lg_problem *p) {
    double bytes = 0;
    for (int operand = LG_A; operand < LG_OPERANDS; operand++) {
        const lg_shape shape = lg_shape_of(p, operand);
        if (lg_has(p, operand))
            bytes += lg_matrix_bytes(&p->batch, lg_matrix_in(p, operand), shape.rows, shape.columns,
                                     lg_dtype_of(p, operand));
    }
    return bytes;
}

double lg_bytes(const lg_problem *p) {
    if (p->op != LINALG_GEMM)
        return solver_bytes(p);
    return lg_matrix_bytes(&p->batch, &p->a, p->m, p->k, p->input) +
           lg_matrix_bytes(&p->batch, &p->b, p->k, p->n, p->b_input) +
           lg_matrix_bytes(&p->batch, &p->d, p->m, p->n, p->output) +
           (p->beta != 0 ? lg_matrix_bytes(&p->batch, &p->c, p->m, p->n, p->output) : 0);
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

linalg_dtype lg_dtype_of(const lg_problem *p, int operand) {
    if (p->op != LINALG_GEMM)
        return operand == LG_PIVOTS || operand == LG_INFO ? LINALG_I32 : p->input;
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
