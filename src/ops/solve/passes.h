/* The plain passes over memory that surround a large factorization. Each device runs them its own way. */
#ifndef LG_OPS_SOLVE_PASSES_H
#define LG_OPS_SOLVE_PASSES_H

#include "ops/solve/outcome.h"

/* The elements whose column less their row is within these bounds. */
typedef struct {
    int32_t lowest, highest;
} lg_band;

#define LG_WHOLE ((lg_band){-INT32_MAX, INT32_MAX})
#define LG_LOWER ((lg_band){-INT32_MAX, 0})
#define LG_UPPER ((lg_band){0, INT32_MAX})
#define LG_ABOVE ((lg_band){1, INT32_MAX})
#define LG_BELOW ((lg_band){-INT32_MAX, -1})
#define LG_NOTHING ((lg_band){1, 0})

LG_INLINE bool lg_in_band(lg_band band, int64_t row, int64_t column) {
    return column - row >= band.lowest && column - row <= band.highest;
}

/* The part of A that a canonical problem reads. */
LG_INLINE lg_band lg_band_read(const lg_solver *p) {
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
    bool to_middle;   /* as lg_scale_of() takes them */
    bool of_doubles;
    bool for_elimination; /* it is also multiplied by the scale that an elimination would give it */
    bool roots;           /* x becomes the root of -x; only on a GPU */
} lg_transfer;

/* An orthogonal reduction wants the largest element well above 1, where its squares are still safe and those of small
   elements do not underflow. Elimination only keeps away from the ends of the range. */
LG_INLINE double lg_scale_of(double largest, bool to_middle, bool in_double) {
    if (!to_middle)
        return lg_scale_for_elimination(largest, in_double);
    const int most = in_double ? DBL_MAX_EXP - 2 : FLT_MAX_EXP - 2;
    return largest > 0 && largest <= DBL_MAX ? ldexp(1.0, (int)lg_min((in_double ? 200 : 32) - ilogb(largest), most))
                                             : 1;
}

/* One matrix's part of a transfer. */
typedef struct {
    lg_band band;
    lg_rest rest;
    double factor, zero;
} lg_treatment;

LG_INLINE lg_treatment lg_treatment_of(const lg_transfer *t, int64_t matrix) {
    const int64_t entry = matrix * t->health.step;
    const double largest = t->health.largest ? t->health.largest[entry] : 1;
    const bool failed = t->health.failed && t->health.failed[entry];
    const double scale = t->power != 0 ? lg_scale_of(largest, t->to_middle, t->of_doubles) : 1;
    lg_treatment found = {t->band, t->rest, t->power < 0 ? 1 / scale : scale, 0};
    if (t->for_elimination)
        found.factor *= lg_scale_for_elimination(largest, t->of_doubles);
    if (failed || !(largest <= DBL_MAX)) {
        found.band.lowest = 1;
        found.band.highest = 0;
        found.rest = failed ? LG_ZEROS : LG_IDENTITY;
        found.zero = failed ? NAN : 0;
    }
    return found;
}

/* Whether the band is in its place already. */
LG_INLINE bool lg_stays(const lg_transfer *t, double factor) {
    return factor == 1 && t->to.data == t->from.data && t->to.row_stride == t->from.row_stride &&
           t->to.column_stride == t->from.column_stride;
}

/* Reads the factors' diagonals, moves the pivots between the caller's tensor and a dense array, and writes info, the
   rank, the determinants and `health.failed`. */
typedef struct {
    lg_solver problem;
    lg_matrix factor; /* NULL data for the orthogonal operators */
    int32_t *pivots;
    const int32_t *reported; /* a vendor's info, or NULL */
    lg_health health;
    const int32_t *ranks; /* of least squares, or NULL if they are zero */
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
    const lg_solver *p = &j->problem;
    const double diagonal = lg_load(p->input == LINALG_F64 ? LINALG_F64 : LINALG_F32, j->factor.data,
                                    matrix * j->factor.batch_strides[0] + lg_element_offset(&j->factor, i, i));
    if (p->op == LINALG_POTRF ? !(diagonal > 0) : diagonal == 0)
        found->first_bad = (int)lg_min(found->first_bad, i + 1);
    found->unsound |= p->op == LINALG_POTRF && diagonal > DBL_MAX;
    if (!j->pivots)
        return;
    int32_t *pivot = j->pivots + matrix * j->health.step * lg_rank(p) + i;
    if (lg_is(p, LG_FROM_LU)) {
        const int32_t given = *lg_integer_at(&p->pivots, matrix, i);
        found->unsound |= given < 1 || given > p->n;
        if (j->health.step > 0 || matrix == 0)
            *pivot = given < 1 || given > p->n ? i + 1 : given;
    } else if (p->op == LINALG_GETRF) {
        *lg_integer_at(&p->pivots, matrix, i) = *pivot;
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
    const lg_solver *p = &j->problem;
    const int64_t entry = matrix * j->health.step;
    const double largest = j->health.largest ? j->health.largest[entry] : 1;
    const int32_t reported = j->reported ? j->reported[entry] : 0;
    if (p->op == LINALG_POTRF && reported > 0)
        found.first_bad = (int)lg_min(found.first_bad, reported);
    const bool unsound = found.unsound || !(largest <= DBL_MAX) || (lg_is(p, LG_ORTHOGONAL) && reported != 0);
    const bool failed = lg_report(p, matrix, found.first_bad < INT32_MAX ? found.first_bad : 0, unsound);
    if (j->health.step > 0 || matrix == 0)
        j->health.failed[entry] = failed;
    if (lg_has(p, LG_FOUND_RANK))
        *lg_integer_at(&p->rank, matrix, 0) = j->ranks && !failed ? j->ranks[matrix] : 0;
    if (lg_is(p, LG_DETERMINANTS))
        lg_put_determinant(p, matrix, found.determinant, lg_scale_of(largest, false, p->input == LINALG_F64), failed);
}

/* A vendor's LU multiplies by the inverse of each pivot, and cuSOLVER's may never end once that has overflowed. Partial
   pivoting is blind to a column's scale, so the columns are moved away from the ends of the range, and U is moved back.
 */
typedef struct {
    lg_matrix x; /* column-major */
    linalg_dtype dtype;
    int64_t rows, columns, count;
    double *scales; /* of each column */
    bool undoes;
} lg_column_scaling;

/* From a column's largest magnitude, and its least other than zero. */
LG_INLINE double lg_scale_of_column(double largest, double least, bool in_double) {
    const double highest = (in_double ? DBL_MAX : FLT_MAX) * LG_SHRINK;
    if (largest > highest)
        return LG_SHRINK;
    const bool nears_underflow = largest > 0 && least < (in_double ? DBL_MIN : FLT_MIN) * LG_GROW;
    if (!nears_underflow)
        return 1;
    return fmin(LG_GROW, ldexp(1.0, (int)lg_min(ilogb(highest) - ilogb(largest), FLT_MAX_EXP)));
}

/* Makes the first element of the greatest magnitude positive in each column of `leader`. The same column of `follower`,
   which may have no rows, changes sign with it. */
typedef struct {
    lg_matrix leader, follower;
    linalg_dtype dtype;
    int64_t leader_rows, follower_rows, columns, count;
    bool as_floats; /* the magnitudes are compared as they will be once rounded */
} lg_signing;

#endif
