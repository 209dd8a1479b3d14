/* 8-bit products are exact, and have the same bits on every route and device. */
#include "support.h"

#include "half/convert.h"
#include "workload/parse.h"

#include <stdlib.h>

static fixture *ready_for(void **state, linalg_dtype dtype) {
    fixture *f = ready(state);
    f->dtype = dtype;
    return f;
}

static void the_largest_values_do_not_saturate(void **state) {
    fixture *f = ready_for(state, LINALG_U8);
    static const char *const lines[] = {"m=1 n=1 k=2", "m=33 n=48 k=2", "m=16 n=16 k=65793 layout=nt"};
    for (int i = 0; i < 2 * LG_COUNT(lines); i++) {
        trial t = open_trial(f, "%s", lines[i / 2]);
        trial_set_all(&t, LG_A, 255);
        trial_set_all(&t, LG_B, i % 2 ? -128 : 127);
        assert_true(i > 0 || reference_output(&t, 0, 0, 0).value == 64770);
        assert_on_every_route(f, &t, EXACT);
    }
}

static void seventeen_rows_in_every_layout(void **state) {
    fixture *f = ready_for(state, LINALG_I8);
    static const char *const layouts[] = {"nn", "nt", "tn", "tt"};
    for (int i = 0; i < LG_COUNT(layouts); i++) {
        trial t = open_trial(f, "m=17 n=16 k=16 layout=%s", layouts[i]);
        assert_on_every_route(f, &t, EXACT);
        t = open_trial(f, "m=272 n=528 k=400 layout=%s beta=%d", layouts[i], i % 2);
        assert_on_every_route(f, &t, EXACT);
    }
}

static bool has_variety(const trial *t) {
    size_t bytes = 0;
    char *output = download_output(t, &bytes);
    const linalg_dtype dtype = t->line.problem.output;
    int changes = 0;
    for (int64_t column = 1; column < t->line.problem.n; column++)
        changes += lg_load(dtype, output, trial_index(t, LG_D, 0, 0, column)) !=
                   lg_load(dtype, output, trial_index(t, LG_D, 0, 0, column - 1));
    free(output);
    return changes > t->line.problem.n / 4;
}

static void fbgemm_outputs_with_a_wide_leading_dimension(void **state) {
    fixture *f = ready_for(state, LINALG_U8);
    static const char *const outputs[] = {
        "",
        "a_zero=43 b_zero=-30 bias=column",
        "a_zero=128 b_zeros=column activation=relu",
        "out=f32 a_zero=43 a_scale=0.02 b_scales=column bias=column",
        "out=u8 a_zero=128 a_scale=0.01 b_scale=0.003 d_scale=0.05 d_zero=100 bias=column activation=relu",
        "out=i8 a_zero=128 b_zeros=column a_scale=0.01 b_scales=column d_scale=20 d_zero=-5"};
    static const int shapes[][3] = {{1, 128, 512}, {6, 256, 257}, {102, 513, 129}};
    for (int i = 0; i < 2 * LG_COUNT(outputs) * LG_COUNT(shapes); i++) {
        const int *shape = shapes[i / 2 % LG_COUNT(shapes)];
        trial t = open_trial(f, "m=%d n=%d k=%d d_strides=%d,1 %s %s", shape[0], shape[1], shape[2], 2 * shape[1],
                             outputs[i / 2 / LG_COUNT(shapes)], i % 2 ? "packed=1" : "layout=nt");
        assert_ok(trial_run(&t, f->ctx, NULL));
        assert_true(has_variety(&t)); /* so that zeros, or saturation, cannot pass by accident */
        assert_on_every_route(f, &t, EXACT);
    }
}

static void requantizing_rounds_ties_to_even_and_saturates(void **state) {
    fixture *f = ready_for(state, LINALG_I8);
    static const int8_t expected[] = {-128, 8, 8, 10, 10, 12, 12, 127};
    static const int inputs[] = {-128, -5, -3, -1, 1, 3, 5, 127};
    trial t = open_trial(f, "m=1 n=8 k=1 out=i8 d_scale=8 d_zero=10");
    trial_set_all(&t, LG_A, 4);
    for (int i = 0; i < 8; i++)
        trial_set(&t, LG_B, 0, 0, i, inputs[i]);
    int8_t got[2][8];
    for (int large = 0; large < 2; large++) {
        trial_set_all(&t, LG_A, large ? 127 : 4);
        assert_ok(trial_upload(&t));
        assert_ok(trial_run(&t, f->ctx, NULL));
        assert_ok(memory_copy(f->device, got[large], t.tensor[LG_D].data, 8));
    }
    assert_memory_equal(got[0] + 1, expected + 1, 6);
    assert_true(got[1][0] == expected[0] && got[1][7] == expected[7]);
    assert_on_every_route(f, &t, EXACT);
}

static void random_quantized_problems(void **state) {
    fixture *f = ready(state);
    generator g = {400};
    for (int round = 0; round < (f->quick ? 50 : 300); round++) {
        lg_workload_line line = random_line(&g, round % 2 ? LINALG_U8 : LINALG_I8, round % 3 ? 40 : 500);
        if (round % 4 > 0)
            add_random_epilogue(&g, &line);
        trial t;
        assert_ok(trial_open(&t, &line, f->ctx, random_bits(&g), INT64_MAX));
        assert_on_every_route(f, &t, EXACT);
    }
}

