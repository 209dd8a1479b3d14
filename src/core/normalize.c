#include "core/normalize.h"

#include "core/route.h"

#include <limits.h>

static int64_t stride_from_end(const linalg_tensor *tensor, int from_end) {
    return lg_size_from_end(tensor, from_end) > 1 ? tensor->strides[tensor->ndim - 1 - from_end] : 0;
}

/* In place: copying a struct just after its fields were stored would stall the processor. */
void lg_describe(const linalg_tensor *tensor, int axes, bool transpose, int batch_axes, lg_matrix *matrix) {
    *matrix = (lg_matrix){.data = tensor->data,
                          .row_stride = axes > 0 ? stride_from_end(tensor, axes == 2 && !transpose) : 0,
                          .column_stride = axes == 2 ? stride_from_end(tensor, transpose) : 0};
    for (int axis = 0; axis < batch_axes; axis++)
        matrix->batch_strides[axis] = stride_from_end(tensor, axis + axes);
}

static lg_affine affine_of(lg_affine given) {
    return (lg_affine){given.scale != 0 ? given.scale : 1, given.zero_point};
}

static void describe_epilogue(const lg_gemm_call *call, int batch_axes, lg_problem *p) {
    p->optional = 0;
    p->epilogue = (lg_epilogue){.bias_dtype = call->vector[0] ? call->vector[0]->dtype : LINALG_F32,
                                .activation = call->activation,
                                .affine = {affine_of(call->affine[0]), affine_of(call->affine[1])},
                                .output = affine_of(call->affine[2])};
    for (int i = 0; i < LG_COUNT(call->vector); i++)
        if (!call->vector[i]) {
            p->extra[i] = (lg_matrix){0};
        } else {
            p->optional |= 1U << (LG_BIAS + i);
            lg_describe(call->vector[i], 2, false, batch_axes, &p->extra[i]);
        }
}

void lg_gemm_from_call(const lg_gemm_call *call, int64_t scratch_cap, lg_problem *problem) {
    const int batch_axes = call->d->ndim - 2;
    problem->op = LINALG_GEMM;
    problem->triangle = (linalg_triangle){0};
    problem->input = call->a->dtype;
    problem->b_input = call->b->dtype;
    problem->output = call->d->dtype;
    problem->m = lg_size_from_end(call->d, 1);
    problem->n = lg_size_from_end(call->d, 0);
    problem->k = lg_size_from_end(call->a, call->transpose_a);
    problem->batch = (lg_batch){.axes = batch_axes};
    for (int axis = 0; axis < batch_axes; axis++)
        problem->batch.shape[axis] = lg_size_from_end(call->d, axis + 2);
    lg_describe(call->a, 2, call->transpose_a, batch_axes, &problem->a);
    lg_describe(call->b, 2, call->transpose_b, batch_axes, &problem->b);
    lg_describe(call->d, 2, false, batch_axes, &problem->d);
    lg_describe(call->c ? call->c : call->d, 2, false, batch_axes, &problem->c);
    problem->alpha = call->alpha;
    problem->beta = call->beta;
    problem->precision = call->precision;
    problem->batch_invariant = call->batch_invariant;
    problem->variant = 0;
    problem->scratch_cap = scratch_cap;
    problem->packed = call->packed;
    describe_epilogue(call, batch_axes, problem);
}

static void transpose_vectors(lg_problem *p) {
    const lg_problem old = *p;
    p->optional = 0;
    for (int operand = LG_BIAS; operand < LG_OPERANDS; operand++) {
        const int partner = operand == LG_BIAS ? operand : (operand - LG_A_SCALES) % 2 ? operand - 1 : operand + 1;
        p->extra[operand - LG_BIAS] = lg_transposed(old.extra[partner - LG_BIAS]);
        p->optional |= (old.optional >> partner & 1) << operand;
    }
}

