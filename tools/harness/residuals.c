#include "harness/residuals.h"

#include "harness/row_space.h"
#include "ops/solve/outcome.h"

#include <inttypes.h>
#include <stdlib.h>

/* LAPACK's residual for a solution has no factor of n, but it is tested only on small matrices. */
enum { LARGEST_WITHOUT_FACTOR = 128, LARGEST_CHECKED_DETERMINANT = 600, LARGEST_CHECKED_ROW_SPACE = 30000000 };

typedef struct {
    const lg_description *p;
    factor of[LG_OPERANDS];
    factor old_output;
    int64_t matrix, samples;
    long double roundoff;
    verdict *result;
} checker;

#define TERM(weight, ...)                                                                                              \
    {                                                                                                                  \
        weight, {                                                                                                      \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }
#define NORM_OF_SUM(c, ...) norm_of_sum((const chain[]){__VA_ARGS__, {0}}, (c)->samples)
#define NORM(c, ...) NORM_OF_SUM(c, TERM(1, __VA_ARGS__))

static void require(checker *c, bool holds, const char *what) {
    if (!holds && c->result->passed)
        lg_text_add(&c->result->fault, "matrix %" PRId64 ": %s", c->matrix, what);
    c->result->passed &= holds;
}

static void require_small(checker *c, long double residual, long double scale, const char *what) {
    const double ratio = residual == 0 ? 0 : (double)(residual / scale / c->roundoff);
    lg_text text = {0};
    lg_text_add(&text, "%s is %.3g; expected under %d", what, ratio, RESIDUAL_THRESHOLD);
    c->result->error = ratio <= c->result->error ? c->result->error : ratio;
    require(c, ratio < RESIDUAL_THRESHOLD, text.chars);
}

static void require_form(checker *c, factor x, factor_form form, const char *what) {
    const factor expected = in_form(x, form);
    for (int64_t row = 0; row < x.rows; row += lg_max(x.rows / c->samples, 1))
        for (int64_t column = 0; column < x.columns; column++)
            require(c, element_of(&x, row, column) == element_of(&expected, row, column), what);
}

static factor identity_of(int64_t n) {
    return (factor){IDENTITY, .rows = n, .columns = n};
}

static factor triangle_of(const checker *c, int operand) {
    factor x = in_form(c->of[operand], c->p->triangle.upper ? UPPER : LOWER);
    x.unit_diagonal = c->p->triangle.unit_diagonal;
    return x;
}

static chain cholesky_product(const checker *c, int operand) {
    const factor lower = c->p->triangle.upper ? transposed(triangle_of(c, operand)) : triangle_of(c, operand);
    return (chain)TERM(1, lower, transposed(lower));
}

static chain lu_product(const checker *c, int operand) {
    factor swaps = in_form(c->of[LG_PIVOTS], SWAPS_UNDONE);
    factor lower = in_form(c->of[operand], LOWER);
    factor upper = in_form(c->of[operand], UPPER);
    swaps.steps = lower.columns = upper.rows = lg_rank(c->p);
    swaps.rows = swaps.columns = c->p->m;
    lower.unit_diagonal = true;
    return c->p->triangle.transpose ? (chain)TERM(1, transposed(upper), transposed(lower), transposed(swaps))
                                    : (chain)TERM(1, swaps, lower, upper);
}

static void require_product(checker *c, chain product, factor a) {
    require_small(c, NORM_OF_SUM(c, product, TERM(-1, a)), (long double)lg_max(a.rows, a.columns) * NORM(c, a),
                  "the factors' residual");
}

static void check_syrk(checker *c) {
    const factor a = c->p->triangle.transpose ? transposed(c->of[LG_A]) : c->of[LG_A];
    const factor old = in_form(c->old_output, SYMMETRIC);
    chain terms[4] = {TERM(-1, c->of[LG_D])};
    int count = 1;
    long double scale = c->p->input == LINALG_F64 ? DBL_MIN : FLT_MIN; /* squares may underflow */
    if (c->p->alpha != 0) {
        terms[count++] = (chain)TERM(c->p->alpha, a, transposed(a));
        scale += fabs(c->p->alpha) * NORM(c, a) * NORM(c, transposed(a));
    }
    if (c->p->beta != 0) {
        terms[count] = (chain)TERM(c->p->beta, old);
        scale += fabs(c->p->beta) * NORM(c, old);
    }
    require_small(c, norm_of_sum(terms, c->samples), scale, "the product's error");
    require_form(c, c->of[LG_D], SYMMETRIC, "the result is not symmetric");
}

static chain followed_by(chain product, factor x) {
    int length = 0;
    while (product.factors[length].form != NO_FACTOR)
        length++;
    product.factors[length] = x;
    return product;
}

static void require_solution(checker *c, chain a, factor x, double alpha, factor b) {
    const long double allowance = fmaxl(1, (long double)c->p->n / LARGEST_WITHOUT_FACTOR);
    require_small(c, NORM_OF_SUM(c, followed_by(a, x), TERM(-alpha, b)), allowance * NORM_OF_SUM(c, a) * NORM(c, x),
                  "the solution's residual");
}

static void check_triangular(checker *c) {
    const linalg_triangle how = c->p->triangle;
    const factor a = how.transpose != how.right ? transposed(triangle_of(c, LG_A)) : triangle_of(c, LG_A);
    const factor b = how.right ? transposed(c->of[LG_B]) : c->of[LG_B];
    const factor x = how.right ? transposed(c->of[LG_D]) : c->of[LG_D];
    if (c->p->alpha == 0)
        require(c, NORM(c, x) == 0, "the result is not zero");
    else if (c->p->op == LINALG_TRSM)
        require_solution(c, (chain)TERM(1, a), x, c->p->alpha, b);
    else
        require_small(c, NORM_OF_SUM(c, TERM(c->p->alpha, a, b), TERM(-1, x)),
                      fabs(c->p->alpha) * NORM(c, a) * NORM(c, b), "the product's error");
}

/* A method keeps the residual small on one side or the other. */
static void check_inverse(checker *c, chain a) {
    const factor x = c->of[LG_D];
    const chain minus_identity = TERM(-1, identity_of(c->p->n));
    const chain from_left = TERM(1, x, a.factors[0], a.factors[1], a.factors[2]);
    const long double residual =
        fminl(NORM_OF_SUM(c, followed_by(a, x), minus_identity), NORM_OF_SUM(c, from_left, minus_identity));
    require_small(c, residual, (long double)c->p->n * NORM_OF_SUM(c, a) * NORM(c, x), "the inverse's residual");
    if (c->p->op == LINALG_POTRI)
        require_form(c, x, SYMMETRIC, "the inverse is not symmetric");
}

static int check_lu(checker *c) {
    const factor *lu = &c->of[LG_D];
    int first_zero = 0;
    require_product(c, lu_product(c, LG_D), c->of[LG_A]);
    for (int64_t k = lg_rank(c->p) - 1; k >= 0; k--) {
        first_zero = element_of(lu, k, k) == 0 ? (int)k + 1 : first_zero;
        require(c, element_of(&c->of[LG_PIVOTS], k, 0) > (long double)k, "a pivot is above its column's diagonal");
        for (int64_t row = k + 1; row < lu->rows; row += lg_max(lu->rows / c->samples, 1))
            require(c, fabsl(element_of(lu, row, k)) <= 1 + 4 * c->roundoff, "a multiplier is over 1");
    }
    return first_zero;
}

typedef struct {
    long double sign, logarithm, inverse_norm;
} determinant;

/* By Gauss and Jordan, beside an identity. */
static determinant reference_determinant(const factor *a, long double *work) {
    const int64_t n = a->rows;
    determinant found = {1, 0, 0};
    for (int64_t i = 0; i < 2 * n * n; i++)
        work[i] = i % (2 * n) < n ? element_of(a, i / (2 * n), i % (2 * n)) : i % (2 * n) - n == i / (2 * n);
    for (int64_t k = 0; k < n; k++) {
        long double *mine = work + 2 * n * k;
        long double *best = mine;
        for (long double *row = mine; row < work + 2 * n * n; row += 2 * n)
            best = fabsl(row[k]) > fabsl(best[k]) ? row : best;
        const long double pivot = best[k];
        found.sign *= (best == mine) == (pivot > 0) ? 1 : -1;
        found.logarithm += logl(fabsl(pivot));
        for (int64_t j = k; j < 2 * n; j++) {
            const long double kept = best[j] / pivot;
            best[j] = mine[j];
            mine[j] = kept;
        }
        for (long double *row = work; row < work + 2 * n * n; row += 2 * n)
            for (int64_t j = 2 * n - 1; row != mine && j >= k; j--)
                row[j] -= row[k] * mine[j];
    }
    for (int64_t row = 0; row < n; row++) {
        long double sum = 0;
        for (int64_t j = n; j < 2 * n; j++)
            sum += fabsl(work[2 * n * row + j]);
        found.inverse_norm = fmaxl(found.inverse_norm, sum);
    }
    return found;
}

/* A backward error of a few roundoffs moves the logarithm by about that times the condition number. */
static void check_determinant(checker *c) {
    const lg_description *p = c->p;
    const long double first = element_of(&c->of[LG_D], 0, 0);
    const long double logarithm = p->op == LINALG_DET ? logl(fabsl(first)) : element_of(&c->of[LG_SECOND], 0, 0);
    long double *work =
        p->n <= LARGEST_CHECKED_DETERMINANT ? calloc((size_t)(2 * p->n * p->n + 1), sizeof *work) : NULL;
    require(c, !isnan(first) && !isnan(logarithm), "the determinant is NaN");
    if (!work)
        return;
    const determinant expected = reference_determinant(&c->of[LG_A], work);
    free(work);
    const long double condition = p->n > 0 ? NORM(c, transposed(c->of[LG_A])) * expected.inverse_norm : 1;
    const long double working_roundoff = p->input == LINALG_F64 ? c->roundoff : FLT_EPSILON / 2;
    const long double slack = condition * (long double)p->n * working_roundoff;
    const long double range = p->input == LINALG_F64 ? 700 : p->input == LINALG_F16 ? 9 : 87;
    if (!(slack < 0.01))
        return;
    if (p->op == LINALG_DET && fabsl(expected.logarithm) > range) {
        require(c, logarithm / expected.logarithm > 0 && fabsl(logarithm) > range - 1, "the determinant is in range");
        return;
    }
    require(c, p->op == LINALG_DET ? first * expected.sign > 0 : first == expected.sign, "the sign is wrong");
    require_small(c, fabsl(logarithm - expected.logarithm),
                  slack / c->roundoff + (p->op == LINALG_DET ? 1 : fabsl(expected.logarithm)), "the logarithm's error");
}

static void require_orthonormal_columns(checker *c, factor q) {
    require_small(c, NORM_OF_SUM(c, TERM(1, transposed(q), q), TERM(-1, identity_of(q.columns))), (long double)q.rows,
                  "the loss of orthogonality");
}

static void check_qr(checker *c) {
    const bool turned = c->p->op == LINALG_GELQF;
    const factor a = turned ? transposed(c->of[LG_A]) : c->of[LG_A];
    const factor q = turned ? transposed(c->of[LG_D]) : c->of[LG_D];
    const factor r = turned ? transposed(c->of[LG_SECOND]) : c->of[LG_SECOND];
    require_form(c, r, UPPER, "the triangular factor has elements on its other side");
    if (!lg_has(c->p, LG_D)) {
        require_small(c, NORM_OF_SUM(c, TERM(1, transposed(r), r), TERM(-1, transposed(a), a)),
                      (long double)a.rows * NORM(c, a) * NORM(c, transposed(a)), "the Gram matrix's residual");
        return;
    }
    require_product(c, (chain)TERM(1, q, r), a);
    require_orthonormal_columns(c, q);
}

static factor reflections_in(const checker *c, int operand) {
    factor q = in_form(c->of[operand], REFLECTIONS);
    q.columns = q.rows;
    q.steps = c->of[LG_VALUES].rows;
    q.tau = c->of[LG_VALUES].matrix;
    return q;
}

static void check_geqrf(checker *c) {
    const factor q = reflections_in(c, LG_D);
    require_product(c, (chain)TERM(1, q, in_form(c->of[LG_D], UPPER)), c->of[LG_A]);
    require_orthonormal_columns(c, q);
}

static void check_product_with_q(checker *c) {
    const linalg_triangle how = c->p->triangle;
    const factor q = how.transpose != how.right ? transposed(reflections_in(c, LG_A)) : reflections_in(c, LG_A);
    const factor first_columns = {IDENTITY, .rows = c->p->m, .columns = c->p->n};
    const factor b = !lg_has(c->p, LG_B) ? first_columns : how.right ? transposed(c->of[LG_B]) : c->of[LG_B];
    const factor x = how.right ? transposed(c->of[LG_D]) : c->of[LG_D];
    require_small(c, NORM_OF_SUM(c, TERM(1, q, b), TERM(-1, x)), (long double)q.rows * NORM(c, b),
                  "the product's error");
}

/* The residual is orthogonal to A's columns, and x lies in the span of its rows. Between two clear gaps, any rank will
 * do. */
static void check_least_squares(checker *c) {
    const lg_description *p = c->p;
    const factor a = c->of[LG_A];
    const factor x = c->of[LG_D];
    const double longer = (double)lg_max(p->m, p->n);
    const double rcond = p->rcond >= 0 ? p->rcond : longer * (p->input == LINALG_F64 ? DBL_EPSILON : FLT_EPSILON);
    const long double allowance = fmaxl(longer, rcond / c->roundoff);
    require_small(c, NORM_OF_SUM(c, TERM(1, transposed(a), a, x), TERM(-1, transposed(a), c->of[LG_B])),
                  allowance * NORM(c, transposed(a)) * (NORM(c, a) * NORM(c, x) + NORM(c, c->of[LG_B])),
                  "the normal equations' residual");
    row_space space;
    if ((double)(p->m + p->k) * (double)p->n * (double)lg_rank(p) > LARGEST_CHECKED_ROW_SPACE ||
        !find_row_space(&a, &x, rcond, RESIDUAL_THRESHOLD, &space))
        return;
    const long double rank =
        lg_has(p, LG_FOUND_RANK) ? element_of(&c->of[LG_FOUND_RANK], 0, 0) : (long double)space.most_rank;
    require(c, rank >= (long double)space.least_rank && rank <= (long double)space.most_rank, "the rank is wrong");
    if (rank == (long double)space.least_rank)
        require_small(c, space.outside, allowance * space.condition, "the solution's share in the null space");
}

static void require_positive_leaders(checker *c, const factor *rows) {
    for (int64_t row = 0; row < rows->rows; row++) {
        long double highest = 0;
        long double lowest = 0;
        for (int64_t column = 0; column < rows->columns; column++) {
            highest = fmaxl(highest, element_of(rows, row, column));
            lowest = fminl(lowest, element_of(rows, row, column));
        }
        require(c, highest >= -lowest, "a vector's largest element is negative");
    }
}

static void check_spectrum(checker *c) {
    const bool singular = c->p->op == LINALG_GESVD;
    const factor a = in_form(c->of[LG_A], singular ? FULL : SYMMETRIC);
    factor values = in_form(c->of[LG_VALUES], DIAGONAL);
    values.columns = values.rows;
    long double squares[2] = {0, 0};
    for (int64_t i = 0; i < values.rows; i++) {
        const long double value = element_of(&values, i, i);
        const long double next = i + 1 < values.rows ? element_of(&values, i + 1, i + 1) : singular ? 0 : value;
        require(c, singular ? value >= next : value <= next, "the values are out of order");
        squares[0] += value * value;
    }
    for (int64_t i = 0; i < a.rows * a.columns; i++)
        squares[1] += powl(element_of(&a, i / a.columns, i % a.columns), 2);
    require_small(c, fabsl(squares[0] - squares[1]), 2 * (long double)values.rows * squares[1],
                  "the error in the values' sum of squares");
    if (!lg_has(c->p, LG_D))
        return;
    const factor right = c->of[singular ? LG_SECOND : LG_D];
    const factor left = singular ? c->of[LG_D] : transposed(right);
    require_product(c, (chain)TERM(1, left, values, right), a);
    require_orthonormal_columns(c, left);
    if (singular)
        require_orthonormal_columns(c, transposed(right));
    require_positive_leaders(c, &right);
}

/* Returns the info that the matrix should have. */
static int check(checker *c) {
    const lg_description *p = c->p;
    const chain system = lg_is(p, LG_FROM_CHOLESKY) ? cholesky_product(c, LG_A)
                         : lg_is(p, LG_FROM_LU)     ? lu_product(c, LG_A)
                                                    : (chain)TERM(1, c->of[LG_A]);
    if (p->op == LINALG_GETRF)
        return check_lu(c);
    if (p->op == LINALG_POTRF) {
        const factor lower = p->triangle.upper ? transposed(c->of[LG_A]) : c->of[LG_A];
        require_product(c, cholesky_product(c, LG_D), in_form(lower, SYMMETRIC));
        require_form(c, c->of[LG_D], p->triangle.upper ? UPPER : LOWER, "the other triangle is not zero");
    } else if (p->op == LINALG_SYRK) {
        check_syrk(c);
    } else if (lg_is(p, LG_TRIANGULAR)) {
        check_triangular(c);
    } else if (lg_is(p, LG_INVERSES)) {
        check_inverse(c, system);
    } else if (p->op == LINALG_GEQRF) {
        check_geqrf(c);
    } else if (lg_is(p, LG_FROM_QR)) {
        check_product_with_q(c);
    } else if (p->op == LINALG_LSTSQ) {
        check_least_squares(c);
    } else if (lg_has(p, LG_B)) {
        require_solution(c, system, c->of[LG_D], 1, c->of[LG_B]);
    } else {
        (lg_is(p, LG_DETERMINANTS) ? check_determinant : lg_has(p, LG_VALUES) ? check_spectrum : check_qr)(c);
    }
    return 0;
}

static factor factor_in(const trial *t, lg_operand which, char *buffer, int64_t matrix) {
    const lg_line_operand x = lg_operand_of(&t->line, lg_stored_as(&t->line, which));
    factor found = {FULL, *x.matrix, x.dtype, x.rows, x.columns};
    found.matrix.data = buffer + trial_index(t, which, matrix, 0, 0) * lg_size_of(x.dtype);
    return found;
}

void check_solver_matrix(const trial *t, char *const outputs[LG_OPERANDS], int64_t matrix, int64_t effort,
                         verdict *result) {
    static const long double roundoffs[] = {0x1p-24L, 0x1p-53L, 0x1p-11L, 0x1p-8L};
    const lg_description *p = &t->line.problem;
    checker c = {p, .matrix = matrix, .samples = lg_max(effort / (p->m * (p->n + p->k) + 1), 2),
                 .roundoff = roundoffs[p->input], .result = result};
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++)
        if (lg_has(p, which))
            c.of[which] = factor_in(t, which, outputs[which] ? outputs[which] : t->buffer[which].host, matrix);
    if (p->op == LINALG_SYRK)
        c.old_output = factor_in(t, LG_D, t->buffer[LG_D].host, matrix);
    const int info = check(&c);
    require(&c, !lg_has(p, LG_INFO) || element_of(&c.of[LG_INFO], 0, 0) == info, "info is wrong");
    result->checked++;
}
