/* What a small error in norm does not show: symmetry, exact zeros, small values, and where an Inf goes. */
#include "outputs.h"

#include <float.h>

#include <string.h>

#define FOR_EACH(row, rows, column, columns)                                                                           \
    for (int64_t row = 0; (row) < (rows); (row)++)                                                                     \
        for (int64_t column = 0; (column) < (columns); (column)++)

static double roundoff(const outcome *o) {
    return o->operands->line.problem.input == LINALG_F64 ? DBL_EPSILON : FLT_EPSILON;
}

static fixture *ready_in_full_precision(void **state, linalg_operator op) {
    fixture *f = ready(state);
    if (lg_is_16_bit_float(f->dtype))
        skip();
    f->op = op;
    return f;
}

static void assert_symmetric(const outcome *o, const void *unused) {
    const lg_description *p = &o->operands->line.problem;
    (void)unused;
    for (int64_t matrix = 0; matrix < lg_batch_count(&p->batch); matrix++)
        FOR_EACH (row, p->m, column, row)
            if (output_at(o, LG_D, matrix, row, column) != output_at(o, LG_D, matrix, column, row))
                fail_on(o, "(%d, %d) differs from its mirror image", (int)row, (int)column);
}

typedef enum { PLAIN, MASKED, CANCELLING, WIDE, SHAPES } data_shape;

static double element_of_factor(data_shape shape, const trial *t, int64_t line, int64_t depth, generator *g) {
    const double k = (double)t->line.problem.k;
    if (shape == CANCELLING) /* orthogonal lines */
        return cos(M_PI * ((double)depth + 0.5) * (double)line / k);
    const int decades = t->line.problem.input == LINALG_F16 ? 1 : 6;
    return random_signed(g) * (shape == WIDE && line % 3 == 0 ? pow(10, decades * random_signed(g)) : 1);
}

static void make_symmetric(trial *t, data_shape shape) {
    const lg_description *p = &t->line.problem;
    generator g = {(uint64_t)p->m};
    for (int64_t matrix = 0; matrix < lg_batch_count(&p->batch); matrix++) {
        FOR_EACH (line, p->m, depth, p->k) {
            const double value = element_of_factor(shape, t, line, depth, &g);
            trial_set(t, LG_A, matrix, line, depth, value);
            trial_set(t, LG_B, matrix, depth, line, shape == MASKED ? (double)(depth % 3 - 1) * value : value);
        }
        FOR_EACH (row, p->beta != 0 ? p->m : 0, column, row)
            trial_set(t, LG_C, matrix, row, column, trial_get(t, LG_C, matrix, column, row));
    }
}

static void assert_symmetric_products(fixture *f, const char *const *sizes, int count) {
    static const char *const layouts[] = {"layout=nt", "layout=tn alpha=0.3 beta=1", "layout=nn"};
    for (int i = 0; i < count; i++)
        for (data_shape shape = PLAIN; shape < (f->quick ? MASKED : SHAPES); shape++) {
            trial t = open_trial(f, "%s %s", sizes[i], layouts[(i + (int)shape) % LG_COUNT(layouts)]);
            make_symmetric(&t, shape);
            examine_every_route(f, &t, assert_symmetric, NULL);
        }
}

static void a_product_with_symmetric_terms_has_symmetric_bits(void **state) {
    static const char *const small[] = {"m=3 n=3 k=7 batch=5", "m=13 n=13 k=100", "m=30 n=30 k=2001",
                                        "m=70 n=70 k=9 batch=2", "m=173 n=173 k=300"};
    /* Tiles are left over for a last wave, in one matrix and in a batch. */
    static const char *const large[] = {"m=1536 n=1536 k=2048", "m=2100 n=2100 k=1000", "m=500 n=500 k=4096 batch=9"};
    fixture *f = ready(state);
    assert_symmetric_products(f, small, LG_COUNT(small));
    if (f->device.type == LINALG_CUDA && f->dtype != LINALG_F64 && !f->quick)
        assert_symmetric_products(f, large, f->dtype == LINALG_BF16 ? 1 : LG_COUNT(large));
}

static void also_when_the_scratch_cap_cuts_it_into_panels(void **state) {
    fixture capped = *ready(state);
    const bool on_gpu = capped.device.type == LINALG_CUDA;
    capped.options.scratch_cap = on_gpu ? 4 * LG_MIB : LG_MIB / 4;
    assert_ok(linalg_context_create_ex(capped.device, &capped.options, &capped.ctx));
    assert_symmetric_products(&capped, (const char *const[]){on_gpu ? "m=901 n=901 k=1203" : "m=150 n=150 k=100"}, 1);
    linalg_context_destroy(capped.ctx);
}

