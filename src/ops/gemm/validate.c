#include "ops/gemm/validate.h"

#include "base/options.h"
#include "base/tensor.h"
#include "ops/gemm/packed.h"

#include <inttypes.h>

const char *const lg_vector_names[] = {"options.bias", "options.a_quantization.scales", "options.b_quantization.scales",
                                       "options.a_quantization.zero_points", "options.b_quantization.zero_points"};

linalg_status lg_apply_options(const linalg_gemm_options *given, lg_gemm_call *call) {
    linalg_gemm_options options;
    LG_TRY(lg_read_options(given, &options, sizeof options));
    if (options.packed_b && (call->b || options.transpose_b))
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "options.packed_b is set; expected b to be NULL, and no transpose_b");
    if (options.d_quantization.scales || options.d_quantization.zero_points)
        return LG_FAIL(LINALG_UNSUPPORTED, "options.d_quantization has a tensor; expected numbers only");
    const linalg_quantization *a = &options.a_quantization;
    const linalg_quantization *b = &options.b_quantization;
    *call = (lg_gemm_call){call->a,
                           options.packed_b ? &options.packed_b->tensor : call->b,
                           call->c,
                           call->d,
                           call->a_name,
                           call->b_name,
                           call->d_name,
                           .alpha = options.alpha ? *options.alpha : 1,
                           .beta = options.beta ? *options.beta
                                   : call->c    ? 1
                                                : 0,
                           .transpose_a = options.transpose_a,
                           .transpose_b = options.transpose_b,
                           .precision = options.precision,
                           .route = options.route,
                           .vector = {options.bias, a->scales, b->scales, a->zero_points, b->zero_points},
                           .activation = options.activation,
                           .batch_invariant = options.batch_invariant,
                           .packed = options.packed_b,
                           .affine = {{a->scale, a->zero_point},
                                      {b->scale, b->zero_point},
                                      {options.d_quantization.scale, options.d_quantization.zero_point}}};
    return LINALG_OK;
}

static linalg_status check_operand(const linalg_tensor *tensor, const char *name, int min_ndim, linalg_device device) {
    LG_TRY(lg_check_descriptor(tensor, name, min_ndim));
    return lg_check_device(tensor, name, device);
}

static linalg_status check_dtype_among(const linalg_tensor *tensor, const char *name, unsigned allowed,
                                       const char *because, linalg_dtype cause) {
    if (LG_DTYPE(tensor->dtype) & allowed)
        return LINALG_OK;
    lg_text names = {0};
    for (int dtype = 0; dtype < LG_DTYPE_COUNT; dtype++)
        if (LG_DTYPE(dtype) & allowed)
            lg_text_add(&names, "%s%s",
                        names.length == 0      ? ""
                        : allowed >> dtype > 1 ? ", "
                                               : " or ",
                        linalg_dtype_name((linalg_dtype)dtype));
    return LG_FAIL(LINALG_DTYPE_MISMATCH, "%s has dtype %s; expected %s, as %s has %s", name,
                   linalg_dtype_name(tensor->dtype), names.chars, because, linalg_dtype_name(cause));
}

static linalg_status check_dtypes(const lg_gemm_call *call) {
    const linalg_dtype input = call->a->dtype;
    const linalg_dtype output = call->d->dtype;
    const unsigned floats = LG_DTYPE(LINALG_F32) | LG_16_BIT_FLOATS;
    if (input == LINALG_I32)
        return LG_FAIL(LINALG_UNSUPPORTED, "%s has dtype i32; expected f16, bf16, f32, f64, i8 or u8", call->a_name);
    const unsigned outputs = input == LINALG_F64 ? LG_DTYPE(input)
                             : lg_is_int8(input) ? floats | LG_INT8S | LG_DTYPE(LINALG_I32)
                                                 : floats;
    LG_TRY(check_dtype_among(call->b, call->b_name,
                             lg_is_int8(input) ? LG_INT8S
                             : input == LINALG_F64
                                 ? LG_DTYPE(input)
                                 : (input == LINALG_F32 ? floats : LG_DTYPE(input)) | LG_DTYPE(LINALG_I8),
                             call->a_name, input));
    LG_TRY(check_dtype_among(call->d, call->d_name, outputs, call->a_name, input));
    if (call->c)
        LG_TRY(check_dtype_among(call->c, "c", LG_DTYPE(output), call->d_name, output));

    const linalg_dtype causes[] = {output, input, call->b->dtype, input, call->b->dtype};
    const char *const because[] = {call->d_name, call->a_name, call->b_name, call->a_name, call->b_name};
    const unsigned allowed[] = {output == LINALG_F64 || output == LINALG_I32 ? LG_DTYPE(output) : floats,
                                LG_DTYPE(LINALG_F32), LG_DTYPE(LINALG_F32), LG_DTYPE(input), LG_DTYPE(call->b->dtype)};
    for (int i = 0; i < LG_COUNT(call->vector); i++)
        if (call->vector[i])
            LG_TRY(check_dtype_among(call->vector[i], lg_vector_names[i], allowed[i], because[i], causes[i]));
    return LINALG_OK;
}

