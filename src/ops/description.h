/* A valid call of any operator, as sizes and strides in the caller's orientation. */
#ifndef LG_OPS_DESCRIPTION_H
#define LG_OPS_DESCRIPTION_H

#include "base/matrix.h"
#include "ops/operators.h"

typedef struct {
    float scale;
    int32_t zero_point;
} lg_affine;

typedef struct {
    linalg_dtype bias_dtype;
    linalg_activation activation;
    lg_affine affine[2], output; /* of A and B, where they have no vector; of D */
} lg_epilogue;

/* For GEMM, A is m x k and B is k x n. For a solver, A is m x n and there are k right-hand sides; syrk's A is n x k. */
typedef struct {
    linalg_operator op;
    linalg_dtype input, b_input, output;
    int64_t m, n, k;
    lg_batch batch;
    double alpha, beta;
    double rcond; /* of least squares; negative for the default */
    linalg_precision precision;
    bool batch_invariant, lapack_info;
    linalg_triangle triangle;
    lg_epilogue epilogue;
    const linalg_packed *packed; /* that B is, or NULL */
    unsigned operands;           /* those that are there */
    lg_matrix operand[LG_OPERANDS];
} lg_description;

/* Of a description's or an lg_gemm's operand that is not an index. */
#define lg_operand_dtype(problem, operand)                                                                             \
    ((operand) == LG_B || (operand) == LG_B_ZEROS           ? (problem)->b_input                                       \
     : (operand) == LG_C || (operand) == LG_D               ? (problem)->output                                        \
     : (operand) == LG_BIAS                                 ? (problem)->epilogue.bias_dtype                           \
     : (operand) == LG_A_SCALES || (operand) == LG_B_SCALES ? LINALG_F32                                               \
                                                            : (problem)->input)

linalg_dtype lg_dtype_of(const lg_description *call, int operand);

/* Whether there is nothing to write. Even an empty matrix has an info and a determinant. */
bool lg_is_empty(const lg_description *call);

/* Whether an output is the same view as an input, and is allowed to be. */
bool lg_replaces(const lg_description *call, int output, int input);

/* `axes` of the tensor are a matrix's, a vector's or none; the rest are the batch's. */
void lg_describe(const linalg_tensor *tensor, int axes, bool transpose, int batch_axes, lg_matrix *matrix);

#endif
