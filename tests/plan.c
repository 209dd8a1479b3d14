/* The planner, for GPUs and CUDA versions that are not here. */
#include "support.h"

#include "gpu/runtime/models.h"
#include "gpu/runtime/versions.h"
#include "plan/planner.h"
#include "runtime/context.h"
#include "workload/parse.h"

#include <string.h>

static void chooses_by_dtype_shape_alignment_and_version(void **state) {
    (void)state;
    static const struct {
        const char *gpu;
        int cuda;
        const char *line, *route; /* or how its name begins */
    } cases[] = {
        {"m40", 7000, "gemm f32 m=512 n=512 k=512", "cublas-sgemm"},
        {"m40", 7050, "gemm f32 m=512 n=512 k=512", "cublas-sgemm-ex"},
        {"m40", 7000, "gemm f16 m=512 n=512 k=512", "tile-"},
        {"m40", 7050, "gemm f16 m=512 n=512 k=512", "cublas-sgemm-ex"},
        {"m40", 7050, "gemm f64 m=512 n=512 k=512", "cublas-dgemm"},
        {"p100", 8000, "gemm f32 m=128 n=128 k=128 batch=500", "cublas-batched"},
        {"v100", 9010, "gemm f16 m=128 n=128 k=128 batch=500", "cublas-batched"},
        {"v100", 12000, "gemm bf16 m=512 n=512 k=512", "tile-"},
        {"a100", 13000, "gemm f32 m=4096 n=4096 k=4096", "cublas-sgemm-ex"},
        {"h100", 13000, "gemm f32 m=4096 n=4096 k=4096 precision=strict", "cublas-sgemm-ex"},
        {"h100", 13000, "gemm bf16 m=4096 n=4096 k=4096", "cublaslt"},
        {"a100", 13000, "gemm bf16 m=8192 n=50257 k=768 layout=nt", "restage"},
        {"h100", 13000, "gemm bf16 m=8192 n=50257 k=768 layout=nt", "wgmma-"},
        {"h100", 13000, "gemm bf16 m=50257 n=768 k=8192 layout=tn", "wgmma-"},
        {"h100", 13000, "gemm f32 m=4096 n=4096 k=4096", "slices"},
        {"h100", 13000, "gemm f32 m=72271 n=791 k=1 layout=nt beta=1", "tiny"},
        {"h100", 13000, "gemm f32 m=72271 n=791 k=80 layout=nt beta=1", "cublas"},
        {"h100", 13000, "det bf16 n=2 batch=50000", "least"},
        {"h100", 13000, "det f32 n=8 batch=50000", "elimination"},
        {"h100", 13000, "gemm u8 m=19 n=12 k=442", "direct"},
        {"h100", 13000, "trmm f64 n=40", "direct-triangular"},
        {"h100", 13000, "gemm i8 m=4096 n=4096 k=4096 layout=nt", "cublaslt"},
        {"h100", 13000, "syrk f32 n=143 k=2385", "fragments-triangular"},
        {"h100", 13000, "syrk f32 n=8192 k=8192", "blocked"},
        {"h100", 13000, "gemm u8 m=1557 n=14 k=253 layout=nt batch=252", "fragments"},
        {"h100", 13000, "qr f32 m=3 n=2 batch=100", "least"},
        {"h100", 13000, "gesvd f64 n=500", "gram"},
        {"h100", 13000, "syrk bf16 n=2000 k=2000", "dense"},
        {"h100", 13000, "gemm u8 m=4096 n=4096 k=4096", "restage-wgmma"},
        {"h100", 13000, "gemm f16 m=4096 n=4096 k=4096 a_offset=1", "restage"},
        {"h100", 13000, "gemm f64 m=2048 n=2048 k=2048 a_strides=4096,2", "restage"},
        {"h100", 13000, "gemm f32 m=3 n=3 k=3 batch=1000000", "tiny"},
        {"h20", 13000, "gemm f32 m=4096 n=4096 k=4096", "cublas"},
        {"h20", 13000, "gemm f32 m=8 n=4096 k=4096", "cublas"},
        {"t4", 11080, "gemm f16 m=3 n=3 k=3 batch=1000000", "tiny"},
    };
    for (int i = 0; i < LG_COUNT(cases); i++) {
        const lg_target target = lg_gpu_target(lg_gpu_model_named(cases[i].gpu), cases[i].cuda);
        lg_workload_line line;
        lg_any_problem problem;
        lg_plan plan;
        assert_ok(lg_parse_line(cases[i].line, &line));
        assert_ok(lg_line_problem(&line, LG_DEFAULT_SCRATCH_CAP, &problem));
        assert_ok(lg_plan_problem(&problem.head, &target, NULL, &plan));
        if (strncmp(plan.route->name, cases[i].route, strlen(cases[i].route)) != 0)
            fail_msg("%s on %s, CUDA %d, gets %s", cases[i].line, cases[i].gpu, cases[i].cuda, plan.route->name);
    }
}

