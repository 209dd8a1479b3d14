/* Cholesky, LU and substitution on interleaved, row-major matrices: one in each lane of a vector. */
#ifndef LG_CPU_SIMD_KERNELS_LANES_ELIMINATION_H
#define LG_CPU_SIMD_KERNELS_LANES_ELIMINATION_H

#include "base/arithmetic.h"

typedef struct {
    real *first;
    int rows, columns, pitch;
} lane_matrix;

SPECIALIZED real *row_of(lane_matrix x, int row) {
    return x.first + (int64_t)row * x.pitch;
}

typedef struct {
    real first_bad; /* as lg_report() takes it */
    mask unsound;
} findings;

SPECIALIZED void note_bad_pivots(findings *found, mask bad, int index) {
    found->first_bad = pick(bad & (found->first_bad == splat(0)), splat(index + 1), found->first_bad);
}

/* Leaves zeros above the diagonal. */
static void factor_cholesky(lane_matrix a, findings *found, lookahead *ahead) {
    for (int k = 0; k < a.rows; k++) {
        real *pivot_row = row_of(a, k);
        const real square = pivot_row[k] - dot(pivot_row, 1, pivot_row, 0, 1, k);
        note_bad_pivots(found, ~(square > splat(0)), k);
        found->unsound |= square == splat(INFINITY);
        pivot_row[k] = root(square);
        const real inverse = splat(1) / pivot_row[k];
        for (int first = k + 1; first < a.rows; first += AT_ONCE) {
            real *rows[AT_ONCE]; /* past the end, the last again */
            real sums[AT_ONCE];
            UNROLLED
            for (int i = 0; i < AT_ONCE; i++) {
                rows[i] = row_of(a, (int)lg_min(first + i, a.rows - 1));
                sums[i] = rows[i][k];
            }
            for (int j = 0; j < k; j++) {
                UNROLLED
                for (int i = 0; i < AT_ONCE; i++)
                    sums[i] -= rows[i][j] * pivot_row[j];
            }
            UNROLLED
            for (int i = 0; i < AT_ONCE; i++) {
                rows[i][k] = sums[i] * inverse;
                pivot_row[lg_min(first + i, a.rows - 1)] = splat(0);
            }
            look_ahead(ahead, AT_ONCE);
        }
    }
}

/* A bit for each of 64 rows from `first` that some lane wants. Testing every row would often be mispredicted. */
SPECIALIZED uint64_t rows_wanted(real other, int first, int rows) {
    if (rows - first <= AT_ONCE)
        return (1U << (rows - first)) - 1;
    uint64_t wanted = 0;
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) {
        const unsigned bit = (unsigned)((int)other[lane] - first);
        wanted |= (uint64_t)(bit < 64) << bit % 64;
    }
    return wanted;
}

/* In each lane, row k changes places with that lane's `other`, which is k or not before row `first`. */
static void swap_rows(lane_matrix x, int k, real other, int first) {
    real *mine = row_of(x, k);
    for (; first < x.rows; first += 64) {
        for (uint64_t wanted = rows_wanted(other, first, x.rows); wanted != 0; wanted &= wanted - 1) {
            const int row = first + __builtin_ctzll(wanted);
            const mask chosen = other == splat(row);
            real *theirs = row_of(x, row);
            for (int j = 0; j < x.columns; j++) {
                const real kept[] = {mine[j], theirs[j]};
                mine[j] = pick(chosen, kept[1], kept[0]);
                theirs[j] = pick(chosen, kept[0], kept[1]);
            }
        }
    }
}

/* Pivots count from 0. As in MKL and OpenBLAS, a product is rounded before it is subtracted, so that a multiple of the
   pivot's row or column cancels to zero although the multiplier is inexact. */
static void factor_lu(lane_matrix a, real *pivots, lookahead *ahead) {
    for (int k = 0; k < a.rows && k < a.columns; k++) {
        real *pivot_row = row_of(a, k);
        real largest = magnitude(pivot_row[k]);
        real chosen = splat(k);
        for (int i = k + 1; i < a.rows; i++) {
            chosen = pick(magnitude(row_of(a, i)[k]) > largest, splat(i), chosen);
            largest = larger(largest, magnitude(row_of(a, i)[k]));
        }
        pivots[k] = chosen;
        swap_rows(a, k, chosen, k + 1);
        const real pivot = pick(largest == splat(0), splat(1), pivot_row[k]);
        for (int i = k + 1; i < a.rows; i++) {
            real *row = row_of(a, i);
            look_ahead(ahead, 1);
            const real multiplier = row[k] /= pivot;
            for (int j = k + 1; j < a.columns; j++)
                row[j] -= rounded(multiplier * pivot_row[j]);
        }
    }
}

typedef struct {
    bool upper, transposed, unit_diagonal, multiply;
} sweep;

/* Row i of substitute(), in `width` columns. */
SPECIALIZED void substitute_row(lane_matrix a, lane_matrix x, sweep how, int i, int first, int width) {
    const int across = how.transposed ? a.pitch : 1;
    const real *row = a.first + (int64_t)i * (how.transposed ? 1 : a.pitch);
    const real diagonal = how.unit_diagonal ? splat(1) : row[(int64_t)i * across];
    real *result = row_of(x, i) + first;
    real sums[2 * AT_ONCE];
    UNROLLED
    for (int c = 0; c < width; c++)
        sums[c] = how.multiply ? -diagonal * result[c] : result[c];
    for (int j = how.upper ? i + 1 : 0; j < (how.upper ? a.rows : i); j++) {
        UNROLLED
        for (int c = 0; c < width; c++)
            sums[c] -= row[(int64_t)j * across] * row_of(x, j)[first + c];
    }
    UNROLLED
    for (int c = 0; c < width; c++)
        result[c] = how.multiply ? -sums[c] : how.unit_diagonal ? sums[c] : sums[c] / diagonal;
}

/* x = a^-1 * x, or a * x. The columns of x are padded to AT_ONCE. */
static void substitute(lane_matrix a, lane_matrix x, sweep how) {
    for (int done = 0; done < a.rows; done++) {
        const int i = how.upper != how.multiply ? a.rows - 1 - done : done;
        int first = 0;
        for (; first + AT_ONCE < x.columns; first += 2 * AT_ONCE)
            substitute_row(a, x, how, i, first, 2 * AT_ONCE);
        if (first < x.columns)
            substitute_row(a, x, how, i, first, AT_ONCE);
    }
}

static void scale_matrix(lane_matrix x, real factor) {
    if (!any_lane(factor != splat(1)))
        return;
    for (int i = 0; i < x.rows; i++)
        for (int j = 0; j < x.columns; j++)
            row_of(x, i)[j] *= factor;
}

/* Notes Inf and NaN, and returns the largest magnitude. */
static real inspect(lane_matrix a, bool lower, findings *found) {
    real largest = splat(0);
    real zero = splat(0);
    for (int i = 0; i < a.rows; i++) {
        real in_row[2] = {splat(0), splat(0)}; /* apart, so that the rows overlap in time */
        for (int j = 0; j < (lower ? i + 1 : a.columns); j++) {
            in_row[0] = larger(in_row[0], magnitude(row_of(a, i)[j]));
            in_row[1] += row_of(a, i)[j] * splat(0);
        }
        largest = larger(largest, in_row[0]);
        zero += in_row[1];
    }
    found->unsound |= zero != splat(0);
    return largest;
}

static void mirror(lane_matrix x) {
    for (int i = 0; i < x.rows; i++)
        for (int j = 0; j < i; j++)
            row_of(x, j)[i] = row_of(x, i)[j];
}

#endif