/* One operand suits the copy engine, and the other passes through registers, ragged at both ends. */
static void one_operand_misaligned_or_across_k(void **state) {
    static const char *const others[] = {"m=203 n=150 layout=tt b_strides=1,416",
                                         "m=203 n=150 layout=nt b_strides=1,416",
                                         "m=150 n=331 layout=nn a_strides=416,1",
                                         "m=40 n=1001 layout=nt a_strides=416,1",
                                         "m=150 n=331 layout=nn a_strides=416,1 b_offset=5",
                                         "m=203 n=150 layout=nt b_strides=1,416 a_offset=11",
                                         "m=29 n=67 layout=nn batch=3 a_strides=12064,416,1"};
    for (int i = 0; i < 2 * LG_COUNT(others); i++) {
        fixture *f = ready_for(state, i % 2 ? LINALG_U8 : LINALG_I8);
        trial t = open_trial(f, "k=401 %s", others[i / 2]);
        assert_on_every_route(f, &t, EXACT);
    }
}

static void random_problems_with_int8_weights(void **state) {
    static const linalg_dtype activations[] = {LINALG_F32, LINALG_F16, LINALG_BF16};
    generator g = {81};
    for (int round = 0; round < (ready(state)->quick ? 45 : 300); round++) {
        fixture *f = ready_for(state, activations[round % 3]);
        lg_workload_line line = random_line(&g, f->dtype, round % 4 ? 40 : 400);
        if (one_in(&g, 2))
            add_random_epilogue(&g, &line);
        add_random_weights(&g, &line);
        trial t;
        assert_ok(trial_open(&t, &line, f->ctx, random_bits(&g), INT64_MAX));
        assert_on_every_route(f, &t, BOUNDED);
    }
}

/* Small integers and a scale that is a power of two leave nothing to round. A zero weight keeps its NaN. */
static void int8_weights_are_widened_exactly(void **state) {
    static const char *const layouts[] = {"nt", "nn", "nt packed=1", "tn invariant=1"};
    fixture *f = ready_for(state, LINALG_BF16);
    for (int i = 0; i < 3 * LG_COUNT(layouts); i++) {
        trial t = open_trial(f, "m=%d n=131 k=1100 b_dtype=i8 b_scales=column out=f32 layout=%s", 1 + i % 3 * 9,
                             layouts[i / 3]);
        trial_set_all(&t, LG_A, -3);
        trial_set_all(&t, LG_B_SCALES, 0.125);
        trial_set(&t, LG_B_SCALES, 0, 0, 130, 4);
        trial_set(&t, LG_B, 0, 1099, 130, -128);
        trial_set(&t, LG_B, 0, 7, 5, 0);
        trial_set(&t, LG_A, 0, t.line.problem.m - 1, 7, i % 3 ? INFINITY : 1);
        assert_on_every_route(f, &t, EXACT);
    }
}

static void what_could_not_be_exact_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"gemm u8 m=1 n=1 k=65794", "k is 65794; expected at most 65793"},
        {"gemm i8 m=1 n=1 k=131072", "expected at most 131071"},
        {"gemm u8 m=1 n=2 k=33026 b_zeros=column", "expected at most 33025"},
        {"gemm u8 m=1 n=1 k=1 alpha=2", "alpha is 2"},
        {"gemm u8 m=1 n=1 k=1 a_scale=2", "has a scale"},
        {"gemm u8 m=1 n=1 k=1 a_zero=256", "zero_point is 256; expected 0 to 255"},
        {"gemm u8 m=1 n=1 k=1 out=u8 d_scale=-1", "scale is -1"},
        {"gemm u8 m=1 n=1 k=1 out=f32 activation=gelu", "expected none or LINALG_RELU"},
        {"gemm u8 m=2 n=2 k=1 out=f32 a_scales=column", "expected (m, 1)"},
        {"gemm f32 m=1 n=1 k=1 a_zero=1", "a has dtype f32; expected i8 or u8"},
        {"gemm f16 m=1 n=1 k=1 b_dtype=i8 b_zero=1", "has a zero point; expected none"},
        {"gemm f16 m=1 n=1 k=1 b_dtype=i8 a_scale=2", "a has dtype f16; expected i8 or u8"},
        {"gemm f16 m=1 n=1 k=1 b_dtype=u8", "b has dtype u8; expected f16 or i8"},
        {"gemm f64 m=1 n=1 k=1 b_dtype=i8", "b has dtype i8; expected f64"},
        {"gemm f32 m=2 n=2 k=1 bias_strides=2,1", "a whole matrix can be c"},
    };
    for (int i = 0; i < LG_COUNT(cases); i++) {
        const linalg_status status = lg_parse_line(cases[i][0], &(lg_workload_line){0});
        assert_int_not_equal(status, LINALG_OK);
        assert_refused(status, status, cases[i][1]);
    }
}

SUITE(quantized, PER_DEVICE, cmocka_unit_test(the_largest_values_do_not_saturate),
      cmocka_unit_test(seventeen_rows_in_every_layout), cmocka_unit_test(fbgemm_outputs_with_a_wide_leading_dimension),
      cmocka_unit_test(requantizing_rounds_ties_to_even_and_saturates), cmocka_unit_test(random_quantized_problems),
      cmocka_unit_test(one_operand_misaligned_or_across_k), cmocka_unit_test(random_problems_with_int8_weights),
      cmocka_unit_test(int8_weights_are_widened_exactly), cmocka_unit_test(what_could_not_be_exact_is_refused));
