/* The plain passes over memory that surround a large factorization. Each device runs them its own way. */
#ifndef LG_PASSES_H
#define LG_PASSES_H

#include "solvers/outcome.h"

/* The elements whose column less their row is within these bounds. */
typedef struct {
    int32_t lowest, highest;
} lg_band;

#define LG_WHOLE ((lg_band){-INT32_MAX, INT32_MAX})
#define LG_LOWER ((lg_band){-INT32_MAX, 0})
#define LG_UPPER ((lg_band){0, INT32_MAX})
#define LG_ABOVE ((lg_band){1, INT32_MAX})
#define LG_NOTHING ((lg_band){1, 0})

LG_INLINE bool lg_in_band(lg_band band, int64_t row, int64_t column) {
    return column - row >= band.lowest && column - row <= band.highest;
}

/* The part of A that a canonical problem reads. */
LG_INLINE lg_band lg_band_read(const lg_problem *p) {
    const bool triangle = lg_is(p, LG_TRIANGULAR | LG_OP(POTRF) | LG_FROM_CHOLESKY | LG_OP(SYEVD));
    const lg_band band = {triangle && p->triangle.upper ? 0 : -INT32_MAX,
                          triangle && !p->triangle.upper ? 0 : INT32_MAX};
    return band;
}

typedef enum { LG_LEAVE, LG_ZEROS, LG_IDENTITY } lg_rest;

/* An entry for each matrix. Any of them may be NULL. */
typedef struct {
    double *largest; /* magnitude, or NaN */
    int32_t *failed;
    int step; /* 0 if the batch shares one entry */
} lg_health;

typedef struct {
    lg_matrix to, from;
    linalg_dtype to_dtype, from_dtype;
    int64_t rows, columns, count;
    lg_band band;
    lg_rest rest;
    lg_health health; /* a failed matrix becomes NaN; before that is known, one with Inf or NaN becomes the identity */
    int power;        /* of the matrix's scale, by which the band is multiplied: -1, 0 or 1 */
    bool to_unit;     /* the scale takes the largest element near 1, and not only away from the ends of the range */
    bool dithers;     /* by lg_dither(); only on a GPU */
    bool roots;       /* x becomes the root of -x, or else zero; only on a GPU */
} lg_transfer;

LG_INLINE double lg_scale_of(double largest, bool to_unit, bool in_double) {
    if (!to_unit)
        return lg_scale_for_elimination(largest, in_double);
    const int most = in_double ? DBL_MAX_EXP - 2 : FLT_MAX_EXP - 2;
    return largest > 0 && largest <= DBL_MAX ? ldexp(1.0, (int)lg_max(lg_min(-ilogb(largest), most), -most)) : 1;
}

/* One matrix's part of a transfer. */
typedef struct {
    lg_band band;
    lg_rest rest;
    double factor, zero;
    bool dithers;
} lg_treatment;

LG_INLINE lg_treatment lg_treatment_of(const lg_transfer *t, int64_t matrix) {
    const int64_t entry = matrix * t->health.step;
    const double largest = t->health.largest ? t->health.largest[entry] : 1;
    const bool failed = t->health.failed && t->health.failed[entry];
    const double scale = t->power != 0 ? lg_scale_of(largest, t->to_unit, t->to_dtype == LINALG_F64) : 1;
    lg_treatment found = {t->band, t->rest, t->power < 0 ? 1 / scale : scale, 0, t->dithers && largest > 0};
    if (failed || !(largest <= DBL_MAX)) {
        found.band.lowest = 1;
        found.band.highest = 0;
        found.rest = failed ? LG_ZEROS : LG_IDENTITY;
        found.zero = failed ? NAN : 0;
    }
    return found;
}

/* cuSOLVER's eigenvectors lose their orthogonality if a column's squares underflow on the way to tridiagonal form, as
   they do for graded matrices and for those of low rank. Noise in the last bit rules that out. It depends only on the
   element's place. The matrix's largest element is near 1. */
LG_INLINE double lg_dither(double value, int64_t row, int64_t column, bool in_double) {
    uint32_t bits = ((uint32_t)row * 0x9e3779b1U ^ (uint32_t)column) * 0x85ebca6bU;
    bits = (bits ^ bits >> 15) * 0xc2b2ae35U;
    return value + (fabs(value) + 0x1p-10) * (int32_t)(bits ^ bits >> 13) * (in_double ? 0x1p-83 : 0x1p-54);
}

