/* The planner, for GPUs and CUDA versions that are not here. tests/python/test_costs.py measures its regret. */
#include "support.h"

#include "base/tensor.h"
#include "gpu/runtime/models.h"
#include "gpu/runtime/versions.h"
#include "harness/targets.h"
#include "plan/planner.h"
#include "runtime/context.h"

#include <string.h>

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
    if (strstr(route, "wgmma") || strcmp(route, "slices") == 0 || strcmp(route, "fragments") == 0)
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
                    const lg_target target = gpu_target(lg_gpu_model_at(gpu)->name, LINALG_CUDA_VERSION(major, minor));
                    assert_sound_plan(&line, &problem.head, &target);
                }
    }
}

/* Of any magnitude up to 2^bits, and often just beside a power of two. */
static int64_t any_magnitude(generator *g, int64_t bits) {
    const int64_t power = (int64_t)1 << random_between(g, 0, bits);
    return one_in(g, 2) ? random_between(g, 1, power) : lg_max(power - one_in(g, 2), 1);
}

static lg_workload_line extreme_line(generator *g) {
    const fixture f = {.op =
                           !one_in(g, 50) ? LINALG_GEMM : (linalg_operator)random_between(g, 1, LG_OPERATOR_COUNT - 1),
                       .dtype = (linalg_dtype)random_between(g, 0, 3)};
    lg_workload_line line =
        f.op != LINALG_GEMM ? random_solver_line(&f, g, 9) : random_line(g, one_in(g, 5) ? LINALG_I8 : f.dtype, 9);
    lg_description *p = &line.problem;
    if (f.op == LINALG_GEMM && one_in(g, 3))
        add_random_epilogue(g, &line);
    if (f.op == LINALG_GEMM && lg_is_16_bit_float(p->input) && one_in(g, 4))
        add_random_weights(g, &line);
    const bool is_square = p->m == p->n;
    p->n = one_in(g, 3) ? p->n : any_magnitude(g, 56);
    p->m = is_square ? p->n : one_in(g, 3) ? p->m : any_magnitude(g, 56);
    p->k = one_in(g, 3) ? p->k : any_magnitude(g, 56);
    if (p->batch.axes > 0 && one_in(g, 2))
        p->batch.shape[0] = any_magnitude(g, 56);
    for (int i = 0; i < LG_OPERANDS; i++) {
        int64_t *strides[] = {&p->operand[i].row_stride, &p->operand[i].column_stride, p->operand[i].batch_strides};
        for (int axis = 0; axis < LG_COUNT(strides); axis++)
            *strides[axis] = one_in(g, 2) ? *strides[axis] : any_magnitude(g, 56) * (one_in(g, 5) ? -1 : 1);
    }
    return line;
}

/* A query takes sizes and strides that no memory could hold. Under the sanitizers, this finds any overflow. */
static void the_largest_valid_views_are_planned(void **state) {
    (void)state;
    lg_target targets[] = {gpu_target("h100", 0), gpu_target("a100", 0), gpu_target("v100", 9000), {0}};
    assert_ok(cpu_target_named("portable", &targets[3]));
    targets[3].threads = 64;
    generator g = {4};
    for (int planned = 0; planned < 5000;) {
        const lg_workload_line line = extreme_line(&g);
        lg_any_problem problem;
        if (lg_line_problem(&line, one_in(&g, 4) ? LG_MAX_ELEMENTS : LG_DEFAULT_SCRATCH_CAP, &problem) != LINALG_OK ||
            lg_is_empty(&line.problem))
            continue;
        planned++;
        for (int i = 0; i < LG_COUNT(targets); i++) {
            const lg_plan plan = lg_plan_without(&problem.head, &targets[i], 0);
            const lg_estimate *e = &plan.estimate;
            if (plan.route && !(e->seconds > 0 && e->scratch >= 0))
                fail_msg("%s gets %s, at %g s", lg_format_workload_line(&line).chars, plan.route->name, e->seconds);
        }
    }
}

static void small_matrices_never_wait_for_cusolver(void **state) {
    (void)state;
    for (int model = 0; lg_gpu_model_at(model); model++)
        for (int i = 0; i < 8 * (LG_OPERATOR_COUNT - 1); i++) {
            const lg_target target = gpu_target(lg_gpu_model_at(model)->name, LINALG_CUDA_VERSION(13, 0));
            lg_text text = {0};
            lg_text_add(&text, "%s %s n=%d batch=%d", lg_operators[1 + i / 8].name, i & 1 ? "f64" : "f32",
                        i & 2 ? 128 : 60, i & 4 ? 3000 : 1);
            const lg_route *route = planned_route(text.chars, &target);
            if (route->needs & LG_CUSOLVER)
                fail_msg("%s on the %s gets %s", text.chars, target.gpu.name, route->name);
        }
}

static void unmeasured_gpus_leave_plain_large_products_to_the_vendor(void **state) {
    (void)state;
    static const char *const lines[] = {"gemm f16 m=4096 n=4096 k=4096", "gemm f32 m=512 n=512 k=512",
                                        "gemm f64 m=2048 n=1024 k=512 layout=nt",
                                        "gemm f32 m=128 n=128 k=128 batch=500"};
    for (int model = 0; lg_gpu_model_at(model); model++) {
        const lg_target target = gpu_target(lg_gpu_model_at(model)->name, 0);
        for (int i = 0; i < LG_COUNT(lines) && !target.is_measured; i++) {
            const lg_route *route = planned_route(lines[i], &target);
            if (route->kind != LINALG_ROUTE_VENDOR)
                fail_msg("%s on the %s gets %s", lines[i], target.gpu.name, route->name);
        }
    }
}

static void a_gpu_with_little_fp64_leaves_float_to_the_vendor(void **state) {
    (void)state;
    const lg_target h20 = gpu_target("h20", 0);
    assert_int_equal(planned_route("gemm f32 m=4096 n=4096 k=4096", &h20)->kind, LINALG_ROUTE_VENDOR);
    assert_int_equal(planned_route("gemm f32 m=8 n=4096 k=4096", &h20)->kind, LINALG_ROUTE_VENDOR);
}

SUITE(plan, ONCE, cmocka_unit_test(the_largest_valid_views_are_planned),
      cmocka_unit_test(small_matrices_never_wait_for_cusolver),
      cmocka_unit_test(unmeasured_gpus_leave_plain_large_products_to_the_vendor),
      cmocka_unit_test(a_gpu_with_little_fp64_leaves_float_to_the_vendor),
      cmocka_unit_test(every_pair_gets_a_route_that_it_has));
