/* The cases that Theano, dlib and MXNet test their own products with. */
#include "support.h"

static const char *const layouts[] = {"nn", "nt", "tn", "tt"};

static void theano_scalars_in_place_and_into_another_output(void **state) {
    fixture *f = ready(state);
    static const double scalars[] = {0, 0.6, 1, -1, 1.1, -1.1};
    for (int i = 0; i < 2 * LG_COUNT(scalars) * LG_COUNT(scalars); i++) {
        trial t = open_trial(f, "m=3 n=4 k=5 alpha=%g beta=%g %s", scalars[i / 2 / LG_COUNT(scalars)],
                             scalars[i / 2 % LG_COUNT(scalars)], i % 2 ? "c_offset=0" : "");
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void theano_zero_sizes(void **state) {
    fixture *f = ready(state);
    for (int zeros = 1; zeros < 8; zeros++) {
        trial t =
            open_trial(f, "m=%d n=%d k=%d alpha=0.6 beta=-1", zeros & 1 ? 0 : 3, zeros & 2 ? 0 : 4, zeros & 4 ? 0 : 5);
        assert_on_every_route(f, &t, EXACT);
    }
}

static void theano_batches_of_prime_sizes(void **state) {
    fixture *f = ready(state);
    static const int sizes[] = {2, 3, 5, 7, 11, 13};
    for (int i = 0; i < 6 * 6 * 6 * 6; i += f->quick ? 53 : 1) {
        trial t = open_trial(f, "batch=%d m=%d k=%d n=%d alpha=0.6 beta=1.1 %s", sizes[i / 216], sizes[i / 36 % 6],
                             sizes[i / 6 % 6], sizes[i % 6], i % 5 < 2 ? "c_offset=0" : "");
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void theano_rank_one_update(void **state) {
    fixture *f = ready(state);
    for (int separate = 0; separate < 2; separate++) {
        trial t = open_trial(f, "m=4 n=5 k=1 alpha=0.6 beta=1 %s", separate ? "c_offset=0" : "");
        assert_on_every_route(f, &t, BOUNDED);
    }
}

/* Through linalg_gemm itself, to dlib's absolute tolerance. */
static void assert_within_a_millionth(fixture *f, trial *t) {
    assert_ok(trial_upload(t));
    assert_ok(linalg_gemm(f->ctx, &t->tensor[LG_A], &t->tensor[LG_B], &t->tensor[LG_D], 1, t->line.problem.beta,
                          t->line.transpose_a, t->line.transpose_b));
    assert_output(t, "linalg_gemm", BOUNDED);
    float result[3][3];
    if (f->dtype != LINALG_F32)
        return;
    assert_ok(memory_copy(f->device, result, t->tensor[LG_D].data, sizeof result));
    for (int i = 0; i < 9; i++)
        assert_true(fabsl(result[i / 3][i % 3] - reference_output(t, 0, i / 3, i % 3).value) < 1e-6);
}

static void dlib_gaussian_products_in_every_transpose(void **state) {
    fixture *f = ready(state);
    for (int i = 0; i < 3 * LG_COUNT(layouts); i++) {
        const int beta = i % 3;
        trial t = open_trial(f, "m=3 n=3 k=4 layout=%s beta=%d", layouts[i / 3], beta);
        for (int j = 0; j < 12; j++) {
            trial_set(&t, LG_A, 0, j / 4, j % 4, random_normal(&t.random));
            trial_set(&t, LG_B, 0, j % 4, j / 4, random_normal(&t.random));
        }
        trial_set_all(&t, LG_C, beta == 0 ? INFINITY : 1);
        assert_within_a_millionth(f, &t);
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void mxnet_rows_between_two_batch_axes(void **state) {
    fixture *f = ready(state);
    const int64_t shapes[][4] = {[LG_A] = {2, 5, 3, 7}, [LG_B] = {2, 7, 3, 4}, [LG_C] = {2, 5, 3, 4}, {2, 5, 3, 4}};
    trial t =
        open_trial(f, "m=5 n=4 k=7 batch=2x3 beta=1 a_strides=105,7,21,1 b_strides=84,4,12,1 d_strides=60,4,12,1");
    for (int which = 0; which <= LG_D; which++) {
        t.tensor[which] = linalg_dense(t.tensor[which].data, f->device, f->dtype, 4, shapes[which]);
        assert_ok(linalg_rows_on_axis(&t.tensor[which], which == LG_B ? -3 : 1, &t.tensor[which]));
    }
    assert_on_every_route(f, &t, BOUNDED);
}

SUITE(heritage, PER_DEVICE_AND_DTYPE, cmocka_unit_test(theano_scalars_in_place_and_into_another_output),
      cmocka_unit_test(theano_zero_sizes), cmocka_unit_test(theano_batches_of_prime_sizes),
      cmocka_unit_test(theano_rank_one_update), cmocka_unit_test(dlib_gaussian_products_in_every_transpose),
      cmocka_unit_test(mxnet_rows_between_two_batch_axes));