/* From NVIDIA's release notes, and on purpose not from the library's own table. */
static bool pair_has(const char *route, const lg_problem *p, const lg_target *target) {
    const int cuda = target->cuda_version;
    const bool vendor_has_dtype = p->input == LINALG_BF16  ? cuda >= 11000 && target->gpu.architecture >= 80
                                  : p->input == LINALG_F16 ? cuda >= 7050
                                                           : true;
    if (strcmp(route, "cublaslt") == 0)
        return vendor_has_dtype && cuda >= 10010;
    if (strcmp(route, "cublas-batched") == 0)
        return vendor_has_dtype && cuda >= (lg_is_16_bit_float(p->input) ? 9010 : 8000);
    if (strcmp(route, "cublas-sgemm-ex") == 0)
        return vendor_has_dtype && cuda >= 7050 && p->input != LINALG_F64;
    if (strcmp(route, "cublas-sgemm") == 0 || strcmp(route, "cublas-dgemm") == 0)
        return p->input == (strcmp(route, "cublas-sgemm") == 0 ? LINALG_F32 : LINALG_F64);
    if (strstr(route, "wgmma") || strcmp(route, "slices") == 0 || strcmp(route, "skinny") == 0 ||
        strcmp(route, "fragments") == 0)
        return cuda >= 12000 && target->gpu.architecture == 90;
    return vendor_has_dtype || strcmp(route, "restage") != 0;
}

static void assert_sound_plan(const lg_workload_line *line, const lg_problem *problem, const lg_target *target) {
    lg_plan plan;
    assert_ok(lg_plan_problem(problem, target, NULL, &plan));
    if (!pair_has(plan.route->name, problem, target) || plan.estimate.scratch > problem->scratch_cap ||
        !(plan.estimate.seconds > 0 && isfinite(plan.estimate.seconds)))
        fail_msg("%s on %s, CUDA %d, gets %s", lg_format_workload_line(line).chars, target->gpu.name,
                 target->cuda_version, plan.route->name);
}

static void every_pair_gets_a_route_that_it_has(void **state) {
    (void)state;
    static const int last_minor[] = {[7] = 5, [8] = 0, [9] = 2, [10] = 2, [11] = 8, [12] = 9, [13] = 2};
    generator g = {3};
    for (int round = 0; round < 600; round++) {
        const lg_workload_line line = random_line(&g, (linalg_dtype)(round % 4),
                                                  round % 3 == 0   ? 100
                                                  : round % 3 == 1 ? 20000
                                                                   : 1 << 24);
        const int64_t cap = one_in(&g, 4) ? 0 : one_in(&g, 4) ? LG_MIB : LG_DEFAULT_SCRATCH_CAP;
        lg_any_problem problem;
        assert_ok(lg_line_problem(&line, cap, &problem));
        for (int gpu = 0; lg_gpu_model_at(gpu) && !lg_is_empty(&line.problem); gpu++)
            for (int major = 7; major < LG_COUNT(last_minor); major++)
                for (int minor = 0; minor <= last_minor[major]; minor++) {
                    const lg_target target = lg_gpu_target(lg_gpu_model_at(gpu), LINALG_CUDA_VERSION(major, minor));
                    assert_sound_plan(&line, &problem.head, &target);
                }
    }
}

static void small_matrices_never_wait_for_cusolver(void **state) {
    (void)state;
    for (int model = 0; lg_gpu_model_at(model); model++)
        for (int i = 0; i < 8 * (LG_OPERATOR_COUNT - 1); i++) {
            const lg_target target = lg_gpu_target(lg_gpu_model_at(model), LINALG_CUDA_VERSION(13, 0));
            lg_text text = {0};
            lg_workload_line line;
            lg_any_problem problem;
            lg_plan plan;
            lg_text_add(&text, "%s %s n=%d batch=%d", lg_operators[1 + i / 8].name, i & 1 ? "f64" : "f32",
                        i & 2 ? 128 : 60, i & 4 ? 3000 : 1);
            assert_ok(lg_parse_line(text.chars, &line));
            assert_ok(lg_line_problem(&line, LG_DEFAULT_SCRATCH_CAP, &problem));
            assert_ok(lg_plan_problem(&problem.head, &target, NULL, &plan));
            if (plan.route->needs & LG_CUSOLVER)
                fail_msg("%s on the %s gets %s", text.chars, target.gpu.name, plan.route->name);
        }
}

SUITE(plan, ONCE, cmocka_unit_test(small_matrices_never_wait_for_cusolver),
      cmocka_unit_test(chooses_by_dtype_shape_alignment_and_version),
      cmocka_unit_test(every_pair_gets_a_route_that_it_has));