void lg_gemm_transpose(lg_problem *p) {
    const linalg_dtype input = p->input;
    const lg_affine affine = p->epilogue.affine[LG_A];
    p->input = p->b_input;
    p->b_input = input;
    p->epilogue.affine[LG_A] = p->epilogue.affine[LG_B];
    p->epilogue.affine[LG_B] = affine;
    if (p->optional)
        transpose_vectors(p);
    const lg_matrix a = p->a;
    const int64_t m = p->m;
    p->a = lg_transposed(p->b);
    p->b = lg_transposed(a);
    p->c = lg_transposed(p->c);
    p->d = lg_transposed(p->d);
    p->m = p->n;
    p->n = m;
}

static void drop_unread_operands(lg_problem *p) {
    if (p->input != LINALG_F64) {
        p->alpha = (float)p->alpha;
        p->beta = (float)p->beta;
    }
    if (p->alpha == 0 || p->k == 0) {
        p->alpha = p->output == LINALG_I32 ? 1 : 0;
        p->packed = NULL;
        p->k = 0;
        p->a = p->b = (lg_matrix){.data = p->d.data};
    }
    if (p->beta == 0)
        p->c = p->d;
    if (p->input != LINALG_F32)
        p->precision = LINALG_PRECISION_DEFAULT;
}

static void reverse(lg_matrix *matrix, int64_t *stride, int64_t size, linalg_dtype dtype) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a call that is only planned may have no real address
    matrix->data = (char *)((uintptr_t)matrix->data + (uintptr_t)((size - 1) * *stride * lg_size_of(dtype)));
    *stride = -*stride;
}

static void make_output_strides_positive(lg_problem *p) {
    if (p->d.row_stride < 0)
        for (int i = 0; i < lg_operand_count(p); i++)
            if (i != LG_B)
                reverse(lg_matrix_of(p, i), &lg_matrix_of(p, i)->row_stride, p->m, lg_dtype_of(p, i));
    if (p->d.column_stride < 0)
        for (int i = LG_B; i < lg_operand_count(p); i++)
            reverse(lg_matrix_of(p, i), &lg_matrix_of(p, i)->column_stride, p->n, lg_dtype_of(p, i));
    for (int axis = 0; axis < p->batch.axes; axis++)
        if (p->d.batch_strides[axis] < 0)
            for (int i = 0; i < lg_operand_count(p); i++)
                reverse(lg_matrix_of(p, i), &lg_matrix_of(p, i)->batch_strides[axis], p->batch.shape[axis],
                        lg_dtype_of(p, i));
}

static void swap(int64_t *x, int64_t *y) {
    const int64_t old_x = *x;
    *x = *y;
    *y = old_x;
}

static void swap_batch_axes(lg_problem *p, int x, int y) {
    swap(&p->batch.shape[x], &p->batch.shape[y]);
    for (int i = 0; i < lg_operand_count(p); i++)
        swap(&lg_matrix_of(p, i)->batch_strides[x], &lg_matrix_of(p, i)->batch_strides[y]);
}

static bool merge_into_batch_axis(lg_problem *p, int axis) {
    for (int inner = 0; inner < p->batch.axes; inner++) {
        bool mergeable = inner != axis && p->batch.shape[inner] > 1;
        for (int i = 0; mergeable && i < lg_operand_count(p); i++)
            mergeable =
                lg_continues(lg_matrix_of(p, i), axis, p->batch.shape[inner], lg_matrix_of(p, i)->batch_strides[inner]);
        if (mergeable) {
            p->batch.shape[inner] *= p->batch.shape[axis];
            return true;
        }
    }
    return false;
}

/* Products that share A are one product with more columns. */
static bool fold_into_columns(lg_problem *p, int axis) {
    for (int i = LG_B; i < lg_operand_count(p); i++)
        if (!lg_continues(lg_matrix_of(p, i), axis, p->n, lg_matrix_of(p, i)->column_stride))
            return false;
    for (int i = LG_BIAS; p->n == 1 && i < lg_operand_count(p); i++)
        if (lg_matrix_of(p, i)->batch_strides[axis] != 0)
            return false; /* a vector would become a matrix */
    for (int i = LG_B; p->n == 1 && i < lg_operand_count(p); i++)
        lg_matrix_of(p, i)->column_stride = lg_matrix_of(p, i)->batch_strides[axis];
    p->n *= p->batch.shape[axis];
    return true;
}

