#include "core/validate.h"

#include "core/overlap.h"
#include "core/tensor.h"

#include <inttypes.h>

static linalg_status check_operand(const linalg_tensor *tensor, const char *name, int min_ndim, linalg_device device) {
    LG_TRY(lg_check_descriptor(tensor, name, min_ndim));
    return lg_check_device(tensor, name, device);
}

static linalg_status check_same_dtype(const linalg_tensor *tensor, const char *name, const linalg_tensor *model,
                                      const char *model_name) {
    if (tensor->dtype == model->dtype)
        return LINALG_OK;
    return LG_FAIL(LINALG_DTYPE_MISMATCH, "%s has dtype %s; expected %s, as %s has", name,
                   linalg_dtype_name(tensor->dtype), linalg_dtype_name(model->dtype), model_name);
}

static linalg_status check_dtypes(const lg_gemm_call *call) {
    const linalg_dtype input = call->a->dtype;
    if (!(LG_DTYPE(input) & LG_REALS))
        return LG_FAIL(LINALG_UNSUPPORTED, "%s has dtype %s; expected f16, bf16, f32 or f64", call->a_name,
                       linalg_dtype_name(input));
    LG_TRY(check_same_dtype(call->b, call->b_name, call->a, call->a_name));
    if (call->d->dtype != input && call->d->dtype != lg_compute_dtype(input))
        return LG_FAIL(LINALG_DTYPE_MISMATCH, "%s has dtype %s; expected %s%s, as the inputs are %s", call->d_name,
                       linalg_dtype_name(call->d->dtype), linalg_dtype_name(input), lg_is_half(input) ? " or f32" : "",
                       linalg_dtype_name(input));
    return call->c ? check_same_dtype(call->c, "c", call->d, call->d_name) : LINALG_OK;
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
    return call->c ? check_broadcast(call->c, "c", call, 0) : LINALG_OK;
}

linalg_status lg_check_gemm_call(const lg_gemm_call *call, linalg_device device) {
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
    LG_TRY(check_dtypes(call));
    return check_shapes(call);
}

static linalg_status check_input_memory(const linalg_tensor *input, const char *name, const lg_gemm_call *call) {
    LG_TRY(lg_check_data(input, name));
    if (lg_may_overlap(input, call->d))
        return LG_FAIL(LINALG_OVERLAP, "%s (at %p) overlaps %s (at %p); expected an output in memory of its own",
                       call->d_name, call->d->data, name, input->data);
    return LINALG_OK;
}

linalg_status lg_check_gemm_memory(const lg_gemm_call *call, const lg_gemm *problem) {
    if (lg_gemm_is_empty(problem))
        return LINALG_OK;
    LG_TRY(lg_check_data(call->d, call->d_name));
    if (lg_may_overlap_itself(call->d)) {
        lg_text strides = {0};
        lg_text_add_numbers(&strides, call->d->strides, call->d->ndim, ", ");
        return LG_FAIL(LINALG_OVERLAP, "%s has shape %s and strides (%s); expected axes that do not overlap",
                       call->d_name, lg_shape_text(call->d).chars, strides.chars);
    }
    if (problem->k > 0 && problem->alpha != 0) {
        LG_TRY(check_input_memory(call->a, call->a_name, call));
        LG_TRY(check_input_memory(call->b, call->b_name, call));
    }
    if (problem->beta != 0 && !lg_gemm_in_place(problem))
        return check_input_memory(call->c, "c", call);
    return LINALG_OK;
}
