/* Every solver on every route, by LAPACK's scaled residuals. */
#include "support.h"

#include "harness/kinds.h"
#include "ops/solve/route.h"
#include "runtime/context.h"
#include "workload/parse.h"

#include <inttypes.h>

#define FOR_EACH_SOLVER(f) for ((f)->op = LINALG_SYRK; (int)(f)->op < LG_OPERATOR_COUNT; (f)->op++)

static int kind_count(void) {
    int count = 0;
    while (kind_at(count))
        count++;
    return count;
}

/* One of each kind, so that they also share vectors and warps. */
static void assert_on_every_kind(fixture *f, int64_t m, int64_t n) {
    trial t = lg_is_rectangular(f->op) ? open_trial(f, "m=%" PRId64 " n=%" PRId64 " batch=%d", m, n, kind_count())
                                       : open_trial(f, "n=%" PRId64 " batch=%d", n, kind_count());
    for (int i = 0; kind_at(i); i++)
        if (kind_suits(kind_at(i), f->op))
            assert_ok(trial_set_matrix(&t, i, kind_at(i)));
    assert_on_every_route(f, &t, BOUNDED);
}

static void lapacks_kinds_of_matrices(void **state) {
    fixture *f = ready(state);
    static const int sizes[] = {1, 2, 3, 4, 5, 16, 35};
    if (lg_is_16_bit_float(f->dtype))
        skip(); /* rounding would change the kind; they are computed as float is */
    FOR_EACH_SOLVER (f)
        for (int i = 0; i < LG_COUNT(sizes) - f->quick; i++) {
            assert_on_every_kind(f, sizes[i], sizes[i]);
            if (lg_is_rectangular(f->op)) {
                assert_on_every_kind(f, sizes[i], sizes[i] / 2 + 1);
                assert_on_every_kind(f, f->op == LINALG_ORGQR ? 3 * sizes[i] : sizes[i] / 3 + 1, sizes[i]);
            }
        }
}

static void hard_kinds_at_larger_sizes(void **state) {
    fixture *f = ready(state);
    if (lg_is_16_bit_float(f->dtype) || f->quick)
        skip();
    FOR_EACH_SOLVER (f)
        for (int i = 0; kind_at(i); i++) {
            if (!kind_suits(kind_at(i), f->op) || (f->device.type == LINALG_CPU && (i + (int)f->op) % 5 != 0))
                continue;
            trial t = open_trial(f, "n=%d", i % 2 ? 64 : f->device.type == LINALG_CPU ? 50 : 150);
            assert_ok(trial_set_matrix(&t, 0, kind_at(i)));
            assert_on_every_route(f, &t, BOUNDED);
        }
}

static fixture *ready_for_large_spectra(void **state) {
    fixture *f = ready(state);
    if (lg_is_16_bit_float(f->dtype) || f->quick || f->device.type == LINALG_CPU)
        skip();
    return f;
}

/* Sizes at which cuSOLVER leaves some clustered eigenvalues out of order. Float's SVD is built on those. */
static void spectra_of_every_kind_are_in_order(void **state) {
    fixture *f = ready_for_large_spectra(state);
    for (f->op = LINALG_SYEVD; f->op <= LINALG_GESVD; f->op++)
        for (int i = 0; kind_at(i); i++) {
            trial t = open_trial(f, "n=%d batch=%d", i % 4 == 3 ? 128 : 200, 1 + (i % 4 == 3));
            assert_ok(trial_set_matrix(&t, 0, kind_at(i)));
            assert_on_every_route(f, &t, BOUNDED);
        }
}

/* Some of these take over 60 sweeps for one value. */
static void slow_singular_values_converge(void **state) {
    fixture *f = ready_for_large_spectra(state);
    f->op = LINALG_GESVD;
    for (int i = 0; kind_at(i); i++) {
        trial t = open_trial(f, "n=400 batch=2 vectors=0");
        for (int matrix = 0; matrix < 2; matrix++)
            assert_ok(trial_set_matrix(&t, matrix, kind_at(i)));
        assert_on_every_route(f, &t, BOUNDED);
    }
}

/* So many that a warp moves its matrices together. The last warp is not full. */
static void crowds_of_the_least_matrices(void **state) {
    fixture *f = ready(state);
    if (f->device.type == LINALG_CPU)
        skip();
    FOR_EACH_SOLVER (f)
        for (int n = 2; n <= 4; n++) {
            const char *shape = lg_has_right_hand_sides(f->op) ? "nrhs=1" : f->op == LINALG_QR && n > 2 ? "m=3" : "";
            trial t = open_trial(f, "n=%d %s batch=%d", n, shape, 9000 / n / n * 2 + 1);
            assert_on_every_route(f, &t, BOUNDED);
        }
}