/* Whether the band is in its place already. */
LG_INLINE bool lg_stays(const lg_transfer *t, double factor) {
    return factor == 1 && !t->dithers && t->to.data == t->from.data && t->to.row_stride == t->from.row_stride &&
           t->to.column_stride == t->from.column_stride;
}

/* Reads the factors' diagonals, moves the pivots between the caller's tensor and a dense array, and writes info, the
   determinants and `health.failed`. */
typedef struct {
    lg_problem problem;
    lg_matrix factor; /* NULL data for the orthogonal operators */
    int32_t *pivots;
    const int32_t *reported; /* a vendor's info, or NULL */
    lg_health health;
} lg_judgement;

typedef struct {
    int first_bad; /* INT32_MAX while there is none */
    bool unsound;
    lg_determinant determinant;
} lg_findings;

LG_INLINE lg_findings lg_no_findings(void) {
    const lg_findings none = {INT32_MAX, false, {1, 0}};
    return none;
}

LG_INLINE void lg_examine(const lg_judgement *j, int64_t matrix, int i, lg_findings *found) {
    const lg_problem *p = &j->problem;
    const double diagonal = lg_load(p->input == LINALG_F64 ? LINALG_F64 : LINALG_F32, j->factor.data,
                                    matrix * j->factor.batch_strides[0] + lg_element_offset(&j->factor, i, i));
    if (p->op == LINALG_POTRF ? !(diagonal > 0) : diagonal == 0)
        found->first_bad = (int)lg_min(found->first_bad, i + 1);
    found->unsound |= p->op == LINALG_POTRF && diagonal > DBL_MAX;
    if (!j->pivots)
        return;
    int32_t *pivot = j->pivots + matrix * j->health.step * lg_rank(p) + i;
    if (lg_is(p, LG_FROM_LU)) {
        const int32_t given = *lg_integer_at(p, LG_PIVOTS, matrix, i);
        found->unsound |= given < 1 || given > p->n;
        if (j->health.step > 0 || matrix == 0)
            *pivot = given < 1 || given > p->n ? i + 1 : given;
    } else if (p->op == LINALG_GETRF) {
        *lg_integer_at(p, LG_PIVOTS, matrix, i) = *pivot;
    } else if (lg_is(p, LG_DETERMINANTS)) {
        lg_multiply_determinant(&found->determinant, *pivot == i + 1 ? diagonal : -diagonal);
    }
}

LG_INLINE void lg_merge_findings(lg_findings *found, const lg_findings *more) {
    found->first_bad = (int)lg_min(found->first_bad, more->first_bad);
    found->unsound |= more->unsound;
    found->determinant.exponent += more->determinant.exponent;
    lg_multiply_determinant(&found->determinant, more->determinant.mantissa);
}

LG_INLINE void lg_conclude(const lg_judgement *j, int64_t matrix, lg_findings found) {
    const lg_problem *p = &j->problem;
    const int64_t entry = matrix * j->health.step;
    const double largest = j->health.largest ? j->health.largest[entry] : 1;
    const int32_t reported = j->reported ? j->reported[entry] : 0;
    if (p->op == LINALG_POTRF && reported > 0)
        found.first_bad = (int)lg_min(found.first_bad, reported);
    const bool unsound = found.unsound || !(largest <= DBL_MAX) || (lg_is(p, LG_ORTHOGONAL) && reported != 0);
    const bool failed = lg_report(p, matrix, found.first_bad < INT32_MAX ? found.first_bad : 0, unsound);
    if (j->health.step > 0 || matrix == 0)
        j->health.failed[entry] = failed;
    if (lg_is(p, LG_DETERMINANTS))
        lg_put_determinant(p, matrix, found.determinant, lg_scale_of(largest, false, p->input == LINALG_F64), failed);
}

/* Makes the first element of the greatest magnitude positive in each column of `leader`. The same column of `follower`,
   which may have no rows, changes sign with it. */
typedef struct {
    lg_matrix leader, follower;
    linalg_dtype dtype;
    int64_t leader_rows, follower_rows, columns, count;
} lg_signing;

#endif
