/* DLPack. */
#include "support.h"

#include <linalg/dlpack.h>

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
                   LINALG_UNSUPPORTED, "float32 in vectors");
    assert_refused(linalg_from_dlpack(&(DLTensor){.device = {kDLCPU}, .dtype = {kDLComplex, 64, 1}}, &view),
                   LINALG_UNSUPPORTED, "complex64");
    assert_refused(linalg_from_dlpack(&(DLTensor){.device = {kDLMetal}}, &view), LINALG_UNSUPPORTED, "device type 8");
    assert_refused(linalg_from_dlpack(&(DLTensor){.ndim = 9}, &view), LINALG_INVALID_ARGUMENT, "ndim 9");
}

SUITE(hooks, ONCE, cmocka_unit_test(dlpack_views_go_both_ways), cmocka_unit_test(dlpack_tensors_that_we_cannot_take));