static void triangles_that_halve_evenly(void **state) {
    fixture *f = ready(state);
    f->op = LINALG_TRMM;
    for (int i = 0; i < (f->device.type == LINALG_CPU ? 1 : 8); i++) {
        trial t = open_trial(f, "n=%d nrhs=9 alpha=0.5 triangle=%s side=%s in_place=%d", i % 3 ? 512 : 768,
                             i & 1 ? "upper" : "lower", i & 2 ? "right" : "left", i > 5);
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void random_shapes_strides_and_options(void **state) {
    fixture *f = ready(state);
    generator g = {(uint64_t)f->dtype + 7};
    const bool gpu = f->device.type == LINALG_CUDA;
    const int rounds = (f->quick ? 5 : gpu ? 30 : 20) / (lg_is_16_bit_float(f->dtype) ? 2 : 1);
    FOR_EACH_SOLVER (f)
        for (int round = 0; round < rounds; round++) {
            const lg_workload_line drawn = random_solver_line(f, &g, f->dtype == LINALG_F16 ? 12 : gpu ? 300 : 70);
            lg_workload_line line;
            trial t;
            assert_ok(lg_parse_line(lg_format_workload_line(&drawn).chars, &line));
            assert_ok(trial_open(&t, &line, f->ctx, random_bits(&g), INT64_MAX));
            assert_on_every_route(f, &t, BOUNDED);
        }
    assert_every_route_ran(f, &lg_solver_family, "", 1);
}

/* `linalg tune` may choose any of them. */
static void every_variant_that_takes_a_problem(void **state) {
    fixture *f = ready(state);
    generator g = {(uint64_t)f->dtype + 11};
    const lg_route_table *table = f->ctx->backend->routes;
    int runs = 0;
    FOR_EACH_SOLVER (f) {
        const lg_workload_line line = random_solver_line(f, &g, 12);
        trial t = lg_has_right_hand_sides(f->op) ? open_trial(f, "n=5 nrhs=70 batch=37") : (trial){0};
        if (!t.ctx)
            assert_ok(trial_open(&t, &line, f->ctx, random_bits(&g), INT64_MAX));
        for (int row = 0; row < table->count; row++)
            for (int variant = 1; variant < table->rows[row]->variants; variant++) {
                lg_text name = {0};
                lg_text_add(&name, "%s:%d", table->rows[row]->name, variant);
                assert_ok(trial_restore_output(&t));
                if (trial_run(&t, f->ctx, name.chars) == LINALG_OK && ++runs)
                    assert_output(&t, name.chars, BOUNDED);
            }
        trial_close(&t);
    }
    if (runs == 0)
        skip();
}

static void the_last_of_a_long_batch(void **state) {
    fixture *f = ready(state);
    if (f->dtype != LINALG_F32 || f->quick)
        skip();
    FOR_EACH_SOLVER (f) {
        trial t = open_trial(f, "n=3 batch=65537");
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void empty_matrices_and_batches(void **state) {
    fixture *f = ready(state);
    FOR_EACH_SOLVER (f) {
        const char *const shapes[] = {
            "n=0 batch=3", "n=3 batch=0",
            f->op == LINALG_ORGQR      ? "n=3 k=0"
            : lg_is_rectangular(f->op) ? "m=0 n=3"
            : f->op == LINALG_SYRK     ? "n=3 k=0"
                                       : "n=0",
            lg_is_rectangular(f->op) ? (lg_has_right_hand_sides(f->op) ? "m=3 n=0 nrhs=2" : "m=3 n=0") : "n=0",
            lg_has_right_hand_sides(f->op) ? "n=3 nrhs=0" : "n=0"};
        for (int i = 0; i < LG_COUNT(shapes); i++) {
            trial t = open_trial(f, "%s", shapes[i]);
            assert_on_every_route(f, &t, BOUNDED);
        }
    }
}

static void alpha_zero_reads_no_input(void **state) {
    fixture *f = ready(state);
    for (f->op = LINALG_SYRK; f->op <= LINALG_TRSM; f->op++) {
        trial t = open_trial(f, "n=5 batch=3 alpha=0 beta=%d", f->op == LINALG_SYRK ? 2 : 0);
        trial_set_all(&t, LG_A, NAN);
        assert_on_every_route(f, &t, BOUNDED);
    }
}

SUITE(solvers, PER_DEVICE_AND_DTYPE, cmocka_unit_test(lapacks_kinds_of_matrices),
      cmocka_unit_test(hard_kinds_at_larger_sizes), cmocka_unit_test(spectra_of_every_kind_are_in_order),
      cmocka_unit_test(slow_singular_values_converge), cmocka_unit_test(crowds_of_the_least_matrices),
      cmocka_unit_test(triangles_that_halve_evenly), cmocka_unit_test(random_shapes_strides_and_options),
      cmocka_unit_test(every_variant_that_takes_a_problem), cmocka_unit_test(the_last_of_a_long_batch),
      cmocka_unit_test(empty_matrices_and_batches), cmocka_unit_test(alpha_zero_reads_no_input));
