/* The contract of GEMM, on every route, device and dtype. */
#include "support.h"

#include "ops/gemm/route.h"

#include <string.h>

#include <stdlib.h>

/* Tiny and batched; aligned; misaligned; skinny both ways. Between them they reach every route. */
static const char *const shapes[] = {"m=5 n=3 k=4 batch=70", "m=144 n=136 k=160", "m=131 n=149 k=139 layout=nt",
                                     "m=4 n=300 k=520 layout=nt", "m=9 n=6 k=3000 layout=tn"};

static void check_lines(fixture *f, const char *keys) {
    for (int i = 0; i < LG_COUNT(shapes); i++) {
        trial t = open_trial(f, "%s %s", shapes[i], keys);
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void check_line(fixture *f, const char *keys, accuracy wanted) {
    trial t = open_trial(f, "%s", keys);
    assert_on_every_route(f, &t, wanted);
}

static void beta_zero_never_reads_c(void **state) {
    fixture *f = ready(state);
    check_lines(f, "beta=0"); /* a trial's C is NaN when beta is 0 */
    check_lines(f, "beta=0 c_offset=0");
    for (int i = 0; i < LG_COUNT(shapes); i++) {
        trial t = open_trial(f, "%s", shapes[i]);
        trial_set_all(&t, LG_C, INFINITY);
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void alpha_zero_never_reads_a_or_b(void **state) {
    fixture *f = ready(state);
    for (int i = 0; i < LG_COUNT(shapes); i++) {
        trial t = open_trial(f, "%s alpha=0 beta=2", shapes[i]);
        assert_true(isnan(trial_get(&t, LG_A, 0, 0, 0)));
        t.tensor[LG_B].data = NULL;
        assert_on_every_route(f, &t, EXACT);
    }
}

static void empty_sizes(void **state) {
    fixture *f = ready(state);
    check_line(f, "m=2 n=3 k=0 batch=3", EXACT);
    check_line(f, "m=200 n=300 k=0 alpha=inf beta=-2 c_strides=0,1", EXACT);
    check_line(f, "m=0 n=3 k=4", EXACT);
    check_line(f, "m=2 n=0 k=4", EXACT);
    check_line(f, "m=2 n=3 k=4 batch=2x0x3", EXACT);
    const linalg_tensor none = linalg_matrix(NULL, f->device, f->dtype, 0, 0);
    assert_ok(linalg_gemm(f->ctx, &none, &none, &none, 1, 1, false, false));
}

static void the_stride_of_an_axis_of_size_one_is_ignored(void **state) {
    fixture *f = ready(state);
    check_line(f, "m=1 n=40 k=30 a_strides=0,1 d_strides=0,1", BOUNDED);
    check_line(f, "m=40 n=1 k=30 batch=1 a_strides=-7,30,1 b_strides=5,1,-999999999999 d_strides=0,1,0", BOUNDED);
    check_line(f, "m=40 n=30 k=1 a_strides=1,0 b_strides=123456789012,1", BOUNDED);
}

static void broadcasts_are_as_if_copied(void **state) {
    fixture *f = ready(state);
    trial t = open_trial(f, "m=32 n=32 k=32 batch=32 a_strides=0,32,1");
    t.tensor[LG_A].shape[0] = 1;
    t.tensor[LG_A].strides[0] = 1024;
    assert_on_every_route(f, &t, BOUNDED);

    t = open_trial(f, "m=20 n=33 k=17 batch=2x3 b_strides=0,0,33,1 beta=1 c_strides=0,0,0,1");
    t.tensor[LG_B] = linalg_matrix(t.tensor[LG_B].data, f->device, f->dtype, 17, 33);
    t.tensor[LG_C] = linalg_vector(t.tensor[LG_C].data, f->device, f->dtype, 33); /* a bias */
    assert_on_every_route(f, &t, BOUNDED);

    check_line(f, "m=150 n=140 k=130 a_strides=0,1", BOUNDED);
}

static void each_operand_moved_by_one_element(void **state) {
    fixture *f = ready(state);
    check_lines(f, "beta=1 a_offset=1");
    check_lines(f, "beta=1 b_offset=1");
    check_lines(f, "beta=1 c_offset=1");
    check_lines(f, "beta=1 d_offset=1");
}

static void float_output_from_half_inputs(void **state) {
    fixture *f = ready(state);
    check_lines(f, f->dtype == LINALG_F64 ? "alpha=-0.75 beta=0.5" : "alpha=-0.75 beta=0.5 out=f32");
}

static void batches_past_65535(void **state) {
    fixture *f = ready(state);
    check_line(f, "m=2 n=3 k=2 batch=65536", BOUNDED);
    check_line(f, "m=2 n=2 k=3 batch=70001 layout=tt beta=1", BOUNDED);
}

static void inf_and_nan_reach_exactly_the_outputs_that_depend_on_them(void **state) {
    fixture *f = ready(state);
    for (int i = 0; i < LG_COUNT(shapes); i++) {
        trial t = open_trial(f, "%s beta=1", shapes[i]);
        const lg_description *p = &t.line.problem;
        const int64_t last = lg_batch_count(&p->batch) - 1;
        trial_set(&t, LG_A, 0, p->m - 1, p->k - 1, INFINITY);
        trial_set(&t, LG_B, 0, p->k - 1, 1, 0); /* Inf * 0 */
        trial_set(&t, LG_A, last, 1, 0, -INFINITY);
        trial_set(&t, LG_B, last, 0, p->n - 1, NAN);
        trial_set(&t, LG_C, last, 0, 0, NAN);
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void halves_of_one_buffer_work_and_an_aliased_output_is_refused(void **state) {
    fixture *f = ready(state);
    trial t = open_trial(f, "m=16 n=16 k=16 a_strides=32,1 d_strides=32,1 d_offset=16");
    trial_buffer *whole = &t.buffer[LG_D];
    const int64_t size = lg_size_of(f->dtype);
    for (int64_t row = 0; row < 16; row++)
        for (int64_t column = 0; column < 16; column++)
            trial_set(&t, LG_D, 0, row, column - 16, trial_get(&t, LG_A, 0, row, column));
    t.tensor[LG_A].data = whole->memory + (whole->origin - 16) * size;
    assert_refused(linalg_gemm(f->ctx, &t.tensor[LG_A], &t.tensor[LG_B], &t.tensor[LG_A], 1, 0, false, false),
                   LINALG_OVERLAP, "overlaps a");
    assert_on_every_route(f, &t, BOUNDED);
}

static linalg_tensor without_axis(linalg_tensor matrix, int axis) {
    if (axis == matrix.ndim - 2) {
        matrix.shape[axis] = matrix.shape[axis + 1];
        matrix.strides[axis] = matrix.strides[axis + 1];
    }
    matrix.ndim--;
    return matrix;
}

static void gemv_and_ger(void **state) {
    fixture *f = ready(state);
    trial t = open_trial(f, "m=70 n=1 k=90 layout=tn batch=3 alpha=2 beta=-1 b_strides=180,2,1");
    linalg_tensor x = without_axis(t.tensor[LG_B], 2);
    linalg_tensor y = without_axis(t.tensor[LG_D], 2);
    assert_ok(linalg_gemv(f->ctx, &t.tensor[LG_A], &x, &y, 2, -1, true));
    assert_output(&t, "gemv", BOUNDED);
    trial_close(&t);

    t = open_trial(f, "m=70 n=90 k=1 alpha=0.5 beta=1");
    x = without_axis(t.tensor[LG_A], 1);
    y = without_axis(t.tensor[LG_B], 0);
    assert_ok(linalg_ger(f->ctx, &x, &y, &t.tensor[LG_D], 0.5));
    assert_output(&t, "ger", BOUNDED);
    trial_close(&t);
}

static void check_random_problems(fixture *f, uint64_t seed, int rounds, int64_t largest) {
    generator g = {seed + f->dtype};
    for (int round = 0; round < (f->quick ? rounds / 6 : rounds); round++) {
        const lg_workload_line line = random_line(&g, f->dtype, largest);
        trial t;
        assert_ok(trial_open(&t, &line, f->ctx, random_bits(&g), INT64_MAX));
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void random_small_problems(void **state) {
    check_random_problems(ready(state), 100, 360, 40);
}

static void random_larger_problems(void **state) {
    check_random_problems(ready(state), 200, 120, 700);
}

static void work_beyond_the_scratch_cap_goes_in_panels(void **state) {
    fixture capped = *ready(state);
    capped.options.scratch_cap = 400000;
    assert_ok(linalg_context_create_ex(capped.device, &capped.options, &capped.ctx));
    check_line(&capped, "m=601 n=555 k=35 beta=1 a_strides=70,2 d_strides=1110,2", BOUNDED);
    check_line(&capped, "m=515 n=300 k=131 layout=nt beta=-1 c_offset=3", BOUNDED);
    check_line(&capped, "m=33 n=35 k=67 batch=3x101 layout=tn b_strides=0,4690,70,2", BOUNDED);
    linalg_context_destroy(capped.ctx);
}

/* The suite would pass vacuously for a route that refused everything. */
static void every_route_was_run(void **state) {
    fixture *f = ready(state);
    if (f->options.max_cuda_version == 0)
        assert_every_route_ran(f, &lg_gemm_family, "", 5);
}

SUITE(gemm, PER_DEVICE_AND_DTYPE, cmocka_unit_test(beta_zero_never_reads_c),
      cmocka_unit_test(alpha_zero_never_reads_a_or_b), cmocka_unit_test(empty_sizes),
      cmocka_unit_test(the_stride_of_an_axis_of_size_one_is_ignored), cmocka_unit_test(broadcasts_are_as_if_copied),
      cmocka_unit_test(each_operand_moved_by_one_element), cmocka_unit_test(float_output_from_half_inputs),
      cmocka_unit_test(batches_past_65535), cmocka_unit_test(inf_and_nan_reach_exactly_the_outputs_that_depend_on_them),
      cmocka_unit_test(halves_of_one_buffer_work_and_an_aliased_output_is_refused), cmocka_unit_test(gemv_and_ger),
      cmocka_unit_test(random_small_problems), cmocka_unit_test(random_larger_problems),
      cmocka_unit_test(work_beyond_the_scratch_cap_goes_in_panels), cmocka_unit_test(every_route_was_run));
