/* The entry points of GEMM. */
#include "api/dispatch.h"
#include "base/tensor.h"

linalg_status linalg_gemm(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b, const linalg_tensor *c,
                          double alpha, double beta, bool transpose_a, bool transpose_b) {
    return lg_run_gemm(ctx, &(lg_gemm_call){a, b, c, c, "a", "b", "c", .alpha = alpha, .beta = beta,
                                            .transpose_a = transpose_a, .transpose_b = transpose_b});
}

linalg_status linalg_gemm_ex(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b,
                             const linalg_tensor *c, const linalg_tensor *d, const linalg_gemm_options *options) {
    lg_gemm_call call = {a, b, c, d, "a", "b", .d_name = "d"};
    LG_TRY(lg_apply_options(options, &call));
    return lg_run_gemm(ctx, &call);
}

linalg_status linalg_gemm_scratch_size(const linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b,
                                       const linalg_tensor *c, const linalg_tensor *d,
                                       const linalg_gemm_options *options, size_t *bytes) {
    return linalg_scratch_size(
        ctx, &(linalg_call){sizeof(linalg_call), LINALG_GEMM, a, b, d, .c = c, .options = options}, bytes);
}

linalg_status linalg_gemm_route(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b,
                                const linalg_tensor *c, const linalg_tensor *d, const linalg_gemm_options *options,
                                linalg_route *route) {
    return linalg_call_route(ctx, &(linalg_call){sizeof(linalg_call), LINALG_GEMM, a, b, d, .c = c, .options = options},
                             route);
}

static linalg_status as_column(const linalg_tensor *vector, const char *name, linalg_tensor *column) {
    LG_TRY(lg_check_descriptor(vector, name, 1));
    if (vector->ndim == LINALG_MAX_DIMS)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s has ndim %d; expected 1 to %d for a batch of vectors", name,
                       vector->ndim, LINALG_MAX_DIMS - 1);
    *column = *vector;
    column->shape[column->ndim] = 1;
    column->strides[column->ndim++] = 1;
    return LINALG_OK;
}

linalg_status linalg_gemv(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *x, const linalg_tensor *y,
                          double alpha, double beta, bool transpose_a) {
    linalg_tensor x_column;
    linalg_tensor y_column;
    LG_TRY(as_column(x, "x", &x_column));
    LG_TRY(as_column(y, "y", &y_column));
    return lg_run_gemm(ctx, &(lg_gemm_call){a, &x_column, &y_column, &y_column, "a", "x", "y", .alpha = alpha,
                                            .beta = beta, .transpose_a = transpose_a});
}

linalg_status linalg_ger(linalg_context *ctx, const linalg_tensor *x, const linalg_tensor *y, const linalg_tensor *a,
                         double alpha) {
    linalg_tensor x_column;
    linalg_tensor y_column;
    LG_TRY(as_column(x, "x", &x_column));
    LG_TRY(as_column(y, "y", &y_column));
    return lg_run_gemm(ctx, &(lg_gemm_call){&x_column, &y_column, a, a, "x", "y", "a", .alpha = alpha, .beta = 1,
                                            .transpose_b = true});
}