static void assert_only_dependents_are_infinite(const outcome *o, const void *place) {
    const lg_description *p = &o->operands->line.problem;
    const int64_t infinite_row = *(const int64_t *)place;
    FOR_EACH (row, p->n, column, p->k) {
        const bool depends = column == 1 && (p->triangle.upper ? row <= infinite_row : row >= infinite_row);
        const double found = output_at(o, LG_D, 0, row, column);
        if (depends ? (p->op == LINALG_TRMM ? !isinf(found) : isfinite(found)) : !isfinite(found))
            fail_on(o, "(%d, %d) is %g", (int)row, (int)column, found);
    }
}

static void an_inf_in_b_reaches_only_what_depends_on_it(void **state) {
    fixture *f = ready(state);
    static const int sizes[] = {3, 10, 47, 150, 333};
    f->op = LINALG_TRMM;
    for (int i = 0; i < 4 * (LG_COUNT(sizes) - f->quick); i++) {
        const int64_t n = sizes[i / 4];
        const int64_t row = n / 2;
        trial t = open_trial(f, "n=%d nrhs=%d triangle=%s %s", (int)n, i % 3 ? 5 : 40, i & 1 ? "upper" : "lower",
                             i & 2 ? "diagonal=unit alpha=2 in_place=1" : "");
        for (int64_t other = 0; other < n; other++)
            if (t.line.problem.triangle.upper ? other < row : other > row)
                trial_set(&t, LG_A, 0, other, row, 0.5); /* never zero */
        trial_set(&t, LG_B, 0, row, 1, INFINITY);
        examine_every_route(f, &t, assert_only_dependents_are_infinite, &row);
    }
}

static double subnormal_in(linalg_dtype dtype) {
    return dtype == LINALG_F64 ? 1e-309 : 1e-39;
}

static void set_diagonal(trial *t, lg_operand which, double value) {
    const lg_description *p = &t->line.problem;
    FOR_EACH (row, p->n, column, p->n)
        trial_set(t, which, 0, row, column, row == column ? value : 0);
}

static void assert_identity(const outcome *o, const void *unused) {
    const lg_description *p = &o->operands->line.problem;
    (void)unused;
    FOR_EACH (row, p->n, column, p->n)
        if (!(fabs(output_at(o, LG_D, 0, row, column) - (row == column)) <= (row == column) * roundoff(o)))
            fail_on(o, "(%d, %d) is %g", (int)row, (int)column, output_at(o, LG_D, 0, row, column));
}

static void a_subnormal_diagonal_divides_itself(void **state) {
    fixture *f = ready_in_full_precision(state, LINALG_TRSM);
    static const linalg_operator operators[] = {LINALG_TRSM, LINALG_GETRS, LINALG_SOLVE};
    static const int sizes[] = {2, 16, 150};
    for (int i = 0; i < LG_COUNT(operators) * LG_COUNT(sizes); i++) {
        f->op = operators[i % LG_COUNT(operators)];
        trial t = open_trial(f, "n=%d", sizes[i / LG_COUNT(operators)]);
        set_diagonal(&t, LG_A, subnormal_in(f->dtype));
        set_diagonal(&t, LG_B, subnormal_in(f->dtype));
        for (int64_t row = 0; f->op == LINALG_GETRS && row < t.line.problem.n; row++)
            trial_set(&t, LG_PIVOTS, 0, row, 0, (double)row + 1);
        examine_every_route(f, &t, assert_identity, NULL);
    }
}

/* With a unit diagonal nothing is rounded, so plain substitution gives the identity exactly. */
static void a_triangle_divides_itself_exactly(void **state) {
    fixture *f = ready_in_full_precision(state, LINALG_TRSM);
    for (int n = 5; n < 200; n *= 3) {
        trial t = open_trial(f, "n=%d diagonal=unit", n);
        FOR_EACH (row, n, column, n)
            trial_set(&t, LG_B, 0, row, column, row > column ? trial_get(&t, LG_A, 0, row, column) : row == column);
        examine_every_route(f, &t, assert_identity, NULL);
    }
}

