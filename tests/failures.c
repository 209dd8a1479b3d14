/* Matrices that cannot be factored, and calls that are refused. */
#include "outputs.h"

#include "harness/residuals.h"
#include "ops/solve/outcome.h"

#include <string.h>

typedef struct {
    int64_t matrix;
    int info;
    int cusolvers_info; /* if it differs: cuSOLVER calls an infinite pivot unusable, and LAPACK does not */
} failure;

static void assert_only_one_failed(const outcome *o, const void *expected) {
    const failure *wanted = expected;
    const lg_description *p = &o->operands->line.problem;
    const double info = lg_has(p, LG_INFO) ? output_at(o, LG_INFO, wanted->matrix, 0, 0) : wanted->info;
    const bool is_like_cusolver = strcmp(o->route, "cusolver") == 0 || strcmp(o->route, "left-looking") == 0;
    if (info != wanted->info && !(info > 0 && info == wanted->cusolvers_info && is_like_cusolver))
        fail_on(o, "info is %g; expected %d", info, wanted->info);
    for (lg_operand which = LG_D; which <= LG_VALUES; which++) {
        const lg_shape shape = lg_shape_of(p, which);
        for (int64_t i = 0; lg_has(p, which) && i < shape.rows * shape.columns; i++)
            if (!isnan(output_at(o, which, wanted->matrix, i / shape.columns, i % shape.columns)))
                fail_on(o, "%s is not all NaN", lg_slot_of(p, which)->name);
    }
    verdict others = {.passed = true};
    for (int64_t matrix = 0; matrix < lg_batch_count(&p->batch); matrix++)
        if (matrix != wanted->matrix)
            check_solver_matrix(o->operands, o->outputs.of, matrix, 100000, &others);
    if (!others.passed)
        fail_on(o, "%s", others.fault.chars);
}

static const int sizes[] = {3, 21, 140};

static void inf_or_nan_fails_its_own_matrix(void **state) {
    fixture *f = ready(state);
    for (f->op = LINALG_POTRF; (int)f->op < LG_OPERATOR_COUNT; f->op++)
        for (int i = 0; !lg_is(f, LG_FROM_QR) && i < 2 * (LG_COUNT(sizes) - f->quick); i++) {
            const int n = sizes[i / 2];
            f->dtype = i % 2 ? LINALG_F64 : LINALG_F32;
            trial t = open_trial(f, "n=%d batch=3", n);
            trial_set(&t, LG_A, 1, n - 2, 0, (i / 2 + i + (int)f->op) % 2 ? NAN : INFINITY);
            examine_every_route(f, &t, assert_only_one_failed, &(failure){1, f->op == LINALG_POTRF ? n - 1 : n + 1});
        }
}

static void an_unusable_pivot_is_named(void **state) {
    fixture *f = ready(state);
    static const linalg_operator operators[] = {LINALG_POTRF, LINALG_POTRI,   LINALG_POTRS, LINALG_GETRI,
                                                LINALG_GETRS, LINALG_INVERSE, LINALG_SOLVE};
    f->dtype = LINALG_F32;
    for (int i = 0; i < LG_COUNT(operators) * LG_COUNT(sizes); i++) {
        const int n = sizes[i % LG_COUNT(sizes)];
        f->op = operators[i / LG_COUNT(sizes)];
        trial t = open_trial(f, "n=%d batch=3", n);
        for (int row = 0; row < n; row++)
            trial_set(&t, LG_A, 2, row, n - 2, 0);
        examine_every_route(f, &t, assert_only_one_failed, &(failure){2, n - 1});
    }
}

static void impossible_pivots_and_infinite_diagonals(void **state) {
    fixture *f = ready(state);
    for (int i = 0; i < LG_COUNT(sizes); i++) {
        for (f->op = LINALG_GETRI; f->op <= LINALG_GETRS; f->op++) {
            trial t = open_trial(f, "n=%d batch=2", sizes[i]);
            trial_set(&t, LG_PIVOTS, 0, 1, 0, f->op == LINALG_GETRI ? 0 : 1 << 30);
            examine_every_route(f, &t, assert_only_one_failed, &(failure){0, sizes[i] + 1});
        }
        f->op = LINALG_POTRF;
        trial t = open_trial(f, "n=%d batch=2", sizes[i]);
        trial_set(&t, LG_A, 0, sizes[i] - 1, sizes[i] - 1, INFINITY);
        examine_every_route(f, &t, assert_only_one_failed, &(failure){0, sizes[i] + 1, sizes[i]});
    }
}

static void the_classic_cases(void **state) {
    fixture *f = ready(state);
    for (int i = 0; i < 8; i++) {
        f->op = LINALG_POTRF;
        f->dtype = (linalg_dtype)(i / 2);
        trial t = open_trial(f, "n=2");
        trial_set_all(&t, LG_A, i % 2 ? 1 : NAN);
        examine_every_route(f, &t, assert_only_one_failed, &(failure){0, 1 + i % 2});

        f->op = LINALG_INVERSE;
        t = open_trial(f, "n=3 batch=2 info=%d", i % 2);
        set_matrix(&t, LG_A, 0, (double[]){1, 0, 0, 0, 1, 0, 0, 0, 0});
        set_matrix(&t, LG_A, 1, (double[]){1, 0, 0, 0, 1, 0, 0, 0, 1});
        examine_every_route(f, &t, assert_only_one_failed, &(failure){0, 3});
    }
}

