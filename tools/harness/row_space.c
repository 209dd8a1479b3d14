#include "harness/row_space.h"

#include <math.h>
#include <stdlib.h>

static long double dot(const long double *x, const long double *y, int64_t length) {
    long double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += x[i] * y[i];
    return sum;
}

static void remove_direction(long double *rows, int64_t count, const long double *unit, int64_t length) {
    for (long double *row = rows; row < rows + count * length; row += length) {
        const long double along = dot(row, unit, length);
        for (int64_t i = 0; i < length; i++)
            row[i] -= along * unit[i];
    }
}

/* Returns its length, and leaves its direction in `unit`. */
static long double longest_row(const long double *rows, int64_t count, int64_t length, long double *unit) {
    long double longest = 0;
    const long double *best = rows;
    for (const long double *row = rows; row < rows + count * length; row += length) {
        const long double size = sqrtl(dot(row, row, length));
        best = size > longest ? row : best;
        longest = fmaxl(longest, size);
    }
    for (int64_t i = 0; longest > 0 && i < length; i++)
        unit[i] = best[i] / longest;
    return longest;
}

bool find_row_space(const factor *a, const factor *x, double rcond, double slack, row_space *found) {
    const int64_t n = a->columns;
    long double *rows = calloc((size_t)((a->rows + x->columns + 1) * n + 1), sizeof *rows);
    if (!rows)
        return false;
    long double *solutions = rows + a->rows * n;
    long double *unit = solutions + x->columns * n;
    for (int64_t i = 0; i < (a->rows + x->columns) * n; i++)
        rows[i] = i / n < a->rows ? element_of(a, i / n, i % n) : element_of(x, i % n, i / n - a->rows);
    for (long double *row = solutions; row < unit; row += n)
        longest_row(row, 1, n, row);
    *found = (row_space){.condition = 1};
    const long double first = longest_row(rows, a->rows, n, unit);
    for (long double size = first; size > first * rcond / slack && found->most_rank < lg_min(a->rows, n);
         size = longest_row(rows, a->rows, n, unit)) {
        const bool is_certain = size > first * rcond * slack;
        found->most_rank++;
        found->least_rank += is_certain;
        found->condition = is_certain ? first / size : found->condition;
        for (int pass = 0; pass < 2; pass++)
            remove_direction(rows, a->rows + (is_certain ? x->columns : 0), unit, n);
    }
    found->outside = longest_row(solutions, x->columns, n, unit);
    free(rows);
    return true;
}
