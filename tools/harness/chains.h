/* Norms of sums of products of matrices, a column at a time in extended precision, without forming the products. */
#ifndef HARNESS_CHAINS_H
#define HARNESS_CHAINS_H

#include "base/matrix.h"

typedef enum {
    NO_FACTOR,
    FULL,
    LOWER,
    UPPER,
    SYMMETRIC, /* from its lower triangle */
    DIAGONAL,  /* from its first column */
    IDENTITY,
    SWAPS_UNDONE, /* from LAPACK's pivots */
    SWAPS,
    REFLECTIONS, /* the square Q of LAPACK's reflectors */
    REFLECTIONS_UNDONE
} factor_form;

typedef struct {
    factor_form form;
    lg_matrix matrix;
    linalg_dtype dtype;
    int64_t rows, columns;
    bool unit_diagonal;
    int64_t steps; /* swaps or reflectors */
    lg_matrix tau;
} factor;

enum { MOST_FACTORS = 4 };

typedef struct {
    long double weight;
    factor factors[MOST_FACTORS];
} chain;

static inline factor in_form(factor x, factor_form form) {
    x.form = form;
    return x;
}

factor transposed(factor x);
long double element_of(const factor *x, int64_t row, int64_t column);

/* The 1-norm of the sum, over `samples` of its columns, or NaN. The list ends with a weight of 0. */
long double norm_of_sum(const chain *terms, int64_t samples);

#endif
