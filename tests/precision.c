/* Inputs that expose a product computed or summed in too few bits. ctest also runs these with NVIDIA_TF32_OVERRIDE=1.
 */
#include "support.h"

#include "gpu/runtime/versions.h"
#include "gpu/vendor/cublas.h"
#include "workload/parse.h"

#include <stdlib.h>

static fixture *ready_for(void **state, linalg_dtype dtype) {
    fixture *f = ready(state);
    f->dtype = dtype;
    return f;
}

static void assert_float_keeps_twelve_bits(fixture *f, const char *keys) {
    trial t = open_trial(f, "%s", keys);
    trial_set_all(&t, LG_A, 1024.5);
    trial_set_all(&t, LG_B, 1);
    assert_on_every_route(f, &t, EXACT);
}

static void float_is_not_rounded_to_tf32(void **state) {
    fixture *f = ready_for(state, LINALG_F32);
    assert_float_keeps_twelve_bits(f, "m=1 n=1 k=1");
    assert_float_keeps_twelve_bits(f, "m=512 n=512 k=512");
    assert_float_keeps_twelve_bits(f, "m=512 n=512 k=512 precision=strict");
    assert_float_keeps_twelve_bits(f, "m=128 n=128 k=128 batch=8 layout=nt");
}

static void tf32_on_request_does_not_outlast_the_call(void **state) {
    fixture *f = ready_for(state, LINALG_F32);
    trial t = open_trial(f, "m=512 n=512 k=512 precision=tf32");
    assert_on_every_route(f, &t, BOUNDED);
    assert_float_keeps_twelve_bits(f, "m=512 n=512 k=512");
}

static void tensor_core_math_elsewhere_in_the_process_does_not_reach_us(void **state) {
    fixture *f = ready_for(state, LINALG_F32);
    if (f->device.type == LINALG_CPU || !(f->ctx->target.abilities & LG_TF32))
        skip();
    lg_cublas hosts;
    assert_ok(lg_cublas_open(&hosts, lg_cublas_of(f->ctx)->library));
    assert_ok(lg_cublas_bind(&hosts, NULL, (lg_block){0}, LG_CUBLAS_TF32_TENSOR_OP_MATH));
    assert_float_keeps_twelve_bits(f, "m=512 n=512 k=512");
    lg_cublas_close(&hosts);
}

static void half_partial_sums_do_not_overflow(void **state) {
    fixture *f = ready_for(state, LINALG_F16);
    static const int sides[] = {1, 16, 33, 128};
    for (int i = 0; i < LG_COUNT(sides); i++) {
        trial t = open_trial(f, "m=%d n=%d k=8192", sides[i], sides[i]);
        trial_set_all(&t, LG_A, 16);
        for (int j = 0; j < 8192 * sides[i]; j++)
            trial_set(&t, LG_B, 0, j / sides[i], j % sides[i], j / sides[i] < 4096 ? 16 : -16);
        assert_on_every_route(f, &t, EXACT);
    }
}

/* Sizes at which cuBLAS 13.1 splits k, and leaves out the remainder. */
static void the_last_terms_of_a_long_sum_count(void **state) {
    static const char *const shapes[] = {"m=8 n=56 k=12680 layout=nt", "m=48 n=64 k=20168 layout=tn",
                                         "m=64 n=24 k=14088", "m=8 n=56 k=12677 layout=nt"};
    for (int i = 0; i < 2 * LG_COUNT(shapes); i++) {
        fixture *f = ready_for(state, i % 2 ? LINALG_F16 : LINALG_BF16);
        trial t = open_trial(f, "%s", shapes[i / 2]);
        const lg_description *p = &t.line.problem;
        trial_set_all(&t, LG_A, 1);
        trial_set_all(&t, LG_B, 0);
        for (int column = 0; column < p->n; column++)
            trial_set(&t, LG_B, 0, p->k - 1, column, 1);
        assert_on_every_route(f, &t, EXACT);
    }
}

