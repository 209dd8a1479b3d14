/* Plain loops for the triangular steps that a vendor's kernels get wrong:
   - its trmm multiplies by the other triangle's zeros, so an Inf in b spreads over its column;
   - its solves multiply by the inverse of each diagonal element, which overflows for a subnormal one. */
#ifndef LG_OPS_SOLVE_PLAIN_TRIANGULAR_H
#define LG_OPS_SOLVE_PLAIN_TRIANGULAR_H

#include "half/convert.h"

#include "base/matrix.h"

#include <float.h>
#include <math.h>

/* A canonical trmm, trsm or getrs. */
typedef struct {
    lg_matrix a, b, out;
    linalg_dtype dtype;
    int64_t n, k, count;
    double alpha;
    linalg_triangle triangle;
    const int32_t *pivots; /* only for getrs */
    int64_t pivots_apart;
} lg_triangular_system;

LG_INLINE double lg_element_in(const lg_triangular_system *s, const lg_matrix *x, int64_t matrix, int64_t row,
                               int64_t column) {
    return lg_load(s->dtype, x->data, matrix * x->batch_strides[0] + lg_element_offset(x, row, column));
}

LG_INLINE void lg_set_output(const lg_triangular_system *s, int64_t matrix, int64_t row, int64_t column, double value) {
    lg_store(s->dtype, s->out.data, matrix * s->out.batch_strides[0] + lg_element_offset(&s->out, row, column), value);
}

/* One output of a trmm, from its own terms alone. */
LG_INLINE void lg_multiply_by_triangle(const lg_triangular_system *s, int64_t matrix, int64_t row, int64_t column) {
    double sum = 0;
    for (int64_t i = s->triangle.upper ? row : 0; i < (s->triangle.upper ? s->n : row + 1) && !isnan(sum); i++)
        sum += (i == row && s->triangle.unit_diagonal ? 1 : lg_element_in(s, &s->a, matrix, row, i)) *
               lg_element_in(s, &s->b, matrix, i, column);
    lg_set_output(s, matrix, row, column, s->alpha * sum);
}

LG_INLINE bool lg_is_subnormal_divisor(const lg_triangular_system *s, int64_t matrix, int64_t i) {
    const double size = s->triangle.unit_diagonal ? 1 : fabs(lg_element_in(s, &s->a, matrix, i, i));
    return size > 0 && size < (s->dtype == LINALG_F64 ? DBL_MIN : FLT_MIN);
}

LG_INLINE void lg_substitute_in_place(const lg_triangular_system *s, lg_matrix a, bool upper, bool unit_diagonal,
                                      int64_t matrix, int64_t column) {
    for (int64_t done = 0; done < s->n; done++) {
        const int64_t row = upper ? s->n - 1 - done : done;
        double rest = lg_element_in(s, &s->out, matrix, row, column);
        for (int64_t i = upper ? row + 1 : 0; i < (upper ? s->n : row); i++)
            rest -= lg_element_in(s, &a, matrix, row, i) * lg_element_in(s, &s->out, matrix, i, column);
        lg_set_output(s, matrix, row, column, unit_diagonal ? rest : rest / lg_element_in(s, &a, matrix, row, row));
    }
}

LG_INLINE void lg_swap_in_place(const lg_triangular_system *s, bool backwards, int64_t matrix, int64_t column) {
    for (int64_t done = 0; done < s->n; done++) {
        const int64_t row = backwards ? s->n - 1 - done : done;
        const int64_t other = s->pivots[matrix * s->pivots_apart + row] - 1;
        const double kept = lg_element_in(s, &s->out, matrix, row, column);
        lg_set_output(s, matrix, row, column, lg_element_in(s, &s->out, matrix, other, column));
        lg_set_output(s, matrix, other, column, kept);
    }
}

/* One column of a trsm or a getrs, by division. */
LG_INLINE void lg_substitute(const lg_triangular_system *s, int64_t matrix, int64_t column) {
    for (int64_t row = 0; row < s->n; row++)
        lg_set_output(s, matrix, row, column, s->alpha * lg_element_in(s, &s->b, matrix, row, column));
    if (!s->pivots) {
        lg_substitute_in_place(s, s->a, s->triangle.upper, s->triangle.unit_diagonal, matrix, column);
        return;
    }
    const bool turned = s->triangle.transpose;
    const lg_matrix a = turned ? lg_transposed(s->a) : s->a;
    if (!turned)
        lg_swap_in_place(s, false, matrix, column);
    lg_substitute_in_place(s, a, false, !turned, matrix, column);
    lg_substitute_in_place(s, a, true, turned, matrix, column);
    if (turned)
        lg_swap_in_place(s, true, matrix, column);
}

#endif
