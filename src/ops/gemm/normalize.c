#include "ops/gemm/normalize.h"

#include "ops/gemm/route.h"

#include <string.h>

void lg_gemm_described(const lg_description *call, int64_t scratch_cap, lg_gemm *problem) {
    lg_gemm *p = problem;
    p->head = (lg_problem){LINALG_GEMM, call->input, 0, 0, scratch_cap, call->batch_invariant};
    p->b_input = call->b_input;
    p->output = call->output;
    p->precision = call->precision;
    p->tolerates_cancellation = p->tolerates_short_sums = false;
    p->m = call->m;
    p->n = call->n;
    p->k = call->k;
    p->batch = call->batch;
    p->alpha = call->alpha;
    p->beta = call->beta;
    p->packed = call->packed;
    p->epilogue = call->epilogue;
    p->vectors = call->operands & ~LG_MATRIX_OPERANDS;
    memcpy(p->operand, call->operand, sizeof p->operand);
}

static void transpose_vectors(lg_gemm *p) {
    const lg_gemm old = *p;
    p->vectors = 0;
    for (int operand = LG_BIAS; operand < LG_GEMM_OPERANDS; operand++) {
        const int partner = operand == LG_BIAS ? operand : (operand - LG_A_SCALES) % 2 ? operand - 1 : operand + 1;
        p->operand[operand] = lg_transposed(old.operand[partner]);
        p->vectors |= (old.vectors >> partner & 1) << operand;
    }
}

void lg_gemm_transpose(lg_gemm *p) {
    const linalg_dtype input = p->input;
    const lg_affine affine = p->epilogue.affine[LG_A];
    p->input = p->b_input;
    p->b_input = input;
    p->epilogue.affine[LG_A] = p->epilogue.affine[LG_B];
    p->epilogue.affine[LG_B] = affine;
    if (p->vectors)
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

static void drop_unread_operands(lg_gemm *p) {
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

static void make_output_strides_positive(lg_gemm *p) {
    if (p->d.row_stride < 0)
        for (int i = 0; i < lg_operand_count(p); i++)
            if (i != LG_B)
                reverse(&p->operand[i], &p->operand[i].row_stride, p->m, lg_operand_dtype(p, i));
    if (p->d.column_stride < 0)
        for (int i = LG_B; i < lg_operand_count(p); i++)
            reverse(&p->operand[i], &p->operand[i].column_stride, p->n, lg_operand_dtype(p, i));
    for (int axis = 0; axis < p->batch.axes; axis++)
        if (p->d.batch_strides[axis] < 0)
            for (int i = 0; i < lg_operand_count(p); i++)
                reverse(&p->operand[i], &p->operand[i].batch_strides[axis], p->batch.shape[axis],
                        lg_operand_dtype(p, i));
}

/* Products that share A are one product with more columns. */
static bool fold_into_columns(lg_gemm *p, int axis) {
    for (int i = LG_B; i < lg_operand_count(p); i++)
        if (!lg_continues(&p->operand[i], axis, p->n, p->operand[i].column_stride))
            return false;
    for (int i = LG_BIAS; p->n == 1 && i < lg_operand_count(p); i++)
        if (p->operand[i].batch_strides[axis] != 0)
            return false; /* a vector would become a matrix */
    for (int i = LG_B; p->n == 1 && i < lg_operand_count(p); i++)
        p->operand[i].column_stride = p->operand[i].batch_strides[axis];
    p->n *= p->batch.shape[axis];
    return true;
}

static bool fold_into_rows(lg_gemm *p, int axis) {
    lg_gemm_transpose(p);
    const bool folded = fold_into_columns(p, axis);
    lg_gemm_transpose(p);
    return folded;
}

static bool fold_into_product(void *problem, int axis) {
    lg_gemm *p = problem;
    return (p->a.batch_strides[axis] == 0 && fold_into_columns(p, axis)) ||
           (p->b.batch_strides[axis] == 0 && fold_into_rows(p, axis));
}

/* BLAS takes a contiguous vector as a column, and a strided one only as a row. */
static bool output_is_row_major(const lg_gemm *p) {
    if (p->m == 1)
        return p->n > 1 && p->d.column_stride == 1;
    if (p->n == 1)
        return p->d.row_stride != 1;
    return p->d.column_stride < p->d.row_stride;
}

void lg_gemm_normalize(lg_gemm *problem) {
    drop_unread_operands(problem);
    make_output_strides_positive(problem);
    lg_simplify_batch(lg_gemm_operands(problem), fold_into_product, problem);
    if (output_is_row_major(problem))
        lg_gemm_transpose(problem);
    lg_settle_unit_axes(&problem->a, problem->m, problem->k);
    lg_settle_unit_axes(&problem->b, problem->k, problem->n);
    lg_settle_unit_axes(&problem->c, problem->m, problem->n);
    lg_settle_unit_axes(&problem->d, problem->m, problem->n);
}

lg_blas_form lg_as_blas(const lg_gemm *problem) {
    lg_blas_form form = {lg_as_blas_matrix(&problem->a, problem->m, problem->k),
                         lg_as_blas_matrix(&problem->b, problem->k, problem->n),
                         lg_as_blas_matrix(&problem->d, problem->m, problem->n)};
    form.d.valid = form.d.valid && !form.d.transposed;
    return form;
}

const char *lg_blas_refusal(const lg_gemm *problem) {
    if (problem->k == 0)
        return LG_NO_PRODUCT;
    const lg_blas_form form = lg_as_blas(problem);
    if (!form.a.valid || !form.b.valid || !form.d.valid)
        return "BLAS needs one stride of 1 and one leading dimension below 2^31 in each matrix";
    return NULL;
}
