/* The one call that takes every operator, and its queries. */
#include "base/tensor.h"
#include "support.h"

#include <string.h>

static const linalg_tensor *output_of(const linalg_call *call, linalg_output which) {
    const linalg_tensor *outputs[] = {
        [LINALG_OUT] = call->out,       [LINALG_SECOND] = call->second, [LINALG_VALUES] = call->values,
        [LINALG_PIVOTS] = call->pivots, [LINALG_INFO] = call->info,     [LINALG_RANK] = call->rank};
    return outputs[which];
}

static void outputs_have_the_shapes_that_a_call_takes(void **state) {
    fixture *f = ready(state);
    generator g = {17};
    for (int round = 0; round < 40 * LG_OPERATOR_COUNT; round++) {
        f->op = (linalg_operator)(round % LG_OPERATOR_COUNT);
        const lg_workload_line line =
            f->op == LINALG_GEMM ? random_line(&g, LINALG_F32, 9) : random_solver_line(f, &g, 9);
        linalg_tensor tensors[LG_OPERANDS];
        lg_stored_call stored;
        lg_line_tensors(&line, CPU, tensors);
        lg_line_call(&line, tensors, NULL, &stored);
        for (linalg_output which = LINALG_OUT; which <= LINALG_RANK; which++) {
            const linalg_tensor *taken = output_of(&stored.call, which);
            linalg_tensor found;
            if (!taken || (which == LINALG_PIVOTS && f->op != LINALG_GETRF) ||
                (which == LINALG_VALUES && !lg_slot_of(f, LG_VALUES)->written))
                continue;
            assert_ok(linalg_output_shape(&stored.call, which, &found));
            assert_true(found.dtype == taken->dtype && found.ndim == taken->ndim && !found.data);
            assert_memory_equal(found.shape, taken->shape, (size_t)found.ndim * sizeof *found.shape);
        }
    }
    f->op = LINALG_GEMM;
}

static void batches_broadcast_and_bad_inputs_are_named(void **state) {
    (void)state;
    const linalg_tensor a = linalg_dense(NULL, CPU, LINALG_U8, 4, (int64_t[]){5, 1, 2, 3});
    linalg_tensor b = linalg_dense(NULL, CPU, LINALG_I8, 3, (int64_t[]){7, 4, 3});
    const linalg_gemm_options options = {sizeof options, .transpose_b = true};
    linalg_call call = {sizeof call, LINALG_GEMM, &a, &b, .options = &options};
    linalg_tensor found;
    assert_ok(linalg_output_shape(&call, LINALG_OUT, &found));
    assert_string_equal(lg_shape_text(&found).chars, "(5, 7, 2, 4)");
    assert_int_equal(found.dtype, LINALG_I32);
    assert_refused(linalg_output_shape(&call, LINALG_VALUES, &found), LINALG_INVALID_ARGUMENT, "that gemm writes");
    b = linalg_dense(NULL, CPU, LINALG_I8, 4, (int64_t[]){2, 7, 4, 3});
    assert_refused(linalg_output_shape(&call, LINALG_OUT, &found), LINALG_SHAPE_MISMATCH, "b has shape (2, 7, 4, 3)");
    call.b = NULL;
    assert_refused(linalg_output_shape(&call, LINALG_OUT, &found), LINALG_INVALID_ARGUMENT, "b is NULL");
    call.op = LINALG_DET;
    assert_refused(linalg_output_shape(&call, LINALG_OUT, &found), LINALG_INVALID_ARGUMENT, "options is set");
}

static void a_product_as_data(void **state) {
    fixture *f = ready(state);
    float numbers[] = {2, 3, 10, 0};
    linalg_tensor x[4];
    for (int i = 0; i < LG_COUNT(x); i++)
        x[i] = linalg_matrix(&numbers[i], CPU, LINALG_F32, 1, 1);
    const linalg_gemm_options options = {sizeof options, .alpha = &(double){100}, .route = "reference"};
    linalg_call call = {sizeof call, LINALG_GEMM, &x[0], &x[1], &x[3], .c = &x[2], .options = &options};
    linalg_route route;
    assert_ok(linalg_run(f->ctx, &call));
    assert_true(numbers[3] == 610);
    call.alpha = &(double){-1};
    call.route = "cblas";
    assert_ok(linalg_run(f->ctx, &call));
    assert_true(numbers[3] == 4);
    assert_ok(linalg_call_route(f->ctx, &call, &route));
    assert_true(strcmp(route.name, "cblas") == 0 && route.vendor && route.kind == LINALG_ROUTE_VENDOR);
    call.triangle.upper = true;
    assert_refused(linalg_run(f->ctx, &call), LINALG_INVALID_ARGUMENT, "a solver's field is set");
}

static void operators_have_names(void **state) {
    (void)state;
    linalg_operator found = LINALG_GEMM;
    for (int op = 0; op < LG_OPERATOR_COUNT; op++) {
        assert_ok(linalg_operator_named(linalg_operator_name((linalg_operator)op), &found));
        assert_int_equal(found, op);
    }
    assert_refused(linalg_operator_named("cholesky", &found), LINALG_INVALID_ARGUMENT, "\"cholesky\"");
}

SUITE(call, ONCE, cmocka_unit_test(outputs_have_the_shapes_that_a_call_takes),
      cmocka_unit_test(batches_broadcast_and_bad_inputs_are_named), cmocka_unit_test(a_product_as_data),
      cmocka_unit_test(operators_have_names));
