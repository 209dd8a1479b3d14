/* Cholesky, LU and substitution on a vector of matrices. Sheets are row-major. */
#ifndef LG_VECTOR_LANES_ELIMINATION_H
#define LG_VECTOR_LANES_ELIMINATION_H

typedef struct {
    real *first;
    int rows, columns, pitch;
} sheet;

SPECIALIZED real *row_of(sheet x, int row) {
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
static void factor_cholesky(sheet a, findings *found) {
    for (int k = 0; k < a.rows; k++) {
        real *pivot_row = row_of(a, k);
        const real square = pivot_row[k] - dot(pivot_row, 1, pivot_row, 0, 1, k);
        note_bad_pivots(found, ~(square > splat(0)), k);
        found->unsound |= square == splat(INFINITY);
        pivot_row[k] = root(square);
        const real inverse = splat(1) / pivot_row[k];
        for (int i = k + 1; i < a.rows; i++) {
            row_of(a, i)[k] = (row_of(a, i)[k] - dot(row_of(a, i), 1, pivot_row, 0, 1, k)) * inverse;
            pivot_row[i] = splat(0);
        }
    }
}

/* In each lane, row k changes places with that lane's `other`, which is not before row `first`. */
static void swap_rows(sheet x, int k, real other, int first) {
    real *mine = row_of(x, k);
    for (int i = first; i < x.rows; i++) {
        const mask chosen = other == splat(i);
        if (i == k || !any_lane(chosen))
            continue;
        real *theirs = row_of(x, i);
        for (int j = 0; j < x.columns; j++) {
            const real kept = mine[j];
            mine[j] = pick(chosen, theirs[j], kept);
            theirs[j] = pick(chosen, kept, theirs[j]);
        }
    }
}

/* Pivots count from 0. */
static void factor_lu(sheet a, real *pivots) {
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
            const real multiplier = row[k] /= pivot;
            for (int j = k + 1; j < a.columns; j++)
                row[j] -= multiplier * pivot_row[j];
        }
    }
}

typedef struct {
    bool upper, transposed, unit_diagonal, multiply;
} sweep;

/* x = a^-1 * x, or a * x. The columns of x are padded to AT_ONCE. */
static void substitute(sheet a, sheet x, sweep how) {
    const int down = how.transposed ? 1 : a.pitch;
    const int across = how.transposed ? a.pitch : 1;
    for (int done = 0; done < a.rows; done++) {
        const int i = how.upper != how.multiply ? a.rows - 1 - done : done;
        const real *row = a.first + (int64_t)i * down;
        const real diagonal = how.unit_diagonal ? splat(1) : row[(int64_t)i * across];
        for (int first = 0; first < x.columns; first += AT_ONCE) {
            real *result = row_of(x, i) + first;
            real sums[AT_ONCE];
            UNROLLED
            for (int c = 0; c < AT_ONCE; c++)
                sums[c] = how.multiply ? -diagonal * result[c] : result[c];
            for (int j = how.upper ? i + 1 : 0; j < (how.upper ? a.rows : i); j++) {
                UNROLLED
                for (int c = 0; c < AT_ONCE; c++)
                    sums[c] -= row[(int64_t)j * across] * row_of(x, j)[first + c];
            }
            UNROLLED
            for (int c = 0; c < AT_ONCE; c++)
                result[c] = how.multiply ? -sums[c] : how.unit_diagonal ? sums[c] : sums[c] / diagonal;
        }
    }
}

static void multiply_sheet(sheet x, real factor) {
    if (!any_lane(factor != splat(1)))
        return;
    for (int i = 0; i < x.rows; i++)
        for (int j = 0; j < x.columns; j++)
            row_of(x, i)[j] *= factor;
}

/* Notes Inf and NaN, and returns the largest magnitude. */
static real inspect(sheet a, bool lower, findings *found) {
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

static void mirror(sheet x) {
    for (int i = 0; i < x.rows; i++)
        for (int j = 0; j < i; j++)
            row_of(x, j)[i] = row_of(x, i)[j];
}

#endif
