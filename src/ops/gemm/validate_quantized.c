#include "ops/gemm/validate.h"

#include "base/tensor.h"

#include <inttypes.h>
#include <math.h>

enum { OUTPUT = 2 };

static bool has_vector(const lg_gemm_call *call, int side, lg_operand of_a) {
    return side != OUTPUT && call->vector[of_a + side - LG_BIAS];
}

static linalg_status check_side(const lg_gemm_call *call, int side, linalg_dtype dtype) {
    const lg_affine given = call->affine[side];
    const char name = "abd"[side];
    const bool scaled = (given.scale != 0 && given.scale != 1) || has_vector(call, side, LG_A_SCALES);
    const int lowest = dtype == LINALG_U8 ? 0 : INT8_MIN;
    if (!lg_is_int8(dtype) && (scaled || given.zero_point != 0 || has_vector(call, side, LG_A_ZEROS)))
        return LG_FAIL(LINALG_INVALID_ARGUMENT,
                       "options.%c_quantization is set, but %c has dtype %s; expected i8 or u8", name, name,
                       linalg_dtype_name(dtype));
    if (!isfinite(given.scale) || given.scale < 0 || (given.scale != 0 && !isfinite(1 / given.scale)))
        return LG_FAIL(LINALG_INVALID_ARGUMENT,
                       "options.%c_quantization.scale is %g; expected a positive, normal number", name, given.scale);
    if (given.zero_point < lowest || given.zero_point > lowest + UINT8_MAX)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "options.%c_quantization.zero_point is %d; expected %d to %d", name,
                       given.zero_point, lowest, lowest + UINT8_MAX);
    if (scaled && call->d->dtype == LINALG_I32)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "options.%c_quantization has a scale; expected none for an i32 output",
                       name);
    return LINALG_OK;
}

/* Of an element less its zero point. */
static int64_t largest_magnitude(const lg_gemm_call *call, int side, linalg_dtype dtype) {
    const int64_t below = call->affine[side].zero_point - (dtype == LINALG_U8 ? 0 : INT8_MIN);
    return has_vector(call, side, LG_A_ZEROS) ? UINT8_MAX : lg_max(below, UINT8_MAX - below);
}

linalg_status lg_check_quantization(const lg_gemm_call *call) {
    const linalg_dtype dtypes[] = {call->a->dtype, call->b->dtype, call->d->dtype};
    for (int side = LG_A; side <= OUTPUT; side++)
        LG_TRY(check_side(call, side, dtypes[side]));
    if (!lg_is_int8(dtypes[LG_A]) && (call->affine[LG_B].zero_point != 0 || has_vector(call, LG_B, LG_A_ZEROS)))
        return LG_FAIL(LINALG_UNSUPPORTED, "options.b_quantization has a zero point; expected none, as a has dtype %s",
                       linalg_dtype_name(dtypes[LG_A]));
    if (!lg_is_int8(dtypes[LG_A]))
        return LINALG_OK;

    const int64_t k = lg_size_from_end(call->a, call->transpose_a);
    const int64_t longest =
        INT32_MAX / (largest_magnitude(call, LG_A, dtypes[LG_A]) * largest_magnitude(call, LG_B, dtypes[LG_B]));
    if (k > longest)
        return LG_FAIL(LINALG_UNSUPPORTED,
                       "k is %" PRId64 "; expected at most %" PRId64 ", or the sums could overflow int32", k, longest);
    if (call->activation > LINALG_RELU)
        return LG_FAIL(LINALG_UNSUPPORTED, "options.activation is %d; expected none or LINALG_RELU for 8-bit inputs",
                       (int)call->activation);
    if (dtypes[OUTPUT] == LINALG_I32 && (call->alpha != 1 || (call->beta != 0 && call->beta != 1)))
        return LG_FAIL(LINALG_UNSUPPORTED, "alpha is %g and beta is %g; expected 1, and 0 or 1, for an i32 output",
                       call->alpha, call->beta);
    if (lg_is_int8(dtypes[OUTPUT]) && call->beta != 0)
        return LG_FAIL(LINALG_UNSUPPORTED, "beta is %g; expected 0 for an 8-bit output", call->beta);
    return LINALG_OK;
}
