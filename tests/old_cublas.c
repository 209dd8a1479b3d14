/* The calls that the oldest cuBLAS versions get, seen through recording doubles. */
#include "support.h"

#include "doubles/record.h"
#include "gpu/runtime/models.h"
#include "gpu/vendor/cublas.h"
#include "plan/run.h"
#include "workload/parse.h"

#include <dlfcn.h>

typedef struct {
    cublas_record call;
    const void *users_a, *users_b, *users_c;
} outcome;

/* Plans for a Maxwell GPU and runs the chosen route, with no device. */
static outcome run_against(int version, const char *text) {
    lg_text path = {0};
    lg_text_add(&path, "%s/libcublas-%d.so", LINALG_DOUBLES_DIR, version);
    lg_cublas_library library;
    lg_cublas cublas;
    assert_ok(lg_load_cublas(path.chars, &library));
    assert_int_equal(library.version, version);
    assert_ok(lg_cublas_open(&cublas, &library));
    cublas_record *latest = dlsym(dlopen(path.chars, RTLD_LAZY | RTLD_NOLOAD), "latest");
    assert_non_null(latest);
    *latest = (cublas_record){0};

    linalg_context ctx = {.backend = &lg_gpu_backend,
                          .vendor_state = &cublas,
                          .target = gpu_target(lg_gpu_model_at(0)->name, library.version)};
    lg_workload_line line;
    trial t;
    lg_plan plan;
    assert_ok(lg_parse_line(text, &line));
    assert_ok(trial_open(&t, &line, &(linalg_context){.device = CPU}, 1, 16));
    lg_any_problem problem = trial_problem(&t);
    assert_ok(lg_plan_problem(&problem.head, &ctx.target, NULL, &plan));
    assert_int_equal(plan.route->kind, LINALG_ROUTE_VENDOR);
    assert_ok(lg_run_route(&ctx, &plan, &problem.head));
    const outcome result = {*latest, t.tensor[LG_A].data, t.tensor[LG_B].data, t.tensor[LG_D].data};
    trial_close(&t);
    lg_cublas_close(&cublas);
    return result;
}

/* Row-major C = A B^T is column-major C^T = B A^T. */
static void assert_swapped(outcome seen, const char *function) {
    const cublas_record *call = &seen.call;
    assert_string_equal(call->function, function);
    assert_true(call->a == seen.users_b && call->b == seen.users_a && call->c == seen.users_c);
    assert_true(call->op_a == 1 && call->op_b == 0 && call->m == 500 && call->n == 300 && call->k == 700);
    assert_true(call->lda == 700 && call->ldb == 700 && call->ldc == 500);
}

#define SHAPE " m=300 n=500 k=700 layout=nt"

static void cuda_7_0_gets_sgemm_and_dgemm(void **state) {
    (void)state;
    assert_swapped(run_against(7000, "gemm f32" SHAPE), "cublasSgemm_v2");
    assert_swapped(run_against(7000, "gemm f64" SHAPE), "cublasDgemm_v2");
    assert_int_equal(run_against(7000, "gemm f32" SHAPE " batch=3").call.calls, 3);
}

static void assert_sgemm_ex(int version, const char *text, int input_type, int output_type) {
    const outcome seen = run_against(version, text);
    assert_swapped(seen, "cublasSgemmEx");
    assert_true(seen.call.a_type == input_type && seen.call.b_type == input_type && seen.call.c_type == output_type);
}

/* 7.5's CUBLAS_DATA_FLOAT and CUBLAS_DATA_HALF have the values of 8.0's CUDA_R_32F and CUDA_R_16F. */
static void cuda_7_5_and_8_0_get_sgemm_ex_with_full_precision_types(void **state) {
    (void)state;
    for (int version = 7050; version <= 8000; version += 950) {
        assert_sgemm_ex(version, "gemm f32" SHAPE, 0, 0);
        assert_sgemm_ex(version, "gemm f16" SHAPE, 2, 2);
        assert_sgemm_ex(version, "gemm f16" SHAPE " out=f32", 2, 0);
        assert_int_equal(run_against(version, "gemm f16" SHAPE " batch=3").call.calls, 3);
    }
}

static void cuda_8_0_gets_strided_batches(void **state) {
    (void)state;
    const outcome seen = run_against(8000, "gemm f32" SHAPE " batch=3");
    assert_swapped(seen, "cublasSgemmStridedBatched");
    assert_true(seen.call.calls == 1 && seen.call.count == 3);
    assert_true(seen.call.a_stride == 350000 && seen.call.b_stride == 210000 && seen.call.c_stride == 150000);
    assert_swapped(run_against(8000, "gemm f64" SHAPE " batch=3"), "cublasDgemmStridedBatched");
}

static void a_file_that_is_not_cublas_is_refused(void **state) {
    (void)state;
    lg_cublas_library library;
    assert_refused(lg_load_cublas("libm.so.6", &library), LINALG_NO_CUBLAS, "lacks cublasCreate_v2");
    assert_refused(lg_load_cublas("/nowhere/libcublas.so", &library), LINALG_NO_CUBLAS, "/nowhere/libcublas.so");
}

SUITE(old_cublas, ONCE, cmocka_unit_test(cuda_7_0_gets_sgemm_and_dgemm),
      cmocka_unit_test(cuda_7_5_and_8_0_get_sgemm_ex_with_full_precision_types),
      cmocka_unit_test(cuda_8_0_gets_strided_batches), cmocka_unit_test(a_file_that_is_not_cublas_is_refused));
