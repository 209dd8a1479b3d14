/* An operator applied to a batch of matrices, as plain sizes and strides. */
#ifndef LG_PROBLEM_H
#define LG_PROBLEM_H

#include "core/arithmetic.h"
#include "core/dtype.h"

#include <linalg/gemm.h>
#include <linalg/solvers.h>

enum { LG_MAX_BATCH_AXES = LINALG_MAX_DIMS - 2, LG_OPERATOR_COUNT = LINALG_GESVD + 1 };

/* Sets of operators. */
#define LG_OP(name) (1U << LINALG_##name)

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

/* GEMM's operands from LG_BIAS on are optional vectors: they broadcast to D, and vary along its rows or its columns.
   The other operators, the solvers, have operands of their own in those places. */
typedef enum {
    LG_A,
    LG_B,
    LG_C,
    LG_D,
    LG_BIAS,
    LG_A_SCALES,
    LG_B_SCALES,
    LG_A_ZEROS,
    LG_B_ZEROS,
    LG_OPERANDS,
    LG_SECOND = LG_BIAS,
    LG_VALUES,
    LG_PIVOTS,
    LG_INFO
} lg_operand;

typedef struct {
    float scale;
    int32_t zero_point;
} lg_affine;

typedef struct {
    linalg_dtype bias_dtype;
    linalg_activation activation;
    lg_affine affine[2], output; /* of A and B, where they have no vector; of D */
} lg_epilogue;

/* For GEMM, D = activation(alpha * A * B + bias + beta * C), where A is m x k and B is k x n. For a solver, A is m x n
   and there are k right-hand sides; syrk's A is n x k. Routes see the canonical form that core/normalize.h describes.
 */
typedef struct {
    linalg_operator op;
    linalg_dtype input, b_input, output; /* the inputs may be bytes of either sign, or float with a half */
    int64_t m, n, k;
    lg_batch batch;
    lg_matrix a, b, c, d;
    double alpha, beta;
    linalg_precision precision;
    bool batch_invariant;
    int variant; /* of the route that runs it, from its estimate */
    int64_t scratch_cap;
    const linalg_packed *packed; /* that A or B is part of, or NULL */
    lg_epilogue epilogue;
    linalg_triangle triangle;
    bool lapack_info;
    unsigned optional; /* a bit for each operand that is there; GEMM's A to D need none */
    lg_matrix extra[LG_OPERANDS - LG_BIAS];
} lg_problem;

LG_INLINE bool lg_has(const lg_problem *p, int operand) {
    return (operand < LG_BIAS && p->op == LINALG_GEMM) || p->optional >> operand & 1;
}

LG_INLINE int64_t lg_rank(const lg_problem *p) {
    return lg_min(p->m, p->n);
}

/* Loops over the operands stop here. Vectors that are absent have no strides. */
static inline int lg_operand_count(const lg_problem *p) {
    return p->optional ? LG_OPERANDS : LG_BIAS;
}

static inline lg_matrix *lg_matrix_of(lg_problem *p, int operand) {
    return operand == LG_A   ? &p->a
           : operand == LG_B ? &p->b
           : operand == LG_C ? &p->c
           : operand == LG_D ? &p->d
                             : &p->extra[operand - LG_BIAS];
}

static inline const lg_matrix *lg_matrix_in(const lg_problem *p, int operand) {
    return lg_matrix_of((lg_problem *)p, operand);
}

linalg_dtype lg_dtype_of(const lg_problem *p, int operand);

static inline bool lg_has_zero_points(const lg_problem *p, int side) {
    return lg_has(p, LG_A_ZEROS + side) || p->epilogue.affine[side].zero_point != 0;
}

/* Whether an output is more than BLAS's alpha * sum + beta * C, in the inputs' dtype or the sums'. */
LG_INLINE bool lg_has_epilogue(const lg_problem *p) {
    const lg_epilogue *e = &p->epilogue;
    if (p->optional || e->activation != LINALG_NO_ACTIVATION)
        return true;
    if (lg_is_byte(p->input))
        return p->output != LINALG_I32 || e->affine[LG_A].zero_point != 0 || e->affine[LG_B].zero_point != 0;
    return p->output != p->input && p->output != LINALG_F32;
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

LG_INLINE lg_matrix lg_transposed(lg_matrix matrix) {
    const int64_t row_stride = matrix.row_stride;
    matrix.row_stride = matrix.column_stride;
    matrix.column_stride = row_stride;
    return matrix;
}

/* Whether there is nothing to write. Even an empty matrix has an info and a determinant. */
static inline bool lg_is_empty(const lg_problem *p) {
    if (lg_has(p, LG_INFO) ? p->op != LINALG_GEMM : p->op == LINALG_DET || p->op == LINALG_SLOGDET)
        return lg_batch_count(&p->batch) == 0;
    return p->m == 0 || p->n == 0 || lg_batch_count(&p->batch) == 0 ||
           (p->op != LINALG_GEMM && lg_has(p, LG_B) && p->k == 0);
}

/* The block from this row and column on. */
static inline lg_matrix lg_block_of(lg_matrix matrix, linalg_dtype dtype, int64_t row, int64_t column) {
    matrix.data += lg_element_offset(&matrix, row, column) * lg_size_of(dtype);
    return matrix;
}

/* D = alpha * A * B + beta * D */
typedef struct {
    int64_t m, n, k;
    lg_matrix a, b, d;
    double alpha, beta;
} lg_product;

/* With the dtype, the batch and the scratch cap of `whole`. */
lg_problem lg_product_of(const lg_problem *whole, lg_product product);

bool lg_same_view(const lg_batch *batch, const lg_matrix *x, const lg_matrix *y, int64_t rows, int64_t columns);

static inline bool lg_gemm_in_place(const lg_problem *p) {
    return lg_same_view(&p->batch, &p->c, &p->d, p->m, p->n);
}

double lg_flops(const lg_problem *p);
/* Each distinct matrix read or written once. */
double lg_bytes(const lg_problem *p);
double lg_matrix_bytes(const lg_batch *batch, const lg_matrix *matrix, int64_t rows, int64_t columns,
                       linalg_dtype dtype);

/* Just past the highest element. */
const char *lg_end_of(const lg_batch *batch, const lg_matrix *matrix, int64_t rows, int64_t columns,
                      linalg_dtype dtype);

/* The largest power of two, up to 256, that divides the address of every line of the matrices of a batch. */
int lg_line_alignment(const lg_batch *batch, const lg_matrix *matrix, linalg_dtype dtype);

#endif
