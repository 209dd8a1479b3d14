/* DLPack and the thread cap. */
#include "support.h"

#include "cpu/blas_threads.h"

#include <linalg/dlpack.h>

#include <dlfcn.h>
#include <omp.h>
#include <string.h>

static void dlpack_views_go_both_ways(void **state) {
    float storage[] = {-1, 1, 2, 3, 4, 5, 6};
    float product[4];
    const DLTensor dense = {storage, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){2, 3}, NULL, sizeof(float)};
    DLTensor transposed = dense;
    transposed.shape = (int64_t[]){3, 2};
    transposed.strides = (int64_t[]){1, 3};
    linalg_tensor a;
    linalg_tensor b;
    const linalg_tensor c = linalg_matrix(product, CPU, LINALG_F32, 2, 2);
    assert_ok(linalg_from_dlpack(&dense, &a));
    assert_ok(linalg_from_dlpack(&transposed, &b));
    assert_ok(linalg_gemm(ready(state)->ctx, &a, &b, &c, 1, 0, false, false));
    assert_memory_equal(product, ((float[]){14, 32, 32, 77}), sizeof product);

    for (int dtype = 0; dtype < LG_DTYPE_COUNT; dtype++) {
        linalg_tensor sent = {storage, {LINALG_CUDA, 3}, (linalg_dtype)dtype, 2, {4, 5}, {-7, 0}};
        linalg_tensor received = {0};
        DLTensor view = {0};
        assert_ok(linalg_to_dlpack(&sent, &view));
        assert_true(view.device.device_type == kDLCUDA && view.dtype.bits == 8 * lg_size_of(sent.dtype));
        assert_ok(linalg_from_dlpack(&view, &received));
        assert_memory_equal(&received, &sent, sizeof sent);
    }
    assert_int_equal(linalg_dlpack_dtype(LINALG_BF16).code, kDLBfloat);
    assert_int_equal(linalg_dlpack_dtype(LINALG_U8).code, kDLUInt);
}

static void dlpack_tensors_that_we_cannot_take(void **state) {
    (void)state;
    linalg_tensor view;
    assert_refused(linalg_from_dlpack(&(DLTensor){.device = {kDLCPU}, .dtype = {kDLFloat, 32, 4}}, &view),
                   LINALG_UNSUPPORTED, "4 lanes");
    assert_refused(linalg_from_dlpack(&(DLTensor){.device = {kDLMetal}}, &view), LINALG_UNSUPPORTED, "device type 8");
    assert_refused(linalg_from_dlpack(&(DLTensor){.ndim = 9}, &view), LINALG_INVALID_ARGUMENT, "ndim 9");
}

static void the_thread_cap_holds_and_is_undone(void **state) {
    fixture *f = ready(state);
    int (*blas_threads)(void) = NULL;
    void *symbol = dlsym(RTLD_DEFAULT, "openblas_get_num_threads");
    memcpy(&blas_threads, &symbol, sizeof symbol);
    if (!symbol || blas_threads() < 2)
        skip();
    if (lg_blas_follows_openmp())
        blas_threads = omp_get_max_threads;
    const int before = blas_threads();
    lg_cap_blas_threads(1);
    const int during = blas_threads();
    lg_restore_blas_threads(1);
    assert_int_equal(during, 1);

    linalg_context *ctx = NULL;
    assert_ok(linalg_context_create_ex(
        CPU, &(linalg_context_options){.size = sizeof(linalg_context_options), .max_threads = 1}, &ctx));
    assert_int_equal(ctx->target.threads, 1);
    trial t = open_trial(f, "m=200 n=200 k=200");
    assert_ok(trial_run(&t, ctx, "cblas"));
    assert_output(&t, "cblas", BOUNDED);
    assert_int_equal(blas_threads(), before);
    trial_close(&t);
    linalg_context_destroy(ctx);
}

SUITE(hooks, ONCE, cmocka_unit_test(dlpack_views_go_both_ways), cmocka_unit_test(dlpack_tensors_that_we_cannot_take),
      cmocka_unit_test(the_thread_cap_holds_and_is_undone));
