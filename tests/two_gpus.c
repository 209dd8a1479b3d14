/* A host with two GPUs, against doubles of CUDA and cuBLAS. It is a program of its own, since it links no real runtime.
 */
#include "support.h"

#include "doubles/two_gpus.h"
#include "gpu/runtime/versions.h"
#include "runtime/context.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdlib.h>

static const linalg_device second_gpu = {LINALG_CUDA, 1};

/* It takes scratch memory, and launches clusters. The double of cuBLAS is too old to bring Hopper's kernels with it. */
static linalg_status multiply(linalg_context *ctx, const char *route) {
    enum { SIDE = 4096 };
    linalg_tensor x[3];
    for (int i = 0; i < 3; i++)
        x[i] = linalg_matrix(LG_NOWHERE + i * (256 * LG_MIB), ctx->device, LINALG_F32, SIDE, SIDE);
    ctx->target.abilities |= LG_HOPPER_KERNELS | LG_FP16_TENSOR_CORES;
    return linalg_gemm_ex(ctx, &x[0], &x[1], NULL, &x[2],
                          &(linalg_gemm_options){sizeof(linalg_gemm_options), .route = route});
}

typedef struct {
    linalg_context *ctx; /* or NULL for the thread's own */
    linalg_status status;
    int current_afterwards;
} errand;

static void *multiply_on_second_gpu(void *argument) {
    errand *e = argument;
    e->status = e->ctx ? LINALG_OK : linalg_thread_context(second_gpu, NULL, &e->ctx);
    e->status = e->status == LINALG_OK ? multiply(e->ctx, "slices") : e->status;
    e->current_afterwards = current_gpu();
    return NULL;
}

static void run_in_fresh_thread(linalg_context *ctx) {
    errand e = {ctx};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, multiply_on_second_gpu, &e), 0);
    pthread_join(thread, NULL);
    assert_int_equal(e.status, LINALG_OK);
    assert_int_equal(e.current_afterwards, -1);
}

static int forget_the_record(void **state) {
    (void)state;
    two_gpus = (two_gpus_record){0};
    return 0;
}

static void assert_only_second_gpu_worked(void) {
    assert_int_equal(two_gpus.gpu[0].launches + two_gpus.gpu[0].allocations + two_gpus.gpu[0].waits, 0);
    assert_true(two_gpus.gpu[1].launches > 0 && two_gpus.gpu[1].allocations > 0);
    assert_int_equal(two_gpus.gpu[1].frees, two_gpus.gpu[1].allocations);
}

static void a_context_on_the_second_gpu_makes_none_on_the_first(void **state) {
    (void)state;
    linalg_context *ctx = NULL;
    assert_ok(linalg_context_create(second_gpu, &ctx));
    assert_ok(multiply(ctx, "slices"));
    run_in_fresh_thread(ctx);
    assert_ok(linalg_context_wait(ctx));
    linalg_context_destroy(ctx);
    assert_int_equal(current_gpu(), -1);
    assert_false(two_gpus.gpu[0].has_context);
    assert_only_second_gpu_worked();
}

static void the_end_of_a_thread_does_not_wait_for_the_device(void **state) {
    (void)state;
    run_in_fresh_thread(NULL);
    run_in_fresh_thread(NULL);
    assert_int_equal(two_gpus.gpu[1].waits, 0);
    assert_false(two_gpus.gpu[0].has_context);
    assert_only_second_gpu_worked();
}

static void the_hosts_gpu_stays_current(void **state) {
    (void)state;
    linalg_context *ctx = NULL;
    cudaSetDevice(0);
    assert_ok(linalg_context_create(second_gpu, &ctx));
    assert_ok(multiply(ctx, "slices"));
    assert_int_equal(current_gpu(), 0);
    linalg_context_destroy(ctx);
    assert_int_equal(current_gpu(), 0);
    assert_only_second_gpu_worked();
}

static void a_refused_cluster_falls_back(void **state) {
    (void)state;
    linalg_context *ctx = NULL;
    two_gpus.refuses_clusters = true;
    assert_ok(linalg_context_create(second_gpu, &ctx));
    assert_ok(multiply(ctx, NULL));
    assert_int_equal(two_gpus.refusals, 1);
    assert_string_equal(linalg_context_last_route(ctx), "cublas-sgemm-ex");
    assert_int_equal(multiply(ctx, "slices"), LINALG_UNSUPPORTED);
    linalg_context_destroy(ctx);
}

int main(void) {
    setenv("LINALG_CUBLAS", LINALG_DOUBLES_DIR "/libcublas-8000.so", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_context_on_the_second_gpu_makes_none_on_the_first, forget_the_record),
        cmocka_unit_test_setup(the_end_of_a_thread_does_not_wait_for_the_device, forget_the_record),
        cmocka_unit_test_setup(the_hosts_gpu_stays_current, forget_the_record),
        cmocka_unit_test_setup(a_refused_cluster_falls_back, forget_the_record)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
