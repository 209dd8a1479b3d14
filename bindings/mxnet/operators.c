#include "operators.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        const linalg_status tried = (call);                                                                            \
        if (tried != LINALG_OK)                                                                                        \
            return tried;                                                                                              \
    } while (0)

static const char *attribute(const request *r, const char *key) {
    for (int i = 0; i < r->attribute_count; i++)
        if (strcmp(r->keys[i], key) == 0)
            return r->values[i] + strspn(r->values[i], " ");
    return NULL;
}

static bool flag(const request *r, const char *key, bool by_default) {
    const char *text = attribute(r, key);
    return text ? *text == '1' || strncasecmp(text, "true", strlen("true")) == 0 : by_default;
}

static double number(const request *r, const char *key, double by_default) {
    const char *text = attribute(r, key);
    if (!text)
        return by_default;
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* the host's may have a decimal comma */
    const double value = strtod_l(text, NULL, plain);
    freelocale(plain);
    return value;
}

static linalg_tensor reshaped(const linalg_tensor *x, int ndim, const int64_t *shape) {
    return linalg_dense(x->data, x->device, x->dtype, ndim, shape);
}

static linalg_tensor transposed(linalg_tensor x) {
    const linalg_tensor given = x;
    for (int axis = x.ndim - 2; axis >= 0 && axis < x.ndim; axis++) {
        x.shape[axis] = given.shape[2 * x.ndim - 3 - axis];
        x.strides[axis] = given.strides[2 * x.ndim - 3 - axis];
    }
    return x;
}

static int64_t product_of_axes(const linalg_tensor *x, int first, int last) {
    int64_t product = 1;
    for (int axis = first; axis < last; axis++)
        product *= x->shape[axis];
    return product;
}

/* gemm, gemm2 and batch_dot. */
static linalg_status gemm(const request *r) {
    const int axis = (int)number(r, "axis", -2);
    const double alpha = number(r, "alpha", 1);
    const double beta = r->in_count > 2 ? number(r, "beta", 1) : 0;
    linalg_tensor views[MOST_TENSORS];
    for (int i = 0; i <= r->in_count; i++)
        TRY(linalg_rows_on_axis(i < r->in_count ? &r->in[i] : &r->out[0], axis, &views[i]));
    const linalg_gemm_options options = {sizeof options, &alpha, &beta, flag(r, "transpose_a", false),
                                         flag(r, "transpose_b", false)};
    return linalg_run(r->ctx,
                      &(linalg_call){sizeof(linalg_call), LINALG_GEMM, &views[0], &views[1], &views[r->in_count],
                                     .c = r->in_count > 2 ? &views[2] : NULL, .options = &options});
}

static linalg_status fully_connected(const request *r) {
    const linalg_tensor *data = &r->in[0];
    const int split = flag(r, "flatten", true) ? 1 : data->ndim - 1;
    const int64_t shape[] = {product_of_axes(data, 0, split), product_of_axes(data, split, data->ndim)};
    const int64_t units = r->in[1].shape[0];
    const linalg_tensor x = reshaped(data, 2, shape);
    const linalg_tensor y = reshaped(&r->out[0], 2, (int64_t[]){shape[0], units});
    const linalg_tensor bias = reshaped(&r->in[2], 1, &units);
    const linalg_gemm_options options = {sizeof options, .transpose_b = true, .bias = r->in_count > 2 ? &bias : NULL};
    return linalg_run(r->ctx, &(linalg_call){sizeof(linalg_call), LINALG_GEMM, &x, &r->in[1], &y, .options = &options});
}

static linalg_status triangular(const request *r, linalg_operator op) {
    const double alpha = number(r, "alpha", 1);
    const linalg_triangle triangle = {!flag(r, "lower", true), flag(r, "rightside", false),
                                      flag(r, "transpose", false)};
    return linalg_run(r->ctx, &(linalg_call){sizeof(linalg_call), op, &r->in[0], &r->in[1], &r->out[0], .alpha = &alpha,
                                             .triangle = triangle});
}

static linalg_status trmm(const request *r) {
    return triangular(r, LINALG_TRMM);
}

static linalg_status trsm(const request *r) {
    return triangular(r, LINALG_TRSM);
}

static linalg_status syrk(const request *r) {
    return linalg_syrk(r->ctx, &r->in[0], &r->out[0], number(r, "alpha", 1), 0, flag(r, "transpose", false));
}

