/* What a solver reports about one matrix, and how it keeps scale out of the way. Every route shares these. */
#ifndef LG_OPS_SOLVE_OUTCOME_H
#define LG_OPS_SOLVE_OUTCOME_H

#include "half/convert.h"
#include "ops/solve/problem.h"

#include <float.h>
#include <math.h>

#define LG_TRIANGULAR (LG_OP(TRMM) | LG_OP(TRSM))
#define LG_FROM_CHOLESKY (LG_OP(POTRI) | LG_OP(POTRS))
#define LG_FROM_LU (LG_OP(GETRI) | LG_OP(GETRS))
#define LG_DETERMINANTS (LG_OP(DET) | LG_OP(SLOGDET))
#define LG_THROUGH_LU (LG_OP(INVERSE) | LG_OP(SOLVE) | LG_DETERMINANTS)
#define LG_FACTORIZATIONS (LG_OP(POTRF) | LG_OP(GETRF) | LG_THROUGH_LU)
#define LG_INVERSES (LG_OP(POTRI) | LG_OP(GETRI) | LG_OP(INVERSE))
#define LG_ELIMINATIONS (LG_TRIANGULAR | LG_OP(POTRF) | LG_FROM_CHOLESKY | LG_OP(GETRF) | LG_FROM_LU | LG_THROUGH_LU)
#define LG_FROM_QR (LG_OP(ORGQR) | LG_OP(ORMQR))
#define LG_THROUGH_QR (LG_OP(QR) | LG_OP(QR_COMPLETE) | LG_OP(GEQRF) | LG_OP(LSTSQ))
#define LG_REFLECTIONS (LG_FROM_QR | LG_THROUGH_QR)
#define LG_SPECTRAL (LG_OP(SYEVD) | LG_OP(GESVD))
#define LG_ORTHOGONAL (LG_OP(QR) | LG_SPECTRAL)

/* The columns that an elimination solves for. */
LG_INLINE int64_t lg_sides_of(const lg_solver *p) {
    return lg_has(p, LG_B) ? p->k : lg_is(p, LG_INVERSES) ? p->n : 0;
}

/* Of a canonical problem with one batch axis. */
LG_INLINE void lg_put(const lg_matrix *to, linalg_dtype dtype, int64_t matrix, int64_t row, double value) {
    lg_store(dtype, to->data, matrix * to->batch_strides[0] + row * to->row_stride, value);
}

LG_INLINE int32_t *lg_integer_at(const lg_matrix *integers, int64_t matrix, int64_t row) {
    return (int32_t *)integers->data + matrix * integers->batch_strides[0] + row * integers->row_stride;
}

/* Writes the matrix's info, and returns whether its results are to be NaN. `first_bad` counts from 1 to the first pivot
   that cannot be used, or is 0. A matrix is `unsound` if it has Inf or NaN, impossible pivots, or did not converge. */
LG_INLINE bool lg_report(const lg_solver *p, int64_t matrix, int first_bad, bool unsound) {
    const bool by_pivot = !unsound || (p->op == LINALG_POTRF && first_bad > 0);
    if (lg_has(p, LG_INFO))
        *lg_integer_at(&p->info, matrix, 0) = by_pivot ? first_bad : p->lapack_info ? 0 : (int32_t)lg_rank(p) + 1;
    return unsound || (first_bad > 0 && !lg_is(p, LG_OP(GETRF) | LG_DETERMINANTS));
}

/* Elimination moves a matrix away from the ends of the range by these powers of two, and otherwise leaves it alone. */
#define LG_SHRINK 0x1p-28
#define LG_GROW 0x1p60

LG_INLINE double lg_scale_for_elimination(double largest, bool in_double) {
    return largest > (in_double ? DBL_MAX : FLT_MAX) * LG_SHRINK ? LG_SHRINK
           : largest < (in_double ? DBL_MIN : FLT_MIN) * LG_GROW ? LG_GROW
                                                                 : 1;
}

/* mantissa * 2^exponent, which cannot overflow on the way. */
typedef struct {
    double mantissa;
    int64_t exponent;
} lg_determinant;

LG_INLINE void lg_multiply_determinant(lg_determinant *d, double term) {
    const double product = d->mantissa * term;
    int exponents[2] = {0, 0};
    d->mantissa = fabs(product) > 0x1p-500 && fabs(product) < 0x1p500
                      ? product
                      : frexp(d->mantissa, &exponents[0]) * frexp(term, &exponents[1]);
    d->exponent += exponents[0] + exponents[1];
}

/* `d` is the determinant of the matrix times `scale`. */
LG_INLINE void lg_put_determinant(const lg_solver *p, int64_t matrix, lg_determinant d, double scale, bool failed) {
    enum { BEYOND_ANY_RANGE = 5000 };
    const int64_t exponent = d.exponent - (scale != 1 ? p->n * ilogb(scale) : 0);
    const double mantissa = failed ? NAN : d.mantissa + 0.0; /* never -0 */
    if (p->op == LINALG_DET) {
        const int shift = (int)lg_max(lg_min(exponent, BEYOND_ANY_RANGE), -BEYOND_ANY_RANGE);
        lg_put(&p->d, p->input, matrix, 0, shift != 0 ? ldexp(mantissa, shift) : mantissa);
        return;
    }
    lg_put(&p->d, p->input, matrix, 0, mantissa > 0 ? 1 : mantissa < 0 ? -1 : mantissa);
    lg_put(&p->second, p->input, matrix, 0, log(fabs(mantissa)) + (double)exponent * M_LN2);
}

/* The elements that the vectors of team_spectra.h take. */
LG_INLINE int64_t lg_team_vectors(int64_t m, int64_t n) {
    return 6 * n + 1 + lg_max(m, n);
}

#endif
