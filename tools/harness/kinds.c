#include "harness/kinds.h"

#include "harness/memory.h"
#include "ops/solve/outcome.h"

#include <stdlib.h>

enum { DISTINCT_MATRICES = 61, MOST_REFLECTIONS = 12 };

#define SPECTRUM(name, value)                                                                                          \
    static double name(double place, double epsilon) {                                                                 \
        (void)place, (void)epsilon;                                                                                    \
        return value;                                                                                                  \
    }
#define ELEMENT(name, value)                                                                                           \
    static double name(int64_t row, int64_t column, int64_t n, generator *g) {                                         \
        (void)row, (void)column, (void)n, (void)g;                                                                     \
        return value;                                                                                                  \
    }

SPECTRUM(gentle, pow(0.5, place))
SPECTRUM(steep, pow(sqrt(10 * epsilon), place))
SPECTRUM(steepest, pow(10 * epsilon, place))
SPECTRUM(repeated, place < 0.5 ? 1 : 0.25)
SPECTRUM(clustered, 1 + 8 * epsilon * place)
SPECTRUM(one_large, place == 0 ? 1 : 100 * epsilon)
SPECTRUM(half_zero, place < 0.5)
ELEMENT(zero, 0)
ELEMENT(ones, 1)
ELEMENT(identity, row == column)
ELEMENT(diagonal, row == column ? 0.5 + random_fraction(g) : 0)
ELEMENT(uniform, random_signed(g))
ELEMENT(sparse, one_in(g, 4) ? (double)random_between(g, -2, 2) : 0)
ELEMENT(graded, random_signed(g) * pow(1e-15, (double)(row + column) / (double)n))
ELEMENT(graded_upwards, graded(lg_max(n - row, 0), lg_max(n - column, 0), n, g))
ELEMENT(shifts, lg_abs(column - row) == 1 && (column > row || column % 2))
ELEMENT(wilkinson, row == column ? fabs((double)row - 0.5 * (double)(n - 1)) : lg_abs(row - column) == 1)
ELEMENT(weakly_coupled, row == column               ? (double)(row % 3)
                        : lg_abs(row - column) == 1 ? pow(1e-9, random_fraction(g))
                                                    : 0)

const matrix_kind *kind_at(int index) {
    static const matrix_kind kinds[] = {
        {"well conditioned", gentle},
        {"badly conditioned", steep},
        {"nearly singular", steepest},
        {"near underflow", gentle, .scale = -1},
        {"near overflow", gentle, .scale = 1},
        {"repeated", repeated},
        {"clustered", clustered},
        {"one large", one_large},
        {"identity", .element = identity},
        {"diagonal", .element = diagonal},
        {"half zero", half_zero, .may_not_solve = true},
        {"zero", .element = zero, .may_not_solve = true},
        {"ones", .element = ones, .may_not_solve = true},
        {"uniform", .element = uniform, .may_not_solve = true},
        {"sparse", .element = sparse, .may_not_solve = true},
        {"graded", .element = graded, .may_not_solve = true},
        {"graded upwards", .element = graded_upwards, .may_not_solve = true},
        {"shifts", .element = shifts, .may_not_solve = true},
        {"Wilkinson's", .element = wilkinson, .may_not_solve = true},
        {"weakly coupled", .element = weakly_coupled, .may_not_solve = true},
    };
    return index < LG_COUNT(kinds) ? &kinds[index] : NULL;
}

bool kind_suits(const matrix_kind *kind, linalg_operator op) {
    return !kind->may_not_solve || (LG_OP(SYRK) | LG_OP(GETRF) | LG_SPECTRAL | LG_REFLECTIONS | LG_OP(GELQF)) >> op & 1;
}

#define POSITIVE_DEFINITE (LG_TRIANGULAR | LG_OP(POTRF) | LG_FROM_CHOLESKY)
#define SYMMETRIC (POSITIVE_DEFINITE | LG_OP(SYEVD))

typedef struct {
    double *at, *v; /* row-major, and room for a row or a column */
    int64_t rows, columns;
    generator *random;
} dense;

static void draw_direction(const dense *x, int64_t length) {
    double squares = 0;
    for (int64_t i = 0; i < length; i++) {
        x->v[i] = random_normal(x->random);
        squares += x->v[i] * x->v[i];
    }
    for (int64_t i = 0; i < length; i++)
        x->v[i] /= sqrt(squares);
}

