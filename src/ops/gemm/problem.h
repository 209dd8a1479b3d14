/* A batch of matrix products. */
#ifndef LG_OPS_GEMM_PROBLEM_H
#define LG_OPS_GEMM_PROBLEM_H

#include "ops/description.h"

#define LG_MATRIX_OPERANDS ((1U << LG_BIAS) - 1)

/* D = activation(alpha * A * B + bias + beta * C), where A is m x k and B is k x n. Routes see the canonical form that
   normalize.h describes. */
typedef struct {
    LG_PROBLEM_HEAD;
    linalg_dtype b_input, output; /* the inputs may differ: INT8 in sign, FP32 with 16 bits, or a float with INT8 */
    linalg_precision precision;
    /* For a factorization's products, whose inputs have rounding errors of their own. Sums that cancel then need no
       more than the usual error bound; and in an orthogonal one, neither do sums of only a few terms. */
    bool tolerates_cancellation, tolerates_short_sums;
    int64_t m, n, k;
    lg_batch batch;
    double alpha, beta;
    const linalg_packed *packed; /* that A or B is part of, or NULL */
    lg_epilogue epilogue;
    unsigned vectors; /* those of the operands from LG_BIAS on that are there; the others have no strides */
    union {
        struct {
            lg_matrix a, b, c, d, bias;
        };
        lg_matrix operand[LG_GEMM_OPERANDS];
    };
} lg_gemm;

LG_INLINE bool lg_has_vector(const lg_gemm *p, int operand) {
    return p->vectors >> operand & 1;
}

/* Loops over the operands stop here. */
static inline int lg_operand_count(const lg_gemm *p) {
    return p->vectors ? LG_GEMM_OPERANDS : LG_BIAS;
}

static inline bool lg_has_zero_points(const lg_gemm *p, int side) {
    return lg_has_vector(p, LG_A_ZEROS + side) || p->epilogue.affine[side].zero_point != 0;
}

/* Whether an output is more than BLAS's alpha * sum + beta * C, in the inputs' dtype or the sums'. */
LG_INLINE bool lg_has_epilogue(const lg_gemm *p) {
    const lg_epilogue *e = &p->epilogue;
    if (p->vectors || e->activation != LINALG_NO_ACTIVATION)
        return true;
    if (lg_is_int8(p->input))
        return p->output != LINALG_I32 || e->affine[LG_A].zero_point != 0 || e->affine[LG_B].zero_point != 0;
    return p->output != p->input && p->output != LINALG_F32;
}

/* These take a problem or a description. Otherwise an INT8 input is a matrix of weights, which is widened to float. */
#define lg_sums_integers(p) (lg_is_int8((p)->input) && lg_is_int8((p)->b_input))
#define lg_has_int8_weights(p) (lg_is_int8((p)->input) != lg_is_int8((p)->b_input))

static inline bool lg_mixes_inputs(const lg_gemm *p) {
    return p->input != p->b_input && !lg_sums_integers(p);
}

static inline bool lg_gemm_in_place(const lg_gemm *p) {
    return lg_same_view(&p->batch, &p->c, &p->d, p->m, p->n);
}

/* D = alpha * A * B + beta * D */
typedef struct {
    int64_t m, n, k;
    lg_matrix a, b, d;
    double alpha, beta;
} lg_product;

lg_gemm lg_gemm_of(lg_product product, linalg_dtype dtype, lg_batch batch, int64_t scratch_cap);

double lg_gemm_flops(const lg_gemm *p);
/* With each distinct matrix read or written once. */
double lg_gemm_bytes(const lg_gemm *p);

#endif
