/* A remembered plan is the plan that the problem itself would get. */
#include "support.h"

#include "plan/cache.h"
#include "runtime/context.h"
#include "workload/parse.h"

#include <stdlib.h>

/* The same line but for one thing that a key might overlook. */
static void vary(generator *g, lg_workload_line *line) {
    lg_description *p = &line->problem;
    lg_workload_line varied = *line;
    switch (random_between(g, 0, 5)) {
    case 0: varied.in_place = !line->in_place; break;
    case 1: varied.problem.triangle.unit_diagonal = !p->triangle.unit_diagonal; break;
    case 2: varied.offsets[random_between(g, LG_A, LG_D)] = random_between(g, 0, 40); break;
    case 3: varied.problem.alpha = p->alpha == 1 ? -0.25 : 1; break;
    case 4: varied.problem.beta = (double)random_between(g, -1, 1); break;
    default: varied.packed = !line->packed; break;
    }
    if (lg_parse_line(lg_format_workload_line(&varied).chars, &varied) == LINALG_OK)
        *line = varied;
}

static void assert_same_plan(const lg_workload_line *line, lg_plan_cache *cache, const lg_target *target) {
    lg_any_problem problem;
    lg_plan cached;
    if (lg_line_problem(line, LG_DEFAULT_SCRATCH_CAP, &problem) != LINALG_OK || lg_is_empty(&line->problem))
        return;
    assert_ok(lg_plan_cached(cache, &problem.head, target, &cached));
    const lg_plan fresh = lg_plan_cheapest(&problem.head, target, 0);
    if (cached.route != fresh.route || cached.estimate.variant != fresh.estimate.variant)
        fail_msg("%s gets %s from the cache, and %s afresh", lg_format_workload_line(line).chars, cached.route->name,
                 fresh.route->name);
    const lg_route_table *table = lg_backend_for(target->type)->routes;
    for (int row = 0; row < table->count; row++) {
        const lg_estimate keyed = lg_plan_row(&problem.head, target, row, 0).estimate;
        const lg_estimate own = lg_estimate_route(table->rows[row], &problem.head, target);
        if (!keyed.refusal != !own.refusal || (!own.refusal && keyed.scratch != own.scratch))
            fail_msg("%s: %s depends on more than the key", lg_format_workload_line(line).chars,
                     table->rows[row]->name);
    }
}

static void cached_plans_equal_fresh_ones(void **state) {
    fixture *f = ready(state);
    generator g = {17};
    const lg_target targets[] = {f->ctx->target, gpu_target("h100", LINALG_CUDA_VERSION(13, 0)),
                                 gpu_target("a100", LINALG_CUDA_VERSION(12, 1))};
    for (int i = 0; i < LG_COUNT(targets); i++) {
        lg_plan_cache *cache = calloc(1, sizeof *cache);
        for (int round = 0; round < 600; round++) {
            f->op = round % 2 ? LINALG_GEMM : (linalg_operator)random_between(&g, LINALG_SYRK, LG_OPERATOR_COUNT - 1);
            f->dtype = (linalg_dtype)random_between(&g, 0, f->op == LINALG_GEMM ? LINALG_U8 : LINALG_BF16);
            lg_workload_line line =
                f->op == LINALG_GEMM ? random_line(&g, f->dtype, 5000) : random_solver_line(f, &g, 600);
            if (f->op == LINALG_GEMM && one_in(&g, 3))
                add_random_epilogue(&g, &line);
            for (int variation = 0; variation < 5; variation++, vary(&g, &line))
                assert_same_plan(&line, cache, &targets[i]);
        }
        lg_forget_plans(cache);
        free(cache);
    }
}

static void a_trmm_in_place_does_not_get_the_plan_of_one_that_was_not(void **state) {
    (void)state;
    const lg_target h100 = gpu_target("h100", LINALG_CUDA_VERSION(13, 0));
    lg_plan_cache *cache = calloc(1, sizeof *cache);
    lg_workload_line line;
    assert_ok(lg_parse_line("trmm f64 n=48 batch=3000 triangle=upper", &line));
    assert_same_plan(&line, cache, &h100);
    assert_ok(lg_parse_line("trmm f64 n=48 batch=3000 triangle=upper in_place=1", &line));
    assert_same_plan(&line, cache, &h100);
    lg_forget_plans(cache);
    free(cache);
}

SUITE(plan_cache, ONCE, cmocka_unit_test(cached_plans_equal_fresh_ones),
      cmocka_unit_test(a_trmm_in_place_does_not_get_the_plan_of_one_that_was_not));
