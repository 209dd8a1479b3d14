/* Least squares where the answer is known: the rank, and the solution of least norm. */
#include "outputs.h"

typedef struct {
    const char *line; /* after the dtype */
    double a[6], b[3], x[3];
    int rank;
} example;

static void assert_as_in_example(const outcome *o, const void *expected) {
    const example *e = expected;
    if (output_at(o, LG_FOUND_RANK, 0, 0, 0) != e->rank)
        fail_on(o, "the rank is %g; expected %d", output_at(o, LG_FOUND_RANK, 0, 0, 0), e->rank);
    for (int64_t i = 0; i < o->operands->line.problem.n; i++)
        if (!(fabs(output_at(o, LG_D, 0, i, 0) - e->x[i]) <= 1e-5 * (fabs(e->x[i]) + (e->x[i] == 0))))
            fail_on(o, "x[%d] is %g; expected %g", (int)i, output_at(o, LG_D, 0, i, 0), e->x[i]);
}

static void small_systems(void **state) {
    fixture *f = ready(state);
    static const example examples[] = {
        {"m=3 n=2", {1, 0, 1, 1, 1, 2}, {1, 3, 2}, {1.5, 0.5}, 2},
        {"m=1 n=2", {3, 4}, {25}, {3, 4}, 1},
        {"m=3 n=2", {1, 2, 2, 4, 3, 6}, {5, 10, 15}, {1, 2}, 1},
        {"m=2 n=3", {1, 2, 2, 1, 2, 2}, {8, 10}, {1, 2, 2}, 1},
        {"m=3 n=2", {0, 1, 0, 1, 0, 1}, {1, 2, 6}, {0, 3}, 1},
        {"m=2 n=2", {0}, {1, 2}, {0, 0}, 0},
        {"m=0 n=2", {0}, {0}, {0, 0}, 0},
        {"m=2 n=2", {1, 0, 0, 1e-20}, {2, 1e-20}, {2, 0}, 1},
        {"m=2 n=2 rcond=0", {1, 0, 0, 1e-20}, {2, 1e-20}, {2, 1}, 2},
        {"m=2 n=2 rcond=0", {1, 1, 0, 0}, {2, 5}, {1, 1}, 1},
        {"m=2 n=2 rcond=0.1", {1, 0, 0, 0.01}, {2, 1}, {2, 0}, 1},
        {"m=2 n=2", {1e-2, 0, 0, 41}, {1e-22, 41}, {1e-20, 1}, 2}, /* pivoting must not mix the rows */
        {"m=2 n=1", {3e38, 3e38}, {3e30, 3e30}, {1e-8}, 1},
        {"m=2 n=1", {1e-30, 1e-30}, {1e-35, 3e-35}, {2e-5}, 1},
    };
    f->op = LINALG_LSTSQ;
    for (int i = 0; i < 2 * LG_COUNT(examples); i++) {
        const example *e = &examples[i / 2];
        f->dtype = i % 2 ? LINALG_F64 : LINALG_F32;
        trial t = open_trial(f, "%s nrhs=1", e->line);
        set_matrix(&t, LG_A, 0, e->a);
        set_matrix(&t, LG_B, 0, e->b);
        examine_every_route(f, &t, assert_as_in_example, e);
    }
}

/* Equal columns share their weight equally. The batch's other matrix has full rank. */
static void assert_shared_equally(const outcome *o, const void *distinct) {
    const lg_description *p = &o->operands->line.problem;
    const int rank = *(const int *)distinct;
    verdict checked;
    assert_ok(trial_verify(o->operands, 3000000, false, &checked));
    if (!checked.passed)
        fail_on(o, "%s", checked.fault.chars);
    if (output_at(o, LG_FOUND_RANK, 0, 0, 0) != rank || output_at(o, LG_FOUND_RANK, 1, 0, 0) != (double)lg_rank(p))
        fail_on(o, "the ranks are %g and %g", output_at(o, LG_FOUND_RANK, 0, 0, 0),
                output_at(o, LG_FOUND_RANK, 1, 0, 0));
    for (int64_t i = rank; i < p->n; i++)
        if (!(fabs(output_at(o, LG_D, 0, i, 1) - output_at(o, LG_D, 0, i % rank, 1)) < 1e-4))
            fail_on(o, "x[%d] is not x[%d]", (int)i, (int)(i % rank));
}

static void repeated_columns(void **state) {
    fixture *f = ready(state);
    static const struct {
        int m, n, distinct;
    } shapes[] = {{20, 9, 8}, {90, 45, 44}, {40, 100, 13}, {600, 300, 170}};
    f->op = LINALG_LSTSQ;
    for (int i = 0; i < 2 * (LG_COUNT(shapes) - f->quick); i++) {
        f->dtype = i % 2 ? LINALG_F64 : LINALG_F32;
        const int rank = shapes[i / 2].distinct;
        trial t = open_trial(f, "m=%d n=%d nrhs=3 batch=2", shapes[i / 2].m, shapes[i / 2].n);
        for (int row = 0; row < shapes[i / 2].m; row++)
            for (int column = rank; column < shapes[i / 2].n; column++)
                trial_set(&t, LG_A, 0, row, column, trial_get(&t, LG_A, 0, row, column % rank));
        examine_every_route(f, &t, assert_shared_equally, &rank);
    }
}

static void assert_one_short(const outcome *o, const void *unused) {
    (void)unused;
    if (output_at(o, LG_FOUND_RANK, 0, 0, 0) != (double)o->operands->line.problem.n - 1)
        fail_on(o, "the rank is %g", output_at(o, LG_FOUND_RANK, 0, 0, 0));
}

/* It is its own R, with ones on the diagonal, and yet it is within 2^-79 of singular. */
static void a_deficiency_that_the_diagonal_hides(void **state) {
    fixture *f = ready(state);
    enum { N = 80 };
    f->op = LINALG_LSTSQ;
    f->dtype = LINALG_F64;
    trial t = open_trial(f, "n=%d nrhs=0", N);
    for (int i = 0; i < N * N; i++)
        trial_set(&t, LG_A, 0, i / N, i % N, i / N == i % N ? 1 : i / N < i % N ? -1 : 0);
    examine_every_route(f, &t, assert_one_short, NULL);
}

SUITE(least_squares, PER_DEVICE, cmocka_unit_test(small_systems), cmocka_unit_test(repeated_columns),
      cmocka_unit_test(a_deficiency_that_the_diagonal_hides));
