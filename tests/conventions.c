/* Answers that are known beforehand: signs, order and pivots, and the ends of the range. */
#include "outputs.h"

#include "harness/residuals.h"

typedef struct {      // NOLINT(clang-analyzer-optin.performance.Padding): in the order that reads best
    const char *line; /* after the dtype */
    linalg_operator op;
    double a[9];
    double outputs[4][9]; /* D, the second output, the values and the pivots, row by row */
    int info;
} example;

static void assert_as_in_example(const outcome *o, const void *expected) {
    const example *e = expected;
    const lg_description *p = &o->operands->line.problem;
    for (lg_operand which = LG_D; which <= LG_INFO; which = which == LG_D ? LG_SECOND : which + 1) {
        const lg_shape shape = lg_shape_of(p, which);
        double largest = 0;
        for (int i = 0; which < LG_INFO && i < LG_COUNT(e->a); i++)
            largest = fmax(largest, fabs(e->outputs[which == LG_D ? 0 : 1 + which - LG_SECOND][i]));
        for (int64_t i = 0; lg_has(p, which) && i < shape.rows * shape.columns; i++) {
            const double wanted = which == LG_INFO ? e->info : e->outputs[which == LG_D ? 0 : 1 + which - LG_SECOND][i];
            const double found = output_at(o, which, 0, i / shape.columns, i % shape.columns);
            if (found != wanted && !(fabs(found - wanted) <= 1e-5 * largest && isfinite(largest)))
                fail_on(o, "element %d of %s is %g; expected %g", (int)i, lg_slot_of(p, which)->name, found, wanted);
        }
    }
}

static void assert_examples(fixture *f, const example *examples, int count) {
    for (const example *e = examples; e < examples + count; e++) {
        f->op = e->op;
        trial t = open_trial(f, "%s", e->line);
        set_matrix(&t, LG_A, 0, e->a);
        examine_every_route(f, &t, assert_as_in_example, e);
    }
}

static void signs_order_and_pivots(void **state) {
    fixture *f = ready(state);
    static const example examples[] = {
        {"n=2 triangle=upper", LINALG_POTRF, {4, 2, NAN, 10}, {{2, 1, 0, 3}}},
        {"n=2", LINALG_GETRF, {1e-20, 1, 2, 4}, {{2, 4, 5e-21, 1}, {0}, {0}, {2, 2}}},
        /* A tie goes to the row that is first after the earlier swaps. */
        {"n=3", LINALG_GETRF, {0, 1, 1, 0, 1, 2, 1, 0, 0}, {{1, 0, 0, 0, 1, 2, 0, 1, -1}, {0}, {0}, {3, 2, 3}}},
        {"n=2", LINALG_GETRF, {1, 2, 2, 4}, {{2, 4, 0.5, 0}, {0}, {0}, {2, 2}}, 2},
        {"n=2", LINALG_DET, {1, 2, 2, 4}, {{0}}},
        {"n=2", LINALG_DET, {1, 2, 3, 4}, {{-2}}},
        {"n=2", LINALG_SLOGDET, {1, 2, 2, 4}, {{0}, {-INFINITY}}},
        {"m=2 n=2", LINALG_QR, {3, 1, 4, 2}, {{-0.6, -0.8, -0.8, 0.6}, {-5, -2.2, 0, 0.4}}},
        {"m=1 n=2", LINALG_GELQF, {3, 4}, {{-0.6, -0.8}, {-5}}},
        {"n=2", LINALG_SYEVD, {41, NAN, 12, 34}, {{-0.6, 0.8, 0.8, 0.6}, {0}, {25, 50}}},
        {"n=2 vectors=0", LINALG_SYEVD, {41, NAN, 12, 34}, {{0}, {0}, {25, 50}}},
        {"m=2 n=2", LINALG_GEQRF, {3, 1, 4, 2}, {{-5, -2.2, 0.5, 0.4}, {0}, {1.6, 0}}},
        {"m=2 n=1", LINALG_QR_COMPLETE, {3, 4}, {{-0.6, -0.8, -0.8, 0.6}, {-5, 0}}},
        {"m=2 n=3", LINALG_GESVD, {0, 0, -2, 3, -4, 0}, {{0, -1, -1, 0}, {-0.6, 0.8, 0, 0, 0, 1}, {5, 2}}},
        {"m=3 n=2 vectors=0", LINALG_GESVD, {0, 3, 0, -4, -2, 0}, {{0}, {0}, {5, 2}}},
    };
    for (f->dtype = LINALG_F32; f->dtype <= LINALG_F64; f->dtype++)
        assert_examples(f, examples, LG_COUNT(examples));
}