/* As MXNet does, this raises on the CPU, and on the GPU does not wait to find out. */
static linalg_status run_or_raise(const request *r, linalg_operator op, const char *fault) {
    const bool is_spectrum = op == LINALG_SYEVD;
    const linalg_tensor *a = &r->in[0];
    const int64_t count = a->device.type == LINALG_CPU ? product_of_axes(a, 0, a->ndim - 2) : 0;
    const bool checks = count > 0 && count <= INT32_MAX / (int64_t)sizeof(int32_t);
    int32_t *pivots = checks ? r->allocate(r->user, (int)count * (int)sizeof(int32_t)) : NULL;
    const linalg_tensor info = linalg_dense(pivots, a->device, LINALG_I32, a->ndim - 2, a->shape);
    TRY(linalg_run(r->ctx, &(linalg_call){sizeof(linalg_call), op, a, .out = &r->out[0], .info = checks ? &info : NULL,
                                          .values = is_spectrum ? &r->out[1] : NULL,
                                          .triangle.upper = !flag(r, "lower", true), .lapack_info = !is_spectrum}));
    for (int matrix = 0; checks && matrix < count; matrix++)
        if (pivots[matrix] != 0)
            return is_spectrum ? linalg_fail(LINALG_INVALID_ARGUMENT, "matrix %d is %s", matrix, fault)
                               : linalg_fail(LINALG_INVALID_ARGUMENT, "matrix %d is %s, at pivot %d", matrix, fault,
                                             pivots[matrix]);
    return LINALG_OK;
}

static linalg_status potrf(const request *r) {
    return run_or_raise(r, LINALG_POTRF, "not positive definite");
}

static linalg_status potri(const request *r) {
    return run_or_raise(r, LINALG_POTRI, "singular");
}

static linalg_status inverse(const request *r) {
    return run_or_raise(r, LINALG_INVERSE, "singular");
}

static linalg_status gelqf(const request *r) {
    return linalg_gelqf(r->ctx, &r->in[0], &r->out[0], &r->out[1], NULL);
}

static linalg_status syevd(const request *r) {
    return run_or_raise(r, LINALG_SYEVD, "not finite, so its eigenvalues cannot be found");
}

/* For the gradient, which wants the LU of the transpose. It comes last, since it may take the input's place. */
static linalg_status keep_factors(const request *r, const linalg_tensor *lu, const linalg_tensor *pivots) {
    const linalg_tensor turned[] = {transposed(r->in[0]), transposed(*lu)};
    const linalg_tensor swaps = reshaped(pivots, r->in[0].ndim - 1, r->in[0].shape);
    return linalg_getrf(r->ctx, &turned[0], &turned[1], &swaps, NULL);
}

/* MXNet gives a single matrix's number the shape (1). */
static linalg_tensor one_for_each_matrix(const request *r, int output) {
    return reshaped(&r->out[output], r->in[0].ndim - 2, r->in[0].shape);
}

static linalg_status det(const request *r) {
    const linalg_tensor found = one_for_each_matrix(r, 0);
    TRY(linalg_det(r->ctx, &r->in[0], &found));
    return keep_factors(r, &r->out[1], &r->out[2]);
}

static linalg_status slogdet(const request *r) {
    const linalg_tensor found[] = {one_for_each_matrix(r, 0), one_for_each_matrix(r, 1)};
    TRY(linalg_slogdet(r->ctx, &r->in[0], &found[0], &found[1]));
    return keep_factors(r, &r->out[2], &r->out[3]);
}

/* batch_dot itself stays MXNet's: it is its own gradient, and a plugin is never told to add to its output. */
const mxnet_operator mxnet_operators[] = {{"_linalg_gemm", gemm},
                                          {"_linalg_gemm2", gemm},
                                          {"_linalg_trmm", trmm},
                                          {"_linalg_trsm", trsm},
                                          {"_linalg_syrk", syrk},
                                          {"_linalg_potrf", potrf},
                                          {"_linalg_potri", potri},
                                          {"_linalg_inverse", inverse},
                                          {"_linalg_gelqf", gelqf},
                                          {"_linalg_syevd", syevd},
                                          {"_linalg_det", det},
                                          {"_linalg_slogdet", slogdet},
                                          {"FullyConnected", fully_connected, .keeps_sparse_rules = true},
                                          {"_linalg_batch_dot", gemm, .twin = "batch_dot"}};
const int mxnet_operator_count = sizeof mxnet_operators / sizeof *mxnet_operators;
