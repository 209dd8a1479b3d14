/* Our float routes against SGEMM on the same inputs. It prints the table that docs/precision.md holds. */
#include "support.h"

#include "gpu/runtime/versions.h"
#include "harness/families.h"
#include "runtime/context.h"

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDOFF 0x1p-24

typedef struct {
    double largest, rms; /* of |error| / (|A||B|), in roundoffs */
    int64_t inexact;
} errors;

static double *widened(const trial *t, lg_operand which, int64_t count, bool magnitudes) {
    const float *elements = (const float *)t->buffer[which].host + t->buffer[which].origin;
    double *wide = malloc((size_t)count * sizeof *wide);
    assert_non_null(wide);
    for (int64_t i = 0; i < count; i++)
        wide[i] = magnitudes ? fabsf(elements[i]) : elements[i];
    return wide;
}

/* Of a dense "nt" trial. Double is exact enough to judge float by. */
static double *product_in_double(const trial *t, bool magnitudes) {
    const lg_description *p = &t->line.problem;
    double *a = widened(t, LG_A, p->m * p->k, magnitudes);
    double *b = widened(t, LG_B, p->n * p->k, magnitudes);
    double *product = malloc((size_t)(p->m * p->n) * sizeof *product);
    assert_non_null(product);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)p->m, (int)p->n, (int)p->k, 1, a, (int)p->k, b, (int)p->k,
                0, product, (int)p->n);
    free(a);
    free(b);
    return product;
}

static errors errors_of(fixture *f, const trial *t, const char *route, const double *exact, const double *magnitude) {
    const lg_description *p = &t->line.problem;
    size_t bytes = 0;
    assert_ok(trial_restore_output(t));
    assert_ok(trial_run(t, f->ctx, route));
    char *buffer = download_output(t, &bytes);
    const float *output = (const float *)buffer + t->buffer[LG_D].origin;
    errors found = {0};
    for (int64_t i = 0; i < p->m * p->n; i++) {
        const double allowed = fabs(exact[i]) < 0x1p-126 ? (double)p->k * 0x1p-149 : 0;
        const double excess = fabs(output[i] - exact[i]) - allowed;
        const double error = isnan(excess) ? INFINITY : excess > 0 ? excess / magnitude[i] / ROUNDOFF : 0;
        found.largest = fmax(found.largest, error);
        found.rms += error * error;
        found.inexact += output[i] != exact[i];
    }
    found.rms = sqrt(found.rms / (double)(p->m * p->n));
    free(buffer);
    return found;
}

static bool as_accurate_as_sgemm(fixture *f, const family *data, const char *route, const char *sizes) {
    trial t = open_trial(f, "%s layout=nt", sizes);
    assert_ok(trial_fill(&t, data));
    double *exact = product_in_double(&t, false);
    double *magnitude = product_in_double(&t, true);
    const errors ours = errors_of(f, &t, route, exact, magnitude);
    const errors sgemm = errors_of(f, &t, "cublas-sgemm", exact, magnitude);
    const bool passed = ours.largest <= fmax(sgemm.largest, 12) && (data->kind != DENSE || ours.rms <= sgemm.rms) &&
                        (data->kind != LOSSLESS || ours.inexact == 0);
    printf("%-7s %-24s %-20s largest %7.2f against %7.2f, RMS %6.2f against %6.2f%s\n", route, sizes, data->name,
           ours.largest, sgemm.largest, ours.rms, sgemm.rms, passed ? "" : "  WORSE");
    free(exact);
    free(magnitude);
    trial_close(&t);
    return passed;
}

static void check_families(void **state, const char *route, const char *sizes, int most_families) {
    fixture *f = ready(state);
    if (!(f->ctx->target.abilities & LG_HOPPER_KERNELS))
        skip();
    int worse = 0;
    for (int i = 0; family_at(i) && i < most_families; i++)
        worse += !as_accurate_as_sgemm(f, family_at(i), route, f->quick ? "m=130 n=260 k=200" : sizes);
    assert_int_equal(worse, 0);
}

static void slices_with_a_short_k(void **state) {
    check_families(state, "slices", "m=256 n=256 k=1", INT32_MAX);
    check_families(state, "slices", "m=256 n=256 k=40", INT32_MAX);
    check_families(state, "slices", "m=2048 n=2048 k=96", INT32_MAX);
}

static void slices_with_an_ordinary_k(void **state) {
    check_families(state, "slices", "m=4096 n=4096 k=512", INT32_MAX);
}

static void slices_with_a_long_k(void **state) {
    check_families(state, "slices", "m=1024 n=1024 k=4096", INT32_MAX);
}

/* Where the doubt of a line is bounded by the other line's magnitudes, and the parts of a tile vouch for it. */
static void slices_with_a_vocabulary_for_k(void **state) {
    check_families(state, "slices", "m=130 n=128 k=50257", INT32_MAX);
}

static void slices_with_a_huge_k(void **state) {
    check_families(state, "slices", "m=16 n=16 k=1048576", 4);
}

static void skinny_products(void **state) {
    check_families(state, "fragments", "m=16 n=512 k=2048", INT32_MAX);
}

SUITE(accuracy, ON_GPU, cmocka_unit_test(slices_with_a_short_k), cmocka_unit_test(slices_with_an_ordinary_k),
      cmocka_unit_test(slices_with_a_long_k), cmocka_unit_test(slices_with_a_vocabulary_for_k),
      cmocka_unit_test(slices_with_a_huge_k), cmocka_unit_test(skinny_products));