static void bad_calls_are_refused_with_the_cause(void **state) {
    linalg_context *ctx = ready(state)->ctx;
    const linalg_device device = ctx->device;
    static float memory[64]; /* never reached */
    const linalg_tensor a = linalg_matrix(memory, device, LINALG_F32, 3, 3);
    const linalg_tensor out = linalg_matrix(memory + 16, device, LINALG_F32, 3, 3);
    const linalg_tensor wide = linalg_matrix(memory + 32, device, LINALG_F32, 2, 3);
    const linalg_tensor shifted = linalg_matrix(memory + 1, device, LINALG_F32, 3, 3);
    const linalg_tensor doubles = linalg_matrix(memory + 32, device, LINALG_F64, 3, 3);
    const linalg_tensor bytes = linalg_matrix(memory + 32, device, LINALG_I8, 3, 3);
    const linalg_tensor integers = linalg_vector(memory + 60, device, LINALG_I32, 2);
    const linalg_tensor values = linalg_vector(memory + 16, device, LINALG_F32, 3);
    const linalg_tensor batch = linalg_dense(memory + 32, device, LINALG_F32, 3, (int64_t[]){2, 3, 3});
    assert_refused(linalg_potrf(ctx, &wide, &out, true, NULL), LINALG_SHAPE_MISMATCH, "expected square");
    assert_refused(linalg_potrf(ctx, &a, NULL, true, NULL), LINALG_INVALID_ARGUMENT, "factor is NULL");
    assert_refused(linalg_potrf(ctx, &a, &doubles, true, NULL), LINALG_DTYPE_MISMATCH, "factor has dtype f64");
    assert_refused(linalg_inverse(ctx, &bytes, &out, NULL), LINALG_DTYPE_MISMATCH, "a has dtype i8");
    assert_refused(linalg_inverse(ctx, &a, &shifted, NULL), LINALG_OVERLAP, "inverse (at");
    assert_refused(linalg_inverse(ctx, &batch, &out, NULL), LINALG_SHAPE_MISMATCH, "a has shape (2, 3, 3)");
    assert_refused(linalg_inverse(ctx, &a, &out, &integers), LINALG_SHAPE_MISMATCH, "info has shape (2); expected ()");
    assert_refused(linalg_getrf(ctx, &a, &out, &integers, NULL), LINALG_SHAPE_MISMATCH, "expected (3)");
    assert_refused(linalg_solve(ctx, &a, &wide, &wide, NULL), LINALG_SHAPE_MISMATCH, "b has shape (2, 3)");
    assert_refused(linalg_solve(ctx, &a, &out, &a, NULL), LINALG_OVERLAP, "overlaps a");
    assert_refused(linalg_syrk(ctx, &a, &a, 1, 0, false), LINALG_OVERLAP, "overlaps a");
    assert_refused(linalg_syevd(ctx, &a, &out, &values, NULL), LINALG_OVERLAP, "overlaps vectors");
    assert_refused(linalg_gesvd(ctx, &a, &a, &values, NULL, NULL), LINALG_INVALID_ARGUMENT, "both or neither");
    assert_refused(linalg_orgqr(ctx, &wide, &values, &wide), LINALG_SHAPE_MISMATCH, "as many rows as columns");
    assert_refused(linalg_ormqr(ctx, &wide, &values, &wide, &wide, false, false), LINALG_SHAPE_MISMATCH,
                   "tau has shape (3); expected (2)");
    assert_refused(linalg_qr_complete(ctx, &wide, &out, &a, NULL), LINALG_SHAPE_MISMATCH,
                   "q has shape (3, 3); expected (2, 2)");
    assert_refused(linalg_lstsq(ctx, &a, &out, &out, NAN, NULL, NULL), LINALG_INVALID_ARGUMENT, "rcond is NaN");
    assert_refused(linalg_lstsq(ctx, &a, &out, &out, -1, &values, NULL), LINALG_DTYPE_MISMATCH, "rank has dtype f32");
    linalg_call call = {sizeof call, LINALG_INVERSE, &a, &a, &out};
    assert_refused(linalg_run(ctx, &call), LINALG_INVALID_ARGUMENT, "b is set");
    call.triangle.right = true;
    assert_refused(linalg_run(ctx, &call), LINALG_INVALID_ARGUMENT, "triangle.right is set");
    call.op = (linalg_operator)99;
    assert_refused(linalg_run(ctx, &call), LINALG_INVALID_ARGUMENT, "op is 99");
}

SUITE(failures, PER_DEVICE, cmocka_unit_test(inf_or_nan_fails_its_own_matrix),
      cmocka_unit_test(an_unusable_pivot_is_named), cmocka_unit_test(impossible_pivots_and_infinite_diagonals),
      cmocka_unit_test(the_classic_cases), cmocka_unit_test(bad_calls_are_refused_with_the_cause));
