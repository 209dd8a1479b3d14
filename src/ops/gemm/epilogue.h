/* From a sum to an output. The CPU and the kernels share these, so quantized results have the same bits on both. */
#ifndef LG_OPS_GEMM_EPILOGUE_H
#define LG_OPS_GEMM_EPILOGUE_H

#include "half/convert.h"
#include "ops/gemm/problem.h"

#include <math.h>

/* Each smooth activation is relu(x) - t * tail(t), with t = |x| held where the tail has vanished. That form has no
   Inf times zero, and keeps a NaN. */
LG_INLINE double lg_activate(linalg_activation activation, double x) {
    if (activation == LINALG_NO_ACTIVATION)
        return x;
    const double rectified = x < 0 ? 0 : x;
    const double t = fmin(fabs(x), 1000.0);
    switch (activation) {
    case LINALG_GELU: return rectified - t * 0.5 * erfc(t * 0.70710678118654752);
    case LINALG_GELU_TANH: return rectified - t / (1 + exp(1.5957691216057308 * t * (1 + 0.044715 * t * t)));
    case LINALG_SILU: return rectified - t / (1 + exp(t));
    default: return rectified;
    }
}

#ifdef __CUDA_ARCH__
LG_INLINE float lg_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

LG_INLINE float lg_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
#else
#define lg_exp2(x) exp2f(x)
#define lg_reciprocal(x) (1 / (x))
#endif

LG_INLINE float lg_rectify(float x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(x));
    return x;
#else
    return x <= 0 ? 0 : x;
#endif
}

/* The same to within a few roundoffs of |x|, in about ten instructions. */
LG_INLINE float lg_activate_float(linalg_activation activation, float x) {
    if (activation == LINALG_NO_ACTIVATION)
        return x;
    const float rectified = lg_rectify(x);
    if (activation == LINALG_RELU)
        return rectified;
    const float t = fminf(fabsf(x), activation == LINALG_SILU ? 200.0F : 14.0F);
    if (activation == LINALG_GELU) {
        /* log2 of the normal distribution's tail, fitted so that the tail is within 1.2e-7. */
        const float high = fmaf(fmaf(1.77557168e-5F, t, -6.47761447e-4F), t, 7.7240523e-3F);
        const float exponent =
            fmaf(fmaf(fmaf(fmaf(high, t, -5.29267472e-2F), t, -0.459082733F), t, -1.15111686F), t, -1.0F);
        return fmaf(-t, lg_exp2(exponent), rectified);
    }
    const float exponent = t * (activation == LINALG_SILU ? 1.44269504F : fmaf(0.102943240F * t, t, 2.30220820F));
    return fmaf(-t, lg_reciprocal(1 + lg_exp2(exponent)), rectified);
}

LG_INLINE float lg_dequantize(int32_t sum, float a_scale, float b_scale, float alpha, float bias) {
    return fmaf((float)sum, alpha * (a_scale * b_scale), bias);
}

/* To nearest, ties to even, saturating; NaN gives the lowest value. */
LG_INLINE int32_t lg_requantize(float value, float inverse_scale, int32_t zero_point, linalg_dtype dtype) {
    const int32_t lowest = dtype == LINALG_U8 ? 0 : -128;
    const float least = (float)(lowest - zero_point);
    const float scaled = value * inverse_scale;
    const float raised = scaled > least ? scaled : least;
    return (int32_t)rintf(raised < least + 255 ? raised : least + 255) + zero_point;
}

/* One output of a problem. */
typedef struct {
    int64_t matrix, row, column;
} lg_place;

LG_INLINE int64_t lg_offset_at(const lg_gemm *p, const lg_matrix *matrix, lg_place at) {
    return lg_batch_offset(&p->batch, matrix, at.matrix) + lg_element_offset(matrix, at.row, at.column);
}

LG_INLINE const lg_matrix *lg_vector(const lg_gemm *p, int operand) {
    return &p->operand[operand];
}