/* Partial pivoting keeps every multiplier within 1. `finite` says whether U must be finite too. */
static void assert_sound_lu(const outcome *o, const void *finite) {
    const lg_description *p = &o->operands->line.problem;
    if (output_at(o, LG_INFO, 0, 0, 0) != 0)
        fail_on(o, "info is %g", output_at(o, LG_INFO, 0, 0, 0));
    FOR_EACH (row, p->m, column, *(const bool *)finite ? p->n : 1) {
        const double found = output_at(o, LG_D, 0, row, column);
        if (!(row > column ? fabs(found) <= 1 + roundoff(o) : isfinite(found)))
            fail_on(o, "(%d, %d) is %g", (int)row, (int)column, found);
    }
}

static void lu_ends_at_both_ends_of_the_range(void **state) {
    fixture *f = ready_in_full_precision(state, LINALG_GETRF);
    static const char *const sizes[] = {"m=4 n=4", "m=40 n=30", "m=3000 n=4", "m=200 n=200"};
    enum { FIRST_COLUMN, ALL_BUT_ONE_ROW, OVERFLOWING, CASES };
    for (int i = 0; i < CASES * LG_COUNT(sizes); i++) {
        trial t = open_trial(f, "%s", sizes[i / CASES]);
        FOR_EACH (row, t.line.problem.m, column, t.line.problem.n) {
            const double value = random_signed(&t.random);
            const bool is_tiny = i % CASES == FIRST_COLUMN ? column == 0 : row > 0;
            trial_set(&t, LG_A, 0, row, column,
                      i % CASES == OVERFLOWING
                          ? copysign(f->dtype == LINALG_F64 ? 1.6e308 : 3e38, value) * (1 - fabs(value) / 8)
                          : value * (is_tiny ? subnormal_in(f->dtype) : 1));
        }
        examine_every_route(f, &t, assert_sound_lu, &(bool){i % CASES != OVERFLOWING});
    }
}

static void assert_singular(const outcome *o, const void *unused) {
    (void)unused;
    const bool found = o->operands->line.problem.op == LINALG_SLOGDET ? output_at(o, LG_SECOND, 0, 0, 0) == -INFINITY
                                                                      : output_at(o, LG_INFO, 0, 0, 0) == 3;
    if (!found)
        fail_on(o, "%s", "it is not singular");
}

static void assert_last_pivot_is_zero(const outcome *o, const void *unused) {
    (void)unused;
    const double info = output_at(o, LG_INFO, 0, 0, 0);
    if (strcmp(o->route, "left-looking") == 0 && info != (double)o->operands->line.problem.n)
        fail_on(o, "info is %g", info);
}

/* cuBLAS's batched LU finds these at every size, and one panel of ours takes its place. */
static void a_repeated_row_cancels_exactly(void **state) {
    fixture *f = ready_in_full_precision(state, LINALG_GETRF);
    for (int n = 29; n < 600; n *= 2) {
        trial t = open_trial(f, "n=%d", n);
        for (int column = 0; column < n; column++)
            trial_set(&t, LG_A, 0, n / 3, column, 2 * trial_get(&t, LG_A, 0, n - 2, column));
        examine_every_route(f, &t, assert_last_pivot_is_zero, NULL);
    }
}

/* On a GPU the vendor misses it too. */
static void a_multiple_of_a_row_is_singular_on_the_cpu(void **state) {
    fixture *f = ready_in_full_precision(state, LINALG_INVERSE);
    if (f->device.type != LINALG_CPU)
        skip();
    for (int i = 0; i < 2; i++, f->op = LINALG_SLOGDET) {
        trial t = open_trial(f, "n=3");
        set_matrix(&t, LG_A, 0, (const double[]){1, 2, 3, 2, 5, 6, 3, 6, 9});
        examine_every_route(f, &t, assert_singular, NULL);
    }
}

typedef struct {
    double (*value)(int64_t index, int64_t n); /* descending */
    double roundoffs;
    bool unit_vectors;
} spectrum;

