/* The canonical form, and cutting it into pieces. */
#include "support.h"

#include "ops/gemm/normalize.h"
#include "ops/gemm/pieces.h"
#include "plan/run.h"
#include "runtime/context.h"
#include "workload/parse.h"

static lg_gemm canonical(const char *text) {
    lg_workload_line line;
    lg_any_problem problem;
    assert_ok(lg_parse_line(text, &line));
    assert_ok(lg_line_problem(&line, 0, &problem));
    return problem.gemm;
}

static void a_users_product_tolerates_nothing(void **state) {
    (void)state;
    lg_workload_line line;
    lg_gemm p = {.tolerates_cancellation = true, .tolerates_short_sums = true};
    assert_ok(lg_parse_line("gemm f32 m=3 n=5 k=7", &line));
    lg_gemm_described(&line.problem, 0, &p);
    assert_false(p.tolerates_cancellation || p.tolerates_short_sums);
}

static void row_major_becomes_the_swapped_product(void **state) {
    (void)state;
    const lg_gemm p = canonical("gemm f32 m=3 n=5 k=7 layout=nt");
    const lg_blas_form form = lg_as_blas(&p);
    assert_true(p.m == 5 && p.n == 3 && p.k == 7);
    assert_true(form.a.transposed && !form.b.transposed);
    assert_true(form.a.leading == 7 && form.b.leading == 7 && form.d.leading == 5);
}

static void batch_axes_merge_and_fold(void **state) {
    (void)state;
    lg_gemm p = canonical("gemm f32 m=3 n=5 k=7 batch=2x1x4x6");
    assert_true(p.batch.axes == 1 && p.batch.shape[0] == 48);
    p = canonical("gemm f32 m=3 n=5 k=7 batch=4x6 b_strides=0,0,5,1"); /* a dense layer */
    assert_true(lg_batch_count(&p.batch) == 1 && p.m == 5 && p.n == 72);
    p = canonical("gemm f32 m=3 n=1 k=7 batch=100 a_strides=0,7,1"); /* many vectors through one matrix */
    assert_true(lg_batch_count(&p.batch) == 1 && p.m == 3 && p.n == 100);
    p = canonical("gemm f32 m=3 n=5 k=7 batch=9x2 d_strides=30,5,10,1"); /* rows between the batch axes */
    assert_true(p.batch.axes == 2 && p.batch.shape[0] == 9);
}

static void vectors_always_have_a_blas_form(void **state) {
    (void)state;
    static const char *const lines[] = {"gemm f32 m=1 n=5 k=7 a_strides=0,3 d_strides=99,2",
                                        "gemm f32 m=4 n=1 k=7 b_strides=2,-5 d_strides=3,0",
                                        "gemm f32 m=4 n=5 k=1 a_strides=6,0 b_strides=0,2", "gemm f32 m=1 n=1 k=1"};
    for (int i = 0; i < LG_COUNT(lines); i++) {
        const lg_gemm p = canonical(lines[i]);
        assert_null(lg_blas_refusal(&p));
    }
}

static linalg_status run_piece(void *state, const lg_gemm *piece) {
    linalg_context *ctx = state;
    lg_gemm p = *piece;
    lg_gemm_normalize(&p);
    const lg_plan plan = lg_plan_cheapest(&p.head, &ctx->target, 0);
    return lg_run_plan(ctx, &p.head, &plan, false);
}

static void pieces_add_up_to_the_whole(void **state) {
    fixture *f = ready(state);
    generator g = {2};
    for (int round = 0; round < 200; round++) {
        const lg_workload_line line = random_line(&g, LINALG_F64, 12);
        lg_piece_size limit = {random_between(&g, 1, 8), 0, 0, 0};
        limit.n = random_between(&g, 1, 8);
        limit.k = random_between(&g, 1, 8);
        limit.batch = random_between(&g, 1, 8);
        trial t;
        assert_ok(trial_open(&t, &line, f->ctx, 1, INT64_MAX));
        const lg_gemm p = trial_problem(&t).gemm;
        if (!lg_is_empty(&line.problem))
            assert_ok(lg_for_each_piece(&p, limit, run_piece, f->ctx));
        assert_output(&t, "pieces", BOUNDED);
        trial_close(&t);
    }
}

SUITE(normalize, ONCE, cmocka_unit_test(a_users_product_tolerates_nothing),
      cmocka_unit_test(row_major_becomes_the_swapped_product), cmocka_unit_test(batch_axes_merge_and_fold),
      cmocka_unit_test(vectors_always_have_a_blas_form), cmocka_unit_test(pieces_add_up_to_the_whole));
