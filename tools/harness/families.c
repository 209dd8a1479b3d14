#include "harness/families.h"

#include <float.h>
#include <string.h>

/* The same number whenever it is asked for. */
static int64_t fixed_between(int64_t key, int64_t low, int64_t high) {
    return random_between(&(generator){(uint64_t)key * 0x632be59bd9b4e019U}, low, high);
}

static int64_t line_key(element at) {
    return 2 * at.line + at.in_a;
}

static double normal(element at) {
    return random_normal(at.random);
}

static double positive(element at) {
    return random_fraction(at.random);
}

/* Every rounding error leans the same way. */
static double constant_lines(element at) {
    return 1 + (double)fixed_between(line_key(at), 0, 1 << 23) * 0x1p-23;
}

static double log_normal_4(element at) {
    return exp(4 * normal(at));
}

static double log_normal_8(element at) {
    return exp(8 * normal(at));
}

static double signed_log_normal_8(element at) {
    return one_in(at.random, 2) ? log_normal_8(at) : -log_normal_8(at);
}

static double scaled_lines(element at) {
    return ldexp(normal(at), (int)fixed_between(line_key(at), -40, 40));
}

static double opposed_scales(element at) {
    return ldexp(normal(at), (int)fixed_between(at.depth, -20, 20) * (at.in_a ? 1 : -1));
}

static double softmax_rows(element at) {
    return at.in_a ? exp(3 * normal(at) - 4.5) / (double)at.k : normal(at);
}

static double sliding_softmax(element at, int window) {
    const int64_t behind = (at.line + at.k - at.depth) % at.k;
    return !at.in_a ? positive(at) : behind < window ? exp(3 * normal(at)) : 0;
}

static double window_of_16(element at) {
    return sliding_softmax(at, 16);
}

static double window_of_44(element at) {
    return sliding_softmax(at, 44);
}

static double window_of_64(element at) {
    return sliding_softmax(at, 64);
}

/* Probabilities less a one-hot label, against activations of which some are dead. */
static double gradients(element at) {
    if (!at.in_a)
        return at.line % 50 == 0 ? 0 : fmax(normal(at), 0);
    return 1e-4 * (fmin(exp(4 * normal(at) - 16), 1) - (at.depth == fixed_between(at.line, 0, at.k - 1)));
}

static double triangular(element at) {
    return (at.in_a ? at.depth <= at.line : at.depth >= at.line % at.k) ? normal(at) : 0;
}

static double diagonal(element at) {
    return !at.in_a || at.depth == at.line % at.k ? normal(at) : 0;
}

static double tridiagonal(element at) {
    return !at.in_a || lg_abs(at.depth - at.line % at.k) <= 1 ? 1 + positive(at) : 0;
}

static double sparse(element at) {
    return one_in(at.random, 30) ? normal(at) : 0;
}

/* Neighbouring terms nearly cancel. */
static double cancelling(element at) {
    const double shared = (double)fixed_between(line_key(at) * at.k + at.depth / 2, 1, 1 << 24) * 0x1p-24;
    return shared * (1 + 1e-4 * normal(at)) * (at.in_a && at.depth % 2 ? -1 : 1);
}

static double subnormal_inputs(element at) {
    return ldexp(normal(at), at.in_a ? -135 : 100);
}

static double subnormal_outputs(element at) {
    return ldexp(normal(at), -70);
}

static double near_overflow(element at) {
    return at.in_a ? FLT_MAX * random_signed(at.random) : random_signed(at.random) / (double)at.k;
}

static double one_outlier(element at) {
    return normal(at) * (at.line == 3 && at.depth == (at.in_a ? 5 : 7) % at.k ? 0x1p60 : 1);
}

/* Each outlier meets a zero, so that only the terms that it overshadows count: the worst case for slices. */
static double hidden_outliers(element at) {
    return at.depth == at.in_a ? 0x1p50 : at.depth == !at.in_a ? 0 : normal(at);
}

static double identity(element at) {
    return at.in_a ? signed_log_normal_8(at) : at.depth == at.line % at.k;
}

static double one_hot(element at) {
    return at.in_a ? at.depth == fixed_between(at.line, 0, at.k - 1) : FLT_MAX * random_signed(at.random);
}

static double integers(element at) {
    const int64_t most = at.in_a ? 2048 : lg_max(lg_min(8191 / at.k, 2048), 1);
    return at.depth < 8191 ? (double)random_between(at.random, at.line % 2 ? -most : 0, most) : 0;
}

static const family families[] = {
    {"normal", DENSE, normal},
    {"positive", DENSE, positive},
    {"constant-lines", DENSE, constant_lines},
    {"log-normal-4", DENSE, log_normal_4},
    {"log-normal-8", DENSE, log_normal_8},
    {"signed-log-normal-8", DENSE, signed_log_normal_8},
    {"scaled-lines", DENSE, scaled_lines},
    {"opposed-scales", DENSE, opposed_scales},
    {"softmax-rows", DENSE, softmax_rows},
    {"gradients", UNEVEN, gradients},
    {"cancelling", DENSE, cancelling},
    {"subnormal-inputs", DENSE, subnormal_inputs},
    {"subnormal-outputs", DENSE, subnormal_outputs},
    {"near-overflow", DENSE, near_overflow},
    {"one-outlier", DENSE, one_outlier},
    {"hidden-outliers", DENSE, hidden_outliers},
    {"softmax-window-16", UNEVEN, window_of_16},
    {"softmax-window-44", UNEVEN, window_of_44},
    {"softmax-window-64", UNEVEN, window_of_64},
    {"triangular", UNEVEN, triangular},
    {"diagonal", UNEVEN, diagonal},
    {"tridiagonal", UNEVEN, tridiagonal},
    {"sparse", UNEVEN, sparse},
    {"identity", LOSSLESS, identity},
    {"one-hot", LOSSLESS, one_hot},
    {"integers", LOSSLESS, integers},
};

const family *family_at(int index) {
    return index < LG_COUNT(families) ? &families[index] : NULL;
}

linalg_status find_family(const char *name, const family **found) {
    lg_text names = {0};
    for (*found = families; *found < families + LG_COUNT(families); ++*found) {
        if (strcmp((*found)->name, name) == 0)
            return LINALG_OK;
        lg_text_add(&names, "%s%s", names.length ? ", " : "", (*found)->name);
    }
    return LG_FAIL(LINALG_INVALID_ARGUMENT, "the data is \"%s\"; expected one of %s", name, names.chars);
}

linalg_status trial_fill(trial *t, const family *from) {
    const lg_description *p = &t->line.problem;
    for (int64_t matrix = 0; matrix < lg_batch_count(&p->batch); matrix++) {
        for (int64_t row = 0; row < p->m; row++)
            for (int64_t depth = 0; depth < p->k; depth++)
                trial_set(t, LG_A, matrix, row, depth, from->value((element){true, row, depth, p->k, &t->random}));
        for (int64_t column = 0; column < p->n; column++)
            for (int64_t depth = 0; depth < p->k; depth++)
                trial_set(t, LG_B, matrix, depth, column,
                          from->value((element){false, column, depth, p->k, &t->random}));
    }
    return trial_upload(t);
}
