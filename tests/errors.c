/* A bad call is refused, with its cause, before anything is written. */
#include "support.h"

#include <pthread.h>
#include <string.h>

typedef struct {
    linalg_tensor a, b, c;
} operands;

static float a_data[6] = {1, 2, 3, 4, 5, 6};
static float b_data[12] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
static float c_data[8];

static operands good(void) {
    return (operands){linalg_matrix(a_data, CPU, LINALG_F32, 2, 3), linalg_matrix(b_data, CPU, LINALG_F32, 3, 4),
                      linalg_matrix(c_data, CPU, LINALG_F32, 2, 4)};
}

static void assert_bad(void **state, operands x, linalg_status expected, const char *words) {
    memset(c_data, 0, sizeof c_data);
    assert_refused(linalg_gemm(ready(state)->ctx, &x.a, &x.b, &x.c, 1, 0, false, false), expected, words);
    for (int i = 0; i < LG_COUNT(c_data); i++)
        assert_true(c_data[i] == 0);
}

#define ASSERT_BAD(change, expected, words)                                                                            \
    do {                                                                                                               \
        operands x = good();                                                                                           \
        change;                                                                                                        \
        assert_bad(state, x, expected, words);                                                                         \
    } while (0)

static void malformed_descriptors(void **state) {
    ASSERT_BAD(x.a.ndim = 1, LINALG_INVALID_ARGUMENT, "a has ndim 1; expected 2 to 8");
    ASSERT_BAD(x.b = linalg_dense(b_data, CPU, LINALG_F32, 9, (int64_t[9]){0}), LINALG_INVALID_ARGUMENT,
               "b has ndim 9");
    ASSERT_BAD(x.c.dtype = (linalg_dtype)42, LINALG_INVALID_ARGUMENT, "c has dtype 42");
    ASSERT_BAD(x.a.shape[0] = -2, LINALG_INVALID_ARGUMENT, "a has shape (-2, 3)");
    ASSERT_BAD(x.a.shape[0] = INT64_MAX, LINALG_INVALID_ARGUMENT, "at most 2^56 elements");
    ASSERT_BAD(x.b.strides[0] = INT64_MIN, LINALG_INVALID_ARGUMENT, "b has stride");
    ASSERT_BAD(x.b.data = NULL, LINALG_INVALID_ARGUMENT, "b has NULL data");
    ASSERT_BAD(x.a.data = (char *)a_data + 2, LINALG_INVALID_ARGUMENT, "aligned to its f32 elements");
}

static void operands_that_do_not_fit(void **state) {
    ASSERT_BAD(x.b.shape[0] = 2, LINALG_SHAPE_MISMATCH, "op(b) is 2 x 4; expected 3 rows");
    ASSERT_BAD(x.c.shape[1] = 3, LINALG_SHAPE_MISMATCH, "c has shape (2, 3); expected matrices of 2 x 4");
    ASSERT_BAD(x.a = linalg_dense(a_data, CPU, LINALG_F32, 3, (int64_t[]){5, 2, 3}), LINALG_SHAPE_MISMATCH,
               "size 5 on axis 0");
    ASSERT_BAD(x.b.dtype = LINALG_U8, LINALG_DTYPE_MISMATCH, "b has dtype u8; expected f32");
    ASSERT_BAD(x.c.dtype = LINALG_I32, LINALG_DTYPE_MISMATCH, "c has dtype i32; expected f32, f16 or bf16");
    ASSERT_BAD(x.a.dtype = LINALG_I32, LINALG_UNSUPPORTED, "a has dtype i32");
    ASSERT_BAD(x.b.device.type = LINALG_CUDA, LINALG_DEVICE_MISMATCH, "b is on device cuda:0");
}

static void overlapping_outputs(void **state) {
    ASSERT_BAD(x.a.data = c_data + 2, LINALG_OVERLAP, "overlaps a");
    ASSERT_BAD(x.c.strides[0] = 0, LINALG_OVERLAP, "strides (0, 1)");
    ASSERT_BAD(x.c.strides[0] = 3, LINALG_OVERLAP, "strides (3, 1)");
    const operands x = good();
    linalg_tensor shuffled = x.c;
    shuffled.strides[0] = 1;
    shuffled.strides[1] = 2;
    assert_refused(linalg_gemm_ex(ready(state)->ctx, &x.a, &x.b, &shuffled, &x.c, NULL), LINALG_OVERLAP, "overlaps c");
}