static bool fold_into_rows(lg_problem *p, int axis) {
    lg_gemm_transpose(p);
    const bool folded = fold_into_columns(p, axis);
    lg_gemm_transpose(p);
    return folded;
}

static bool fold_into_product(lg_problem *p, int axis) {
    return (p->a.batch_strides[axis] == 0 && fold_into_columns(p, axis)) ||
           (p->b.batch_strides[axis] == 0 && fold_into_rows(p, axis));
}

void lg_simplify_batch(lg_problem *p, bool (*fold)(lg_problem *p, int axis)) {
    for (int axis = p->batch.axes - 1; axis >= 0; axis--)
        if (p->batch.shape[axis] == 1 || merge_into_batch_axis(p, axis) || fold(p, axis)) {
            swap_batch_axes(p, axis, --p->batch.axes);
            axis = p->batch.axes; /* a longer axis may now absorb one that was passed over */
        }
    for (int axis = 1; axis < p->batch.axes; axis++)
        if (p->batch.shape[axis] > p->batch.shape[0])
            swap_batch_axes(p, 0, axis);
    if (p->batch.axes == 0) {
        p->batch = (lg_batch){.axes = 1, .shape = {1}};
        for (int i = 0; i < lg_operand_count(p); i++)
            lg_matrix_of(p, i)->batch_strides[0] = 0;
    }
}

/* BLAS takes a contiguous vector as a column, and a strided one only as a row. */
static bool output_is_row_major(const lg_problem *p) {
    if (p->m == 1)
        return p->n > 1 && p->d.column_stride == 1;
    if (p->n == 1)
        return p->d.row_stride != 1;
    return p->d.column_stride < p->d.row_stride;
}

void lg_settle_unit_axes(lg_matrix *matrix, int64_t rows, int64_t columns) {
    if (rows == 1)
        matrix->row_stride = columns > 1 && matrix->column_stride == 1 ? columns : 1;
    if (columns == 1)
        matrix->column_stride = matrix->row_stride == 1 ? rows : 1;
}

void lg_gemm_normalize(lg_problem *problem) {
    drop_unread_operands(problem);
    make_output_strides_positive(problem);
    lg_simplify_batch(problem, fold_into_product);
    if (output_is_row_major(problem))
        lg_gemm_transpose(problem);
    lg_settle_unit_axes(&problem->a, problem->m, problem->k);
    lg_settle_unit_axes(&problem->b, problem->k, problem->n);
    lg_settle_unit_axes(&problem->c, problem->m, problem->n);
    lg_settle_unit_axes(&problem->d, problem->m, problem->n);
}

lg_blas_matrix lg_as_blas_matrix(const lg_matrix *matrix, int64_t rows, int64_t columns) {
    if (matrix->row_stride == 1 && matrix->column_stride >= rows)
        return (lg_blas_matrix){.valid = matrix->column_stride <= INT_MAX, .leading = matrix->column_stride};
    return (lg_blas_matrix){.valid = matrix->column_stride == 1 && matrix->row_stride >= columns &&
                                     matrix->row_stride <= INT_MAX,
                            .transposed = true,
                            .leading = matrix->row_stride};
}

lg_blas_form lg_as_blas(const lg_problem *problem) {
    lg_blas_form form = {lg_as_blas_matrix(&problem->a, problem->m, problem->k),
                         lg_as_blas_matrix(&problem->b, problem->k, problem->n),
                         lg_as_blas_matrix(&problem->d, problem->m, problem->n)};
    form.d.valid = form.d.valid && !form.d.transposed;
    return form;
}

const char *lg_blas_refusal(const lg_problem *problem) {
    if (problem->k == 0)
        return LG_NO_PRODUCT;
    const lg_blas_form form = lg_as_blas(problem);
    if (!form.a.valid || !form.b.valid || !form.d.valid)
        return "BLAS needs one stride of 1 and one leading dimension below 2^31 in each matrix";
    return NULL;
}
