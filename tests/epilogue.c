/* Bias, activations and output dtypes; packed matrices; and batch invariance. */
#include "support.h"

#include "ops/gemm/epilogue.h"
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

static void random_epilogues(void **state) {
    fixture *f = ready(state);
    generator g = {300 + f->dtype};
    for (int round = 0; round < (f->quick ? 25 : 150); round++) {
        lg_workload_line line = random_line(&g, f->dtype, round % 3 ? 40 : 400);
        add_random_epilogue(&g, &line);
        trial t;
        assert_ok(trial_open(&t, &line, f->ctx, random_bits(&g), INT64_MAX));
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void each_activation_on_aligned_and_misaligned_tiles(void **state) {
    fixture *f = ready(state);
    for (int i = 0; i < 2 * LG_COUNT(lg_activation_names); i++) {
        trial t = open_trial(f, "m=%d n=%d k=136 layout=nt bias=%s activation=%s beta=%d", i % 2 ? 131 : 144,
                             i % 2 ? 261 : 272, i % 4 == 2 ? "row" : "column", lg_activation_names[i / 2], i % 3 == 0);
        trial_set(&t, LG_A, 0, 1, 0, NAN);
        trial_set(&t, LG_A, 0, 2, 0, INFINITY);
        assert_on_every_route(f, &t, BOUNDED);
    }
}

/* 2049 and 1 make 2050, where rounding to half first would make 2048. */
static void the_bias_joins_before_rounding(void **state) {
    fixture *f = ready(state);
    if (f->dtype == LINALG_F64)
        skip();
    trial t = open_trial(f, "m=128 n=128 k=2056 bias=column out=f16");
    trial_set_all(&t, LG_A, 1);
    trial_set_all(&t, LG_B, 1);
    trial_set_all(&t, LG_BIAS, 1);
    for (int i = 0; i < 7 * 128; i++)
        trial_set(&t, LG_B, 0, i / 128, i % 128, 0);
    assert_on_every_route(f, &t, EXACT);
}

static void float_activations_are_within_a_few_roundoffs(void **state) {
    (void)state;
    for (linalg_activation activation = LINALG_RELU; activation <= LINALG_SILU; activation++) {
        for (int i = -40000; i <= 40000; i++) {
            const float x = (float)i * 0.001F;
            assert_true(fabs(lg_activate_float(activation, x) - lg_activate(activation, x)) <= 4 * 0x1p-24 * fabsf(x));
        }
        assert_true(lg_activate_float(activation, -1e30F) == 0 && lg_activate_float(activation, INFINITY) == INFINITY);
    }
}

static void packed_matrices_give_the_same_products(void **state) {
    fixture *f = ready(state);
    static const char *const lines[] = {
        "m=5 n=7 k=3", "m=130 n=261 k=135 layout=tn bias=column beta=1", "m=3 n=1 k=200 batch=4 layout=nt",
        "m=40 n=600 k=300 batch=2 d_strides=24000,1,40", "m=33 n=140 k=129 d_strides=140,-1"};
    for (int i = 0; i < LG_COUNT(lines); i++) {
        trial t = open_trial(f, "%s packed=1", lines[i]);
        assert_on_every_route(f, &t, BOUNDED);
    }
    fixture capped = *f;
    capped.options.scratch_cap = 300000;
    assert_ok(linalg_context_create_ex(f->device, &capped.options, &capped.ctx));
    for (int column_major = 0; column_major < 2; column_major++) {
        trial t = open_trial(&capped, "m=601 n=2100 k=99 packed=1 %s", column_major ? "d_strides=1,601" : "");
        assert_on_every_route(&capped, &t, BOUNDED);
    }
    linalg_context_destroy(capped.ctx);
}

/* Rows `first` on, as `batch` matrices of `m` rows each, must come out as they did in `whole`. */
static void assert_same_rows(fixture *f, const trial *t, const char *whole, int64_t first, int64_t batch, int64_t m,
                             const char *route) {
    trial part = *t;
    for (lg_operand which = LG_A; which <= LG_D; which++) {
        linalg_tensor *x = &part.tensor[which];
        if (which != LG_B)
            *x = (linalg_tensor){(char *)x->data + first * x->strides[0] * lg_size_of(x->dtype),
                                 x->device,
                                 x->dtype,
                                 3,
                                 {batch, m, x->shape[1]},
                                 {m * x->strides[0] * (batch > 2 ? 2 : 1), x->strides[0], x->strides[1]}};
    }
    part.tensor[LG_BIAS].shape[0] = 1;
    if (route && !trial_takes_route(&part, f->ctx, route))
        return;
    const int64_t row_bytes = t->line.problem.n * lg_size_of(f->dtype);
    const int64_t start = trial_index(t, LG_D, 0, first, 0) * lg_size_of(f->dtype);
    char *got = malloc((size_t)(m * row_bytes));
    assert_non_null(got);
    assert_ok(memory_copy(f->device, part.tensor[LG_D].data, t->buffer[LG_D].host + start, m * row_bytes));
    assert_ok(trial_run(&part, f->ctx, route));
    assert_ok(memory_copy(f->device, got, part.tensor[LG_D].data, m * row_bytes));
    if (memcmp(got, whole + start, (size_t)(m * row_bytes)) != 0)
        fail_msg("%d x %d rows from row %d differ on %s", (int)batch, (int)m, (int)first,
                 linalg_context_last_route(f->ctx));
    free(got);
}

static void assert_batch_invariant(fixture *f, const char *keys) {
    const int64_t rows = f->device.type == LINALG_CUDA ? (f->quick ? 300 : 4096) : f->quick ? 90 : 300;
    trial t = open_trial(f, "m=%d %s invariant=1", (int)rows, keys);
    /* Rows that the float route must repair, beside ordinary ones. */
    for (int64_t row = 0; row < rows && f->dtype == LINALG_F32; row += 1 + row % 7)
        trial_set(&t, LG_A, 0, row, 0, 0x1p50);
    for (int64_t column = 0; column < t.line.problem.n; column += 1 + column % 3)
        trial_set(&t, LG_B, 0, 0, column, 0);
    assert_ok(trial_upload(&t));
    assert_ok(trial_run(&t, f->ctx, NULL));
    assert_output(&t, linalg_context_last_route(f->ctx), BOUNDED);
    size_t bytes = 0;
    char *whole = download_output(&t, &bytes);
    const lg_route_table *table = f->ctx->backend->routes;
    for (int64_t m = 1; m <= rows; m += 1 + m / 8) {
        assert_same_rows(f, &t, whole, random_between(&t.random, 0, rows - m), 1, m, NULL);
        if (6 * m <= rows)
            assert_same_rows(f, &t, whole, random_between(&t.random, 0, rows - 6 * m), 3, m, NULL);
    }
    for (int row = 0; row < table->count; row++)
        assert_same_rows(f, &t, whole, 8, 1, 77, table->rows[row]->name);
    free(whole);
    trial_close(&t);
}

static void a_row_has_the_same_bits_in_any_batch(void **state) {
    fixture *f = ready(state);
    assert_batch_invariant(f, "n=136 k=1024 layout=nt");
    assert_batch_invariant(f, "n=67 k=333 bias=column activation=gelu");
    assert_batch_invariant(f, "n=40 k=200 packed=1 precision=strict");
}

SUITE(epilogue, PER_DEVICE_AND_DTYPE, cmocka_unit_test(random_epilogues),
      cmocka_unit_test(each_activation_on_aligned_and_misaligned_tiles),
      cmocka_unit_test(the_bias_joins_before_rounding), cmocka_unit_test(float_activations_are_within_a_few_roundoffs),
      cmocka_unit_test(packed_matrices_give_the_same_products), cmocka_unit_test(a_row_has_the_same_bits_in_any_batch));