/* Of the axes `first_from_end` or more places before the last. */
static linalg_status check_broadcast(const linalg_tensor *tensor, const char *name, const lg_gemm_call *call,
                                     int first_from_end) {
    for (int from_end = first_from_end; from_end < tensor->ndim; from_end++) {
        const int64_t size = lg_size_from_end(tensor, from_end);
        const int64_t wanted = lg_size_from_end(call->d, from_end);
        if (size != 1 && size != wanted)
            return LG_FAIL(LINALG_SHAPE_MISMATCH,
                           "%s has shape %s, with size %" PRId64 " on axis %d; expected 1 or %" PRId64
                           ", to broadcast to %s of shape %s",
                           name, lg_shape_text(tensor).chars, size, tensor->ndim - 1 - from_end, wanted, call->d_name,
                           lg_shape_text(call->d).chars);
    }
    return LINALG_OK;
}

static linalg_status check_vector(const lg_gemm_call *call, int operand) {
    const linalg_tensor *vector = call->vector[operand - LG_BIAS];
    const char *name = lg_vector_names[operand - LG_BIAS];
    const bool by_row = lg_size_from_end(vector, 1) > 1 && vector->strides[vector->ndim - 2] != 0;
    const bool by_column = lg_size_from_end(vector, 0) > 1 && vector->strides[vector->ndim - 1] != 0;
    const bool of_a = operand == LG_A_SCALES || operand == LG_A_ZEROS;
    if (operand == LG_BIAS ? by_row && by_column : of_a ? by_column : by_row)
        return LG_FAIL(LINALG_SHAPE_MISMATCH, "%s has shape %s; expected %s", name, lg_shape_text(vector).chars,
                       operand == LG_BIAS ? "(n) or (m, 1); a whole matrix can be c"
                       : of_a             ? "(m, 1)"
                                          : "(n)");
    return check_broadcast(vector, name, call, 0);
}

static linalg_status check_shapes(const lg_gemm_call *call) {
    const int64_t m = lg_size_from_end(call->a, !call->transpose_a);
    const int64_t k = lg_size_from_end(call->a, call->transpose_a);
    const int64_t b_rows = lg_size_from_end(call->b, !call->transpose_b);
    const int64_t n = lg_size_from_end(call->b, call->transpose_b);
    if (b_rows != k)
        return LG_FAIL(LINALG_SHAPE_MISMATCH,
                       "op(%s) is %" PRId64 " x %" PRId64 "; expected %" PRId64 " rows, as op(%s) is %" PRId64
                       " x %" PRId64,
                       call->b_name, b_rows, n, k, call->a_name, m, k);
    if (lg_size_from_end(call->d, 1) != m || lg_size_from_end(call->d, 0) != n)
        return LG_FAIL(LINALG_SHAPE_MISMATCH, "%s has shape %s; expected matrices of %" PRId64 " x %" PRId64,
                       call->d_name, lg_shape_text(call->d).chars, m, n);
    LG_TRY(check_broadcast(call->a, call->a_name, call, 2));
    LG_TRY(check_broadcast(call->b, call->b_name, call, 2));
    for (int operand = LG_BIAS; operand < LG_GEMM_OPERANDS; operand++)
        if (call->vector[operand - LG_BIAS])
            LG_TRY(check_vector(call, operand));
    return call->c ? check_broadcast(call->c, "c", call, 0) : LINALG_OK;
}

