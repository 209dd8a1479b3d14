#include "harness/chains.h"

#include "half/convert.h"

#include <math.h>
#include <stdlib.h>

factor transposed(factor x) {
    const factor given = x;
    x.form = x.form == LOWER ? UPPER : x.form == UPPER ? LOWER : x.form;
    x.form = x.form == SWAPS ? SWAPS_UNDONE : x.form == SWAPS_UNDONE ? SWAPS : x.form;
    x.form = x.form == REFLECTIONS ? REFLECTIONS_UNDONE : x.form == REFLECTIONS_UNDONE ? REFLECTIONS : x.form;
    x.matrix = x.form <= UPPER ? lg_transposed(x.matrix) : x.matrix;
    x.rows = given.columns;
    x.columns = given.rows;
    return x;
}

long double element_of(const factor *x, int64_t row, int64_t column) {
    if (row == column && (x->unit_diagonal || x->form == IDENTITY))
        return 1;
    if (x->form == LOWER ? column > row : x->form == UPPER ? column < row : x->form >= DIAGONAL && row != column)
        return 0;
    const bool mirrored = x->form == SYMMETRIC && column > row;
    return lg_load(x->dtype, x->matrix.data,
                   lg_element_offset(&x->matrix, mirrored ? column : row,
                                     x->form == DIAGONAL ? 0
                                     : mirrored          ? row
                                                         : column));
}

static void swap_all(const factor *f, long double *x) {
    for (int64_t done = 0; done < f->steps; done++) {
        const int64_t k = f->form == SWAPS ? done : f->steps - 1 - done;
        const int64_t other = (int64_t)lg_load(LINALG_I32, f->matrix.data, k * f->matrix.row_stride) - 1;
        const long double kept = x[k];
        x[k] = other >= 0 && other < f->rows ? x[other] : NAN;
        x[other >= 0 && other < f->rows ? other : k] = other >= 0 && other < f->rows ? kept : NAN;
    }
}

static void reflect_by_all(const factor *f, long double *x, long double *v) {
    for (int64_t done = 0; done < f->steps; done++) {
        const int64_t k = f->form == REFLECTIONS_UNDONE ? done : f->steps - 1 - done;
        long double along = 0;
        for (int64_t row = k; row < f->rows; row++) {
            v[row] = row == k ? 1 : lg_load(f->dtype, f->matrix.data, lg_element_offset(&f->matrix, row, k));
            along += v[row] * x[row];
        }
        along *= lg_load(f->dtype, f->tau.data, k * f->tau.row_stride);
        for (int64_t row = k; row < f->rows; row++)
            x[row] -= along * v[row];
    }
}

/* x = f * x, by way of y. The loops follow the memory, unless x is a column of the identity. */
static void multiply(const factor *f, long double *x, long double *y, bool sparse) {
    if (f->form >= SWAPS_UNDONE) {
        f->form >= REFLECTIONS ? reflect_by_all(f, x, y) : swap_all(f, x);
        return;
    }
    const bool by_rows = !sparse && lg_abs(f->matrix.column_stride) < lg_abs(f->matrix.row_stride);
    for (int64_t row = 0; row < f->rows; row++) {
        y[row] = 0;
        for (int64_t column = 0; by_rows && column < f->columns; column++)
            y[row] += element_of(f, row, column) * x[column];
    }
    for (int64_t column = 0; !by_rows && column < f->columns; column++)
        for (int64_t row = 0; x[column] != 0 && row < f->rows; row++)
            y[row] += element_of(f, row, column) * x[column];
    memcpy(x, y, (size_t)f->rows * sizeof *x);
}

static int length_of(const chain *term) {
    int length = 0;
    while (length < MOST_FACTORS && term->factors[length].form != NO_FACTOR)
        length++;
    return length;
}

long double norm_of_sum(const chain *terms, int64_t samples) {
    int64_t longest = 1;
    for (const chain *term = terms; term->weight != 0; term++)
        for (int i = 0; i < length_of(term); i++)
            longest = lg_max(longest, lg_max(term->factors[i].rows, term->factors[i].columns));
    const int64_t rows = terms->factors[0].rows;
    const int64_t columns = terms->factors[length_of(terms) - 1].columns;
    long double *sum = malloc(3 * (size_t)longest * sizeof *sum);
    if (!sum)
        return NAN;
    long double norm = 0;
    samples = lg_min(samples, columns);
    for (int64_t sample = 0; sample < samples && !isnan(norm); sample++) {
        long double *x = sum + longest;
        memset(sum, 0, (size_t)longest * sizeof *sum);
        for (const chain *term = terms; term->weight != 0; term++) {
            memset(x, 0, (size_t)longest * sizeof *x);
            x[sample * (columns - 1) / lg_max(samples - 1, 1)] = 1;
            for (int i = length_of(term) - 1; i >= 0; i--)
                multiply(&term->factors[i], x, x + longest, i == length_of(term) - 1);
            for (int64_t row = 0; row < rows; row++)
                sum[row] += term->weight * x[row];
        }
        long double total = 0;
        for (int64_t row = 0; row < rows; row++)
            total += fabsl(sum[row]);
        norm = total <= norm ? norm : total;
    }
    free(sum);
    return norm;
}
