/* A search for the input on which FP32 emulation errs most, held against the bound that docs/precision.md derives. */
#include "support.h"

#include "gpu/runtime/versions.h"
#include "runtime/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Candidate i is row i of A with column i of B, so one product tries them all. */
enum { CANDIDATES = 256, LONGEST = 640 };

typedef struct {
    float a[LONGEST], b[LONGEST];
    double error; /* over |A||B|, in roundoffs */
} candidate;

/* Just under a rounding boundary of the high slice, of the low slice, or of neither. */
static float awkward_number(generator *g, int exponent) {
    static const double fractions[] = {0x1.ffcp-12, 0x1.004p-11, 0x1.ff4p-12, 0x1p-23};
    const double high = one_in(g, 2) ? 1 : 1 + (double)random_between(g, 0, 1023) * 0x1p-10;
    return (float)ldexp(one_in(g, 3) ? 1 + random_fraction(g) : high + fractions[random_between(g, 0, 3)], exponent);
}

/* Terms of one sign, of which a few may dominate the rest. */
static void start(candidate *c, int k, generator *g) {
    const int gap = (int)random_between(g, 0, 14);
    const int64_t apart = random_log_uniform(g, 1, k);
    for (int i = 0; i < k; i++) {
        const int exponent = (k - 1 - i) % apart == 0 ? 0 : -gap;
        c->a[i] = awkward_number(g, exponent);
        c->b[i] = one_in(g, 2) ? c->a[i] : awkward_number(g, exponent);
    }
}

static void mutate(candidate *c, int k, generator *g) {
    for (int64_t changes = random_log_uniform(g, 1, 8); changes > 0; changes--) {
        float *x = (one_in(g, 2) ? c->a : c->b) +
                   (one_in(g, 2) ? random_between(g, k - 32, k - 1) : random_between(g, 0, k - 1));
        *x = one_in(g, 2) ? *x * (1 + (float)ldexp(random_signed(g), (int)random_between(g, -22, -1)))
                          : awkward_number(g, ilogbf(*x) + (int)random_between(g, -1, 1));
    }
}

static void measure(const fixture *f, trial *t, candidate *tried) {
    const int64_t k = t->line.problem.k;
    for (int i = 0; i < CANDIDATES; i++)
        for (int depth = 0; depth < k; depth++) {
            trial_set(t, LG_A, 0, i, depth, tried[i].a[depth]);
            trial_set(t, LG_B, 0, depth, i, tried[i].b[depth]);
        }
    size_t bytes = 0;
    assert_ok(trial_upload(t));
    assert_ok(trial_run(t, f->ctx, "slices"));
    float *output = (float *)download_output(t, &bytes);
    for (int i = 0; i < CANDIDATES; i++) {
        double exact = 0;
        for (int depth = 0; depth < k; depth++)
            exact += (double)tried[i].a[depth] * tried[i].b[depth];
        tried[i].error = fabs(output[trial_index(t, LG_D, 0, i, i)] - exact) / exact * 0x1p24;
    }
    free(output);
}

static int worst_first(const void *x, const void *y) {
    const double difference = ((const candidate *)y)->error - ((const candidate *)x)->error;
    return (difference > 0) - (difference < 0);
}

static void no_input_errs_beyond_the_bound(void **state) {
    fixture *f = ready(state);
    static const int depths[] = {96, 256, LONGEST};
    static candidate pool[2 * CANDIDATES];
    if (!(f->ctx->target.abilities & LG_HOPPER_KERNELS))
        skip();
    for (int i = 0; i < LG_COUNT(depths); i++) {
        const int k = depths[i];
        generator g = {(uint64_t)k};
        trial t = open_trial(f, "m=%d n=%d k=%d layout=nt", CANDIDATES, CANDIDATES, k);
        for (int j = 0; j < CANDIDATES; j++)
            start(&pool[j], k, &g);
        measure(f, &t, pool);
        for (int generation = 0; generation < (f->quick ? 10 : 400); generation++) {
            for (int j = 0; j < CANDIDATES; j++) {
                pool[CANDIDATES + j] = pool[random_log_uniform(&g, 1, CANDIDATES) - 1];
                mutate(&pool[CANDIDATES + j], k, &g);
            }
            measure(f, &t, pool + CANDIDATES);
            qsort(pool, LG_COUNT(pool), sizeof *pool, worst_first);
        }
        const double bound = 32 + k / 15.0;
        printf("k = %d: the worst error found is %.1f roundoffs, of a bound of %.1f\n", k, pool[0].error, bound);
        assert_true(pool[0].error <= bound);
        assert_true(f->quick || pool[0].error > 12); /* or the search has stopped climbing */
        trial_close(&t);
    }
}

SUITE(float_bound, ON_GPU, cmocka_unit_test(no_input_errs_beyond_the_bound));