static linalg_status check_call(const lg_gemm_call *call, linalg_device device) {
    LG_TRY(check_operand(call->a, call->a_name, 2, device));
    LG_TRY(check_operand(call->b, call->b_name, 2, device));
    LG_TRY(check_operand(call->d, call->d_name, 2, device));
    if (call->c && call->c != call->d)
        LG_TRY(check_operand(call->c, "c", 0, device));
    if (!call->c && call->beta != 0)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "c is NULL; expected a tensor, as beta is %g", call->beta);
    if ((unsigned)call->precision > LINALG_PRECISION_TF32)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "options.precision is %d; expected a linalg_precision",
                       (int)call->precision);
    if ((unsigned)call->activation > LINALG_SILU)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "options.activation is %d; expected a linalg_activation",
                       (int)call->activation);
    for (int i = 0; i < LG_COUNT(call->vector); i++)
        if (call->vector[i])
            LG_TRY(check_operand(call->vector[i], lg_vector_names[i], 0, device));
    LG_TRY(check_dtypes(call));
    LG_TRY(check_shapes(call));
    return lg_check_quantization(call);
}

static lg_affine affine_of(lg_affine given) {
    return (lg_affine){given.scale != 0 ? given.scale : 1, given.zero_point};
}

linalg_status lg_describe_gemm(const lg_gemm_call *call, linalg_device device, lg_description *described) {
    LG_TRY(check_call(call, device));
    lg_description *p = described;
    const int batch_axes = call->d->ndim - 2;
    *p = (lg_description){LINALG_GEMM,
                          call->a->dtype,
                          call->b->dtype,
                          call->d->dtype,
                          .m = lg_size_from_end(call->d, 1),
                          .n = lg_size_from_end(call->d, 0),
                          .k = lg_size_from_end(call->a, call->transpose_a),
                          .batch = {batch_axes},
                          .alpha = call->alpha,
                          .beta = call->beta,
                          .precision = call->precision,
                          .batch_invariant = call->batch_invariant,
                          .epilogue = {call->vector[0] ? call->vector[0]->dtype : LINALG_F32,
                                       call->activation,
                                       {affine_of(call->affine[0]), affine_of(call->affine[1])},
                                       affine_of(call->affine[2])},
                          .packed = call->packed,
                          .operands = LG_MATRIX_OPERANDS};
    for (int axis = 0; axis < batch_axes; axis++)
        p->batch.shape[axis] = lg_size_from_end(call->d, axis + 2);
    lg_describe(call->a, 2, call->transpose_a, batch_axes, &p->operand[LG_A]);
    lg_describe(call->b, 2, call->transpose_b, batch_axes, &p->operand[LG_B]);
    lg_describe(call->c ? call->c : call->d, 2, false, batch_axes, &p->operand[LG_C]);
    lg_describe(call->d, 2, false, batch_axes, &p->operand[LG_D]);
    for (int i = 0; i < LG_COUNT(call->vector); i++)
        if (call->vector[i]) {
            p->operands |= 1U << (LG_BIAS + i);
            lg_describe(call->vector[i], 2, false, batch_axes, &p->operand[LG_BIAS + i]);
        }
    return LINALG_OK;
}

static linalg_status check_input_memory(const linalg_tensor *input, const char *name, const lg_gemm_call *call) {
    LG_TRY(lg_check_data(input, name));
    return lg_check_apart(call->d, call->d_name, input, name);
}

linalg_status lg_check_gemm_memory(const lg_gemm_call *call, const lg_description *problem) {
    if (lg_is_empty(problem))
        return LINALG_OK;
    LG_TRY(lg_check_output(call->d, call->d_name));
    if (problem->k > 0 && problem->alpha != 0) {
        LG_TRY(check_input_memory(call->a, call->a_name, call));
        LG_TRY(check_input_memory(call->b, call->b_name, call));
    }
    for (int i = 0; i < LG_COUNT(call->vector); i++)
        if (call->vector[i])
            LG_TRY(check_input_memory(call->vector[i], lg_vector_names[i], call));
    if (problem->beta != 0 && !lg_replaces(problem, LG_D, LG_C))
        return check_input_memory(call->c, "c", call);
    return LINALG_OK;
}