/* The CPU's bfloat16 instructions would take the first two for zero. */
static void subnormal_terms_count(void **state) {
    static const double pairs[][2] = {{0x1p-130, 0x1p120}, {0x1p-70, 0x1p-60}, {0x1p-50, 0x1p-50}};
    fixture *f = ready_for(state, LINALG_BF16);
    for (int i = 0; f->device.type == LINALG_CPU && i < LG_COUNT(pairs); i++) {
        trial t = open_trial(f, "m=64 n=64 k=256 out=f32");
        trial_set_all(&t, LG_A, pairs[i][0]);
        trial_set_all(&t, LG_B, pairs[i][1]);
        assert_on_every_route(f, &t, EXACT);
    }
}

static void bfloat16_is_rounded_once(void **state) {
    fixture *f = ready_for(state, LINALG_BF16);
    lg_workload_line line;
    trial t;
    assert_ok(lg_parse_line("gemm bf16 m=64 n=4096 k=14336", &line));
    assert_ok(trial_open(&t, &line, f->ctx, 1, TRIAL_PERIOD));
    assert_on_every_route(f, &t, BOUNDED);
}

static void bfloat16_sums_pass_256(void **state) {
    fixture *f = ready_for(state, LINALG_BF16);
    trial t = open_trial(f, "m=1024 n=1024 k=1024");
    trial_set_all(&t, LG_A, 1);
    trial_set_all(&t, LG_B, 1);
    assert_on_every_route(f, &t, EXACT);
}

/* 2049 + 1 is 2050, but 2049 rounded to half first is 2048, and 2048 + 1 rounds to 2048 again. */
static void the_addend_joins_before_rounding(void **state) {
    fixture *f = ready_for(state, LINALG_F16);
    static const int sides[] = {1, 8, 129, 256};
    for (int i = 0; i < LG_COUNT(sides); i++) {
        trial t = open_trial(f, "m=%d n=%d k=2049 beta=1", sides[i], sides[i]);
        for (lg_operand which = LG_A; which <= LG_C; which++)
            trial_set_all(&t, which, 1);
        assert_on_every_route(f, &t, EXACT);
    }
}

/* As in the gradient of a language model's head. One running sum in float would lose the whole tail, which is 2^-9. */
static void a_large_term_does_not_swallow_a_long_tail(void **state) {
    static const char *const routes[] = {"blocked", "few-rows"};
    fixture *f = ready_for(state, LINALG_F32);
    if (f->device.type != LINALG_CPU)
        skip();
    for (int i = 0; i < 4; i++) {
        trial t = open_trial(f, "m=1 n=33 k=65537 layout=n%c", i % 2 ? 't' : 'n');
        trial_set_all(&t, LG_A, 0x1p-25);
        trial_set_all(&t, LG_B, 1);
        trial_set(&t, LG_A, 0, 0, 0, 1);
        verdict result;
        assert_ok(trial_upload(&t));
        assert_ok(trial_check(&t, f->ctx, routes[i / 2], INT32_MAX, false, &result));
        assert_true(result.error < 0x1p-16);
        trial_close(&t);
    }
}

SUITE(precision, PER_DEVICE, cmocka_unit_test(a_large_term_does_not_swallow_a_long_tail),
      cmocka_unit_test(float_is_not_rounded_to_tf32), cmocka_unit_test(tf32_on_request_does_not_outlast_the_call),
      cmocka_unit_test(tensor_core_math_elsewhere_in_the_process_does_not_reach_us),
      cmocka_unit_test(half_partial_sums_do_not_overflow), cmocka_unit_test(the_last_terms_of_a_long_sum_count),
      cmocka_unit_test(subnormal_terms_count), cmocka_unit_test(bfloat16_is_rounded_once),
      cmocka_unit_test(bfloat16_sums_pass_256), cmocka_unit_test(the_addend_joins_before_rounding));
