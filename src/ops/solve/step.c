/* A step as the vendors' libraries take it. */
#include "ops/solve/driver.h"

static lg_matrix matrix_at(lg_matrix matrix, linalg_dtype dtype, int64_t index) {
    if (matrix.data)
        matrix.data += index * matrix.batch_strides[0] * lg_size_of(dtype);
    return matrix;
}

lg_step lg_step_at(const lg_step *step, int64_t index) {
    lg_step one = *step;
    one.count = 1;
    one.a = matrix_at(step->a, step->dtype, index);
    one.x = matrix_at(step->x, step->dtype, index);
    one.u = matrix_at(step->u, step->dtype, index);
    one.v = matrix_at(step->v, step->dtype, index);
    one.values = step->values ? step->values + index * step->values_apart * lg_size_of(step->dtype) : NULL;
    one.pivots = step->pivots ? step->pivots + index * step->pivots_apart : NULL;
    one.ranks = step->ranks ? step->ranks + index : NULL;
    one.reported = step->reported ? step->reported + index : NULL;
    return one;
}

lg_triangular_system lg_system_of(const lg_step *step, lg_matrix source) {
    const lg_step *s = step;
    return (lg_triangular_system){
        s->a,           source,   s->x,     s->dtype,    s->n,
        s->k,           s->count, s->alpha, s->triangle, s->kind == LG_GETRS ? s->pivots : NULL,
        s->pivots_apart};
}

lg_blas_operand lg_blas_operand_of(const lg_matrix *matrix, int64_t rows, int64_t columns) {
    const lg_blas_matrix form = lg_as_blas_matrix(matrix, rows, columns);
    return (lg_blas_operand){form.transposed, (int)lg_max(form.leading, 1)};
}

lg_blas_triangular lg_blas_triangular_of(const lg_step *step) {
    const lg_blas_operand a = lg_blas_operand_of(&step->a, step->n, step->n);
    const lg_blas_operand x = lg_blas_operand_of(&step->x, step->n, step->k);
    return (lg_blas_triangular){.right = x.transposed,
                                .upper = step->triangle.upper != a.transposed,
                                .transpose = a.transposed != x.transposed,
                                .rows = (int)(x.transposed ? step->k : step->n),
                                .columns = (int)(x.transposed ? step->n : step->k),
                                .lda = a.leading,
                                .ldx = x.leading};
}