LG_INLINE double lg_bias_at(const lg_gemm *p, lg_place at) {
    const lg_matrix *bias = lg_vector(p, LG_BIAS);
    return lg_has_vector(p, LG_BIAS) ? lg_load(p->epilogue.bias_dtype, bias->data, lg_offset_at(p, bias, at)) : 0;
}

/* `side` is LG_A or LG_B. */
LG_INLINE float lg_scale_at(const lg_gemm *p, int side, lg_place at) {
    const lg_matrix *scales = lg_vector(p, LG_A_SCALES + side);
    return lg_has_vector(p, LG_A_SCALES + side) ? ((const float *)scales->data)[lg_offset_at(p, scales, at)]
                                                : p->epilogue.affine[side].scale;
}

/* Normalizing may have made them A. */
LG_INLINE int lg_side_of_weights(const lg_gemm *p) {
    return lg_is_int8(p->input) ? LG_A : LG_B;
}

LG_INLINE int32_t lg_zero_point_at(const lg_gemm *p, int side, lg_place at) {
    const lg_matrix *zeros = lg_vector(p, LG_A_ZEROS + side);
    return lg_has_vector(p, LG_A_ZEROS + side)
               ? (int32_t)lg_load(side == LG_A ? p->input : p->b_input, zeros->data, lg_offset_at(p, zeros, at))
               : p->epilogue.affine[side].zero_point;
}

LG_INLINE double lg_c_at(const lg_gemm *p, lg_place at) {
    return p->beta != 0 ? lg_load(p->output, p->c.data, lg_offset_at(p, &p->c, at)) : 0;
}

/* Each writes one element of the output's dtype at `to`. */
LG_INLINE void lg_finish_double(const lg_gemm *p, double sum, lg_place at, void *to) {
    *(double *)to =
        lg_activate(p->epilogue.activation, fma(p->beta, lg_c_at(p, at), fma(p->alpha, sum, lg_bias_at(p, at))));
}

LG_INLINE void lg_finish_float(const lg_gemm *p, float sum, lg_place at, void *to) {
    const float value =
        fmaf((float)p->beta, (float)lg_c_at(p, at), fmaf((float)p->alpha, sum, (float)lg_bias_at(p, at)));
    lg_store(p->output, to, 0, lg_activate_float(p->epilogue.activation, value));
}

/* The sum is of the inputs less their zero points. */
LG_INLINE void lg_finish_integer(const lg_gemm *p, int32_t sum, lg_place at, void *to) {
    const lg_epilogue *e = &p->epilogue;
    if (p->output == LINALG_I32) {
        const int32_t total =
            (int32_t)((uint32_t)sum + (uint32_t)(int32_t)lg_bias_at(p, at) + (uint32_t)(int32_t)lg_c_at(p, at));
        *(int32_t *)to = e->activation == LINALG_RELU && total < 0 ? 0 : total;
        return;
    }
    float value = lg_dequantize(sum, lg_scale_at(p, LG_A, at), lg_scale_at(p, LG_B, at), (float)p->alpha,
                                (float)lg_bias_at(p, at));
    if (p->beta != 0)
        value = fmaf((float)p->beta, (float)lg_c_at(p, at), value);
    value = lg_activate_float(e->activation, value);
    if (lg_is_int8(p->output))
        *(uint8_t *)to = (uint8_t)lg_requantize(value, 1 / e->output.scale, e->output.zero_point, p->output);
    else
        lg_store(p->output, to, 0, value);
}

/* A double holds any sum exactly. */
LG_INLINE void lg_finish(const lg_gemm *p, double sum, lg_place at, void *to) {
    if (lg_sums_integers(p))
        lg_finish_integer(p, (int32_t)sum, at, to);
    else if (lg_has_int8_weights(p))
        lg_finish_float(p, (float)sum * lg_scale_at(p, lg_side_of_weights(p), at), at, to);
    else if (p->input == LINALG_F64)
        lg_finish_double(p, sum, at, to);
    else
        lg_finish_float(p, (float)sum, at, to);
}

#endif