static void null_arguments(void **state) {
    const operands x = good();
    linalg_context *ctx = ready(state)->ctx;
    assert_refused(linalg_gemm(NULL, &x.a, &x.b, &x.c, 1, 0, false, false), LINALG_INVALID_ARGUMENT, "ctx is NULL");
    assert_refused(linalg_gemm(ctx, &x.a, &x.b, NULL, 1, 0, false, false), LINALG_INVALID_ARGUMENT, "c is NULL");
    assert_refused(linalg_gemv(ctx, &x.a, NULL, &x.c, 1, 0, false), LINALG_INVALID_ARGUMENT, "x is NULL");
    assert_refused(linalg_context_create(CPU, NULL), LINALG_INVALID_ARGUMENT, "ctx is NULL");
    assert_refused(linalg_context_set_stream(ctx, c_data), LINALG_INVALID_ARGUMENT, "CPU context");
    assert_refused(linalg_rows_on_axis(&x.a, -1, &(linalg_tensor){0}), LINALG_INVALID_ARGUMENT, "axis is -1");
}

static linalg_status with_options(void **state, const linalg_gemm_options *options) {
    const operands x = good();
    return linalg_gemm_ex(ready(state)->ctx, &x.a, &x.b, NULL, &x.c, options);
}

static void bad_options(void **state) {
    const size_t size = sizeof(linalg_gemm_options);
    assert_refused(with_options(state, &(linalg_gemm_options){0}), LINALG_INVALID_ARGUMENT, "options.size is 0");
    assert_refused(with_options(state, &(linalg_gemm_options){size, .beta = &(double){2}}), LINALG_INVALID_ARGUMENT,
                   "c is NULL");
    assert_refused(with_options(state, &(linalg_gemm_options){size, .precision = (linalg_precision)7}),
                   LINALG_INVALID_ARGUMENT, "precision is 7");
    assert_refused(with_options(state, &(linalg_gemm_options){size, .route = "fastest"}), LINALG_INVALID_ARGUMENT,
                   "cblas");
    assert_refused(with_options(state, &(linalg_gemm_options){size, .alpha = &(double){0}, .route = "cblas"}),
                   LINALG_UNSUPPORTED, "route \"cblas\" cannot serve");
}

static void options_from_other_releases(void **state) {
    const linalg_gemm_options older = {offsetof(linalg_gemm_options, beta), &(double){2}, .route = "not read"};
    assert_ok(with_options(state, &older));
    assert_true(c_data[0] == 12);

    struct {
        linalg_gemm_options known;
        int64_t future;
    } newer = {{.size = sizeof newer}, 0};
    assert_ok(with_options(state, &newer.known));
    assert_true(c_data[0] == 6);
    newer.future = 1;
    assert_refused(with_options(state, &newer.known), LINALG_UNSUPPORTED, "newer linalg");
}

static void *fail_differently(void *unused) {
    linalg_context_set_stream(NULL, NULL);
    return unused;
}

static void each_thread_has_its_own_message(void **state) {
    ASSERT_BAD(x.a.ndim = 0, LINALG_INVALID_ARGUMENT, "ndim 0");
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fail_differently, NULL), 0);
    pthread_join(thread, NULL);
    assert_non_null(strstr(linalg_last_error(), "ndim 0"));
}

static void a_device_that_is_not_there(void **state) {
    (void)state;
    linalg_context *ctx = NULL;
    const linalg_status status = linalg_context_create((linalg_device){LINALG_CUDA, 999}, &ctx);
    assert_refused(status, status,
                   status == LINALG_NO_DEVICE   ? "999"
                   : status == LINALG_NO_DRIVER ? "driver"
                                                : "without CUDA");
    assert_int_not_equal(status, LINALG_OK);
    assert_null(ctx);
}

SUITE(errors, ONCE, cmocka_unit_test(malformed_descriptors), cmocka_unit_test(operands_that_do_not_fit),
      cmocka_unit_test(overlapping_outputs), cmocka_unit_test(null_arguments), cmocka_unit_test(bad_options),
      cmocka_unit_test(options_from_other_releases), cmocka_unit_test(each_thread_has_its_own_message),
      cmocka_unit_test(a_device_that_is_not_there));