static void assert_spectrum(const outcome *o, const void *expected) {
    const spectrum *s = expected;
    const lg_description *p = &o->operands->line.problem;
    /* LAPACK's own gesdd raises small values to a roundoff of the largest, when it finds vectors. */
    const bool is_gesdd = strcmp(o->route, "lapack") == 0 && p->op == LINALG_GESVD && lg_has(p, LG_D);
    for (int64_t matrix = 0; matrix < lg_batch_count(&p->batch); matrix++) {
        for (int64_t i = 0; i < p->n; i++) {
            const double found = output_at(o, LG_VALUES, matrix, p->op == LINALG_SYEVD ? p->n - 1 - i : i, 0);
            if (!(fabs(found - s->value(i, p->n)) <=
                  s->roundoffs * roundoff(o) * s->value(is_gesdd && p->n > 25 ? 0 : i, p->n)))
                fail_on(o, "value %d from the top is %.9g; expected %.9g", (int)i, found, s->value(i, p->n));
        }
        int64_t nonzeros = 0;
        FOR_EACH (row, s->unit_vectors ? p->n : 0, column, p->n)
            nonzeros += output_at(o, LG_D, matrix, row, column) != 0;
        if (s->unit_vectors && nonzeros != p->n)
            fail_on(o, "its vectors have %d nonzeros", (int)nonzeros);
    }
}

static double ones(int64_t index, int64_t n) {
    (void)index, (void)n;
    return 1;
}

static double one_and_dust(int64_t index, int64_t n) {
    (void)n;
    return index == 0 ? 1 : 1e-10;
}

static double twelve_decades(int64_t index, int64_t n) {
    return pow(10, -12 * (double)index / (double)(n - 1));
}

static double with_a_zero(int64_t index, int64_t n) {
    return (double)(n - 1 - index);
}

static void a_diagonal_matrix_keeps_its_values_and_unit_vectors(void **state) {
    fixture *f = ready_in_full_precision(state, LINALG_SYEVD);
    double (*const values[])(int64_t, int64_t) = {ones, one_and_dust, twelve_decades, with_a_zero};
    static const int sizes[] = {5, 40, 300};
    for (; f->op <= LINALG_GESVD; f->op++)
        for (int i = 0; i < LG_COUNT(values) * (LG_COUNT(sizes) - f->quick); i++) {
            const int64_t n = sizes[i / LG_COUNT(values)];
            const spectrum wanted = {values[i % LG_COUNT(values)], 2, i % 3 != 1};
            trial t = open_trial(f, "n=%d batch=%d vectors=%d", (int)n, f->device.type == LINALG_CUDA && i % 2 ? 4 : 1,
                                 i % 3 != 1);
            trial_set_all(&t, LG_A, 0);
            FOR_EACH (matrix, lg_batch_count(&t.line.problem.batch), place, n)
                trial_set(&t, LG_A, matrix, place, place, wanted.value((7 * place + matrix) % n, n));
            examine_every_route(f, &t, assert_spectrum, &wanted);
        }
}

static double large_three_one(int64_t index, int64_t n) {
    (void)n;
    return index == 0 ? 1e8 : index == 1 ? 3 : 1;
}

static void a_small_block_beside_a_large_one_keeps_its_values(void **state) {
    fixture *f = ready_in_full_precision(state, LINALG_SYEVD);
    static const double matrices[][9] = {{1e8, 0, 0, 0, 2, 1, 0, 1, 2}, {2, 1, 0, 1, 2, 0, 0, 0, 1e8}};
    for (; f->op <= LINALG_GESVD; f->op++)
        for (int i = 0; i < 2 * LG_COUNT(matrices); i++) {
            trial t = open_trial(f, "n=3 vectors=%d", i % 2);
            set_matrix(&t, LG_A, 0, matrices[i / 2]);
            examine_every_route(f, &t, assert_spectrum, &(spectrum){large_three_one, 8, false});
        }
}

SUITE(structure, PER_DEVICE_AND_DTYPE, cmocka_unit_test(a_product_with_symmetric_terms_has_symmetric_bits),
      cmocka_unit_test(also_when_the_scratch_cap_cuts_it_into_panels),
      cmocka_unit_test(an_inf_in_b_reaches_only_what_depends_on_it),
      cmocka_unit_test(a_subnormal_diagonal_divides_itself), cmocka_unit_test(lu_ends_at_both_ends_of_the_range),
      cmocka_unit_test(a_triangle_divides_itself_exactly), cmocka_unit_test(a_repeated_row_cancels_exactly),
      cmocka_unit_test(a_multiple_of_a_row_is_singular_on_the_cpu),
      cmocka_unit_test(a_diagonal_matrix_keeps_its_values_and_unit_vectors),
      cmocka_unit_test(a_small_block_beside_a_large_one_keeps_its_values));