static void reflect(const dense *x, bool from_left) {
    const int64_t along = from_left ? x->columns : 1;
    const int64_t length = from_left ? x->rows : x->columns;
    for (int64_t line = 0; line < (from_left ? x->columns : x->rows); line++) {
        double *first = x->at + line * (from_left ? 1 : x->columns);
        double sum = 0;
        for (int64_t i = 0; i < length; i++)
            sum += 2 * x->v[i] * first[i * along];
        for (int64_t i = 0; i < length; i++)
            first[i * along] -= sum * x->v[i];
    }
}

static void make_kind(const dense *x, const matrix_kind *kind, const lg_description *p) {
    const int64_t rank = lg_min(x->rows, x->columns);
    const double epsilon = p->input == LINALG_F64 ? DBL_EPSILON : FLT_EPSILON;
    for (int64_t row = 0; row < x->rows; row++)
        for (int64_t column = 0; column < x->columns; column++)
            x->at[row * x->columns + column] = kind->element ? kind->element(row, column, rank, x->random) : 0;
    for (int64_t i = 0; kind->spectrum && i < rank; i++)
        x->at[i * x->columns + i] = kind->spectrum((double)i / (double)lg_max(rank - 1, 1), epsilon) *
                                    (p->op == LINALG_SYEVD && one_in(x->random, 2) ? -1 : 1);
    for (int i = 0; kind->spectrum && i < MOST_REFLECTIONS; i++) {
        draw_direction(x, x->rows);
        reflect(x, true);
        if (!lg_is(p, SYMMETRIC))
            draw_direction(x, x->columns);
        reflect(x, false);
    }
}

/* Cholesky's, or LU with the row swaps in `x->v`. */
static void factor(const dense *x, bool cholesky) {
    const int64_t n = x->rows;
    double *a = x->at;
    for (int64_t k = 0; k < n; k++) {
        int64_t pivot = k;
        for (int64_t i = k; !cholesky && i < n; i++)
            pivot = fabs(a[i * n + k]) > fabs(a[pivot * n + k]) ? i : pivot;
        x->v[k] = (double)pivot + 1;
        for (int64_t j = 0; j < n; j++) {
            const double kept = a[k * n + j];
            a[k * n + j] = a[pivot * n + j];
            a[pivot * n + j] = kept;
        }
        a[k * n + k] = cholesky ? sqrt(fabs(a[k * n + k])) : a[k * n + k];
        for (int64_t i = k + 1; i < n; i++) {
            a[i * n + k] /= a[k * n + k];
            for (int64_t j = k + 1; j < (cholesky ? i + 1 : n); j++)
                a[i * n + j] -= a[i * n + k] * (cholesky ? a[j * n + k] : a[k * n + j]);
        }
    }
}

static double scale_of(const matrix_kind *kind, const lg_description *p) {
    const double small = p->input == LINALG_F64 ? 0.25 * DBL_MIN / DBL_EPSILON : 0.25 * FLT_MIN / FLT_EPSILON;
    const double scale = kind->scale == 0 ? 1 : kind->scale < 0 ? small : 1 / small;
    return lg_is(p, LG_OP(SYRK) | LG_FROM_CHOLESKY) ? sqrt(scale) : scale;
}

static double plain_element(trial *t, int64_t row, int64_t column) {
    const lg_description *p = &t->line.problem;
    if (lg_is(p, LG_FROM_QR))
        return random_signed(&t->random) * sqrt(3 / (double)(p->m - column));
    if (!lg_is(p, POSITIVE_DEFINITE | LG_FROM_LU))
        return random_signed(&t->random);
    return row == column ? 1 + random_fraction(&t->random) : random_signed(&t->random) / (double)p->n;
}

static bool is_read(const lg_description *p, int64_t row, int64_t column) {
    if (lg_is(p, LG_FROM_QR))
        return row > column;
    if (row == column)
        return !p->triangle.unit_diagonal;
    return !lg_is(p, SYMMETRIC) || (row < column) == p->triangle.upper;
}