static void scale_causes_no_needless_overflow(void **state) {
    fixture *f = ready(state);
    static const example examples[] = {
        {"n=3", LINALG_DET, {1e30, 0, 0, 0, 1e30, 0, 0, 0, 1e-30}, {{1e30}}},
        {"n=2", LINALG_SLOGDET, {3e38, 3e38, -3e38, 3e38}, {{1}, {177.886839}}},
        {"n=2", LINALG_SLOGDET, {0x1p-140, 0x3p-140, 0x3p-140, 0x1p-140}, {{-1}, {-192.001769}}},
        {"n=2", LINALG_INVERSE, {0x1p127, 0x1p127, -0x1p127, 0x1p127}, {{0x1p-128, -0x1p-128, 0x1p-128, 0x1p-128}}},
        {"m=2 n=1", LINALG_QR, {1.5e38, 2e38}, {{-0.6, -0.8}, {-2.5e38}}},
        {"n=2",
         LINALG_SYEVD,
         {0x29p-145, 0, 0xcp-145, 0x22p-145},
         {{-0.6, 0.8, 0.8, 0.6}, {0}, {0x19p-145, 0x32p-145}}},
        {"m=2 n=1", LINALG_GESVD, {1.8e38, 2.4e38}, {{0.6, 0.8}, {1}, {3e38}}},
        /* Each column keeps its own accuracy. */
        {"m=3 n=2", LINALG_QR, {1, 0, 0, 3e-30, 0, 4e-30}, {{1, 0, 0, -0.6, 0, -0.8}, {1, 0, 0, -5e-30}}},
    };
    f->dtype = LINALG_F32;
    assert_examples(f, examples, LG_COUNT(examples));

    f->op = LINALG_SLOGDET;
    f->dtype = LINALG_F64;
    trial t = open_trial(f, "n=100");
    trial_set_all(&t, LG_A, 0);
    for (int i = 0; i < 100; i++)
        trial_set(&t, LG_A, 0, i, i, pow(10, -4 + i / 99.0));
    examine_every_route(f, &t, assert_as_in_example, &(example){.outputs = {{1}, {-805.905}}});
}

/* dlib's measure, scaled by the condition number. */
static void assert_inverse_is_close(const outcome *o, const void *expected) {
    (void)expected;
    const int64_t n = o->operands->line.problem.n;
    double errors = 0;
    double sizes[2] = {0, 0};
    for (int64_t i = 0; i < n * n; i++) {
        double sum = -(i / n == i % n);
        for (int64_t k = 0; k < n; k++)
            sum += trial_get(o->operands, LG_A, 0, i / n, k) * output_at(o, LG_D, 0, k, i % n);
        errors += fabs(sum) / (double)(n * n);
        sizes[0] = fmax(sizes[0], fabs(trial_get(o->operands, LG_A, 0, i / n, i % n)));
        sizes[1] = fmax(sizes[1], fabs(output_at(o, LG_D, 0, i / n, i % n)));
    }
    if (!(errors < 1e-5 * fmax(1, sizes[0] * sizes[1] / 10)))
        fail_on(o, "the mean error is %g", errors);
}

static void dlibs_inverses(void **state) {
    fixture *f = ready(state);
    f->op = LINALG_INVERSE;
    f->dtype = LINALG_F32;
    for (int n = 1; n < 20; n++) {
        trial t = open_trial(f, "n=%d", n);
        for (int i = 0; i < n * n; i++)
            trial_set(&t, LG_A, 0, i / n, i % n, random_fraction(&t.random));
        examine_every_route(f, &t, assert_inverse_is_close, NULL);
    }
}

static void assert_copies_agree(const outcome *o, const void *expected) {
    (void)expected;
    const lg_description *p = &o->operands->line.problem;
    for (lg_operand which = LG_D; which <= LG_INFO; which = which == LG_D ? LG_SECOND : which + 1) {
        const lg_shape shape = lg_shape_of(p, which);
        for (int64_t i = 0; trial_writes(o->operands, which) && i < shape.rows * shape.columns; i++)
            if (output_at(o, which, 3, i / shape.columns, i % shape.columns) !=
                output_at(o, which, 64, i / shape.columns, i % shape.columns))
                fail_on(o, "%s depends on the matrix's neighbours", lg_slot_of(p, which)->name);
    }
}

/* A trial's batch repeats after 61 matrices. */
static void neighbours_in_a_vector_or_a_warp_change_nothing(void **state) {
    fixture *f = ready(state);
    f->dtype = LINALG_F32;
    for (f->op = LINALG_SYRK; (int)f->op < LG_OPERATOR_COUNT; f->op++) {
        trial t = open_trial(f, "n=8 batch=70");
        examine_every_route(f, &t, assert_copies_agree, NULL);
    }
}

SUITE(conventions, PER_DEVICE, cmocka_unit_test(signs_order_and_pivots),
      cmocka_unit_test(scale_causes_no_needless_overflow), cmocka_unit_test(dlibs_inverses),
      cmocka_unit_test(neighbours_in_a_vector_or_a_warp_change_nothing));