static void store_matrix(trial *t, int64_t matrix, const dense *x, double scale) {
    const lg_description *p = &t->line.problem;
    const trial_buffer *buffer = &t->buffer[LG_A];
    const int64_t first = trial_index(t, LG_A, matrix, 0, 0);
    for (int64_t row = 0; row < x->rows; row++)
        for (int64_t column = 0; column < x->columns; column++) {
            const int64_t at = p->triangle.upper ? column * x->columns + row : row * x->columns + column;
            const double factor = lg_is(p, LG_FROM_LU) && row > column ? 1 : scale;
            lg_store(buffer->dtype, buffer->host, first + lg_element_offset(&p->operand[LG_A], row, column),
                     !is_read(p, row, column) ? NAN
                     : !x->at                 ? plain_element(t, row, column)
                     : lg_is(p, LG_FROM_QR)   ? fmax(fmin(x->at[at], 1), -1) /* as in any Householder vector */
                                              : x->at[at] * factor);
        }
    for (int64_t k = 0; lg_is(p, LG_FROM_LU) && k < p->n; k++)
        trial_set(t, LG_PIVOTS, matrix, k, 0, x->at ? x->v[k] : (double)random_between(&t->random, k + 1, p->n));
}

/* Whatever the vectors, these make their reflectors orthogonal. */
static void set_tau(trial *t, int64_t matrix) {
    const lg_description *p = &t->line.problem;
    for (int64_t k = 0; k < lg_shape_of(p, LG_VALUES).rows; k++) {
        double squares = 1;
        for (int64_t row = k + 1; row < p->m; row++)
            squares += pow(trial_get(t, LG_A, matrix, row, k), 2);
        trial_set(t, LG_VALUES, matrix, k, 0, squares > 1 || k % 2 ? 2 / squares : 0);
    }
}

linalg_status trial_set_matrix(trial *t, int64_t matrix, const matrix_kind *kind) {
    const lg_description *p = &t->line.problem;
    const lg_shape shape = lg_shape_of(p, LG_A);
    dense x = {.rows = shape.rows, .columns = shape.columns, .random = &t->random};
    if (kind) {
        char *memory = NULL;
        LG_TRY(memory_allocate((linalg_device){LINALG_CPU, 0}, (int64_t)sizeof(double) * (x.rows + 1) * (x.columns + 1),
                               &memory));
        x.at = (double *)memory;
        x.v = x.at + x.rows * x.columns;
        make_kind(&x, kind, p);
        if (lg_is(p, LG_TRIANGULAR | LG_FROM_CHOLESKY | LG_FROM_LU))
            factor(&x, !lg_is(p, LG_FROM_LU));
    }
    store_matrix(t, matrix, &x, !kind || p->triangle.unit_diagonal ? 1 : scale_of(kind, p));
    free(x.at);
    if (lg_is(p, LG_FROM_QR))
        set_tau(t, matrix);
    return LINALG_OK;
}

static void set_uniform(trial *t, lg_operand which, int64_t matrix, bool lower_only) {
    const lg_line_operand x = lg_operand_of(&t->line, which);
    const int64_t first = trial_index(t, which, matrix, 0, 0);
    for (int64_t row = 0; row < x.rows; row++)
        for (int64_t column = 0; column < (lower_only ? row + 1 : x.columns); column++)
            lg_store(x.dtype, t->buffer[which].host, first + lg_element_offset(x.matrix, row, column),
                     random_signed(&t->random));
}

static void repeat_matrix(trial *t, lg_operand which, int64_t to, int64_t from) {
    const lg_line_operand x = lg_operand_of(&t->line, which);
    const int64_t size = lg_size_of(x.dtype);
    const bool contiguous = x.matrix->column_stride == 1 && x.matrix->row_stride == x.columns;
    const int64_t run = contiguous ? x.rows * x.columns : 1;
    for (int64_t i = 0; i < x.rows * x.columns; i += run)
        memmove(t->buffer[which].host + trial_index(t, which, to, i / x.columns, i % x.columns) * size,
                t->buffer[which].host + trial_index(t, which, from, i / x.columns, i % x.columns) * size,
                (size_t)(run * size));
}

linalg_status trial_set_solver_inputs(trial *t) {
    const lg_description *p = &t->line.problem;
    const lg_operand other = p->beta != 0 ? LG_D : LG_B;
    for (int64_t matrix = 0; matrix < lg_batch_count(&p->batch); matrix++) {
        if (matrix < DISTINCT_MATRICES) {
            LG_TRY(trial_set_matrix(t, matrix, NULL));
            if (lg_has(p, other))
                set_uniform(t, other, matrix, other == LG_D);
            continue;
        }
        for (lg_operand which = LG_A; which < LG_OPERANDS; which++)
            if (lg_has(p, which) && (which == other || !lg_slot_of(p, which)->written))
                repeat_matrix(t, which, matrix, matrix % DISTINCT_MATRICES);
    }
    return LINALG_OK;
}
