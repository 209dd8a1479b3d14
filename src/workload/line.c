#include "workload/line.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const lg_precision_names[LINALG_PRECISION_TF32 + 1] = {"default", "strict", "tf32"};
const char *const lg_activation_names[] = {"none", "relu", "gelu", "gelu-tanh", "silu"};
static const char *const operand_keys[LG_OPERANDS] = {"a",        "b",        "c",       "d",       "bias",
                                                      "a_scales", "b_scales", "a_zeros", "b_zeros", "second",
                                                      "values",   "pivots",   "info",    "rank"};

lg_line_operand lg_operand_of(const lg_workload_line *line, lg_operand which) {
    const lg_description *p = &line->problem;
    const lg_shape shape = lg_shape_of(p, which);
    return (lg_line_operand){&p->operand[which], shape.rows, shape.columns, lg_dtype_of(p, which),
                             which == LG_A ? line->transpose_a : which == LG_B && line->transpose_b};
}

lg_matrix lg_default_strides(const lg_batch *batch, lg_line_operand operand) {
    lg_matrix dense = {.row_stride = operand.transposed ? 1 : operand.columns,
                       .column_stride = operand.transposed ? operand.rows : 1};
    uint64_t stride = (uint64_t)operand.rows * (uint64_t)operand.columns; /* wraps only for shapes that are refused */
    for (int axis = 0; axis < batch->axes; axis++) {
        dense.batch_strides[axis] = (int64_t)stride;
        stride *= (uint64_t)batch->shape[axis];
    }
    return dense;
}

static bool stored_transposed(const lg_matrix *matrix) {
    return matrix->row_stride == 1 && lg_abs(matrix->column_stride) > 1;
}

lg_workload_line lg_workload_line_of(const lg_description *problem, const char *forced_route) {
    lg_workload_line line = {.problem = *problem,
                             .transpose_a = stored_transposed(&problem->operand[LG_A]),
                             .transpose_b = stored_transposed(&problem->operand[LG_B]),
                             .separate_c =
                                 problem->op == LINALG_GEMM && problem->beta != 0 && !lg_replaces(problem, LG_D, LG_C),
                             .in_place = problem->op != LINALG_GEMM && lg_has(problem, LG_D) &&
                                         lg_replaces(problem, LG_D, lg_replaceable_input(problem->op)),
                             .packed = problem->packed != NULL,
                             .calls = 1};
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++) {
        const lg_line_operand operand = lg_operand_of(&line, which);
        line.offsets[which] =
            (int64_t)((uintptr_t)operand.matrix->data % LG_OFFSET_BOUNDARY) / lg_size_of(operand.dtype);
        line.problem.operand[which].data = NULL;
    }
    line.problem.packed = NULL;
    snprintf(line.route, sizeof line.route, "%s", forced_route ? forced_route : "");
    return line;
}

static bool has_default_strides(const lg_batch *batch, lg_line_operand operand) {
    const lg_matrix dense = lg_default_strides(batch, operand);
    bool same = (operand.rows <= 1 || operand.matrix->row_stride == dense.row_stride) &&
                (operand.columns <= 1 || operand.matrix->column_stride == dense.column_stride);
    for (int axis = 0; axis < batch->axes; axis++)
        same = same && (batch->shape[axis] <= 1 || operand.matrix->batch_strides[axis] == dense.batch_strides[axis]);
    return same;
}

static bool is_dense_vector(const lg_batch *batch, const lg_matrix *vector) {
    bool dense = (vector->row_stride == 1 && vector->column_stride == 0) ||
                 (vector->row_stride == 0 && vector->column_stride == 1);
    for (int axis = 0; axis < batch->axes; axis++)
        dense = dense && vector->batch_strides[axis] == 0;
    return dense;
}

static void add_operand(lg_text *text, const lg_workload_line *line, lg_operand which) {
    const lg_batch *batch = &line->problem.batch;
    const lg_line_operand operand = lg_operand_of(line, which);
    const char *name = operand_keys[which];
    const bool is_vector = which >= LG_BIAS && which < LG_GEMM_OPERANDS;
    if (is_vector && is_dense_vector(batch, operand.matrix))
        lg_text_add(text, " %s=%s", name, operand.matrix->row_stride ? "row" : "column");
    else if (which == LG_C || is_vector || !has_default_strides(batch, operand)) {
        lg_text_add(text, " %s_strides=", name);
        for (int axis = batch->axes - 1; axis >= 0; axis--)
            lg_text_add(text, "%" PRId64 ",", operand.matrix->batch_strides[axis]);
        lg_text_add(text, "%" PRId64 ",%" PRId64, operand.matrix->row_stride, operand.matrix->column_stride);
    }
    if (line->offsets[which] != 0)
        lg_text_add(text, " %s_offset=%" PRId64, name, line->offsets[which]);
}

/* As short as reads back exactly, and with a point even if the host's locale writes a comma. */
static void add_scalar(lg_text *text, const char *key, double value) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", value);
    if (strtod(digits, NULL) != value)
        snprintf(digits, sizeof digits, "%.17g", value);
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    lg_text_add(text, " %s=%s", key, digits);
}

static void add_epilogue(lg_text *text, const lg_description *p) {
    static const char *const scale_keys[] = {"a_scale", "b_scale", "d_scale"};
    const lg_epilogue *e = &p->epilogue;
    if (lg_has(p, LG_BIAS) && e->bias_dtype != lg_default_bias_dtype(p->output))
        lg_text_add(text, " bias_dtype=%s", linalg_dtype_name(e->bias_dtype));
    if (e->activation != LINALG_NO_ACTIVATION)
        lg_text_add(text, " activation=%s", lg_activation_names[e->activation]);
    for (int i = 0; i < LG_COUNT(scale_keys); i++) {
        const lg_affine affine = i < 2 ? e->affine[i] : e->output;
        if (affine.scale != 1 && affine.scale != 0)
            add_scalar(text, scale_keys[i], affine.scale);
        if (affine.zero_point != 0)
            lg_text_add(text, " %c_zero=%d", scale_keys[i][0], affine.zero_point);
    }
}

static void add_solver_keys(lg_text *text, const lg_workload_line *line) {
    const lg_description *p = &line->problem;
    if (p->m != p->n)
        lg_text_add(text, " m=%" PRId64, p->m);
    lg_text_add(text, " n=%" PRId64, p->n);
    if (p->op == LINALG_SYRK || ((lg_has(p, LG_B) || lg_has_inner_size(p->op)) && p->k != p->n))
        lg_text_add(text, " %s=%" PRId64, lg_has_inner_size(p->op) ? "k" : "nrhs", p->k);
    if (p->op == LINALG_LSTSQ && p->rcond >= 0)
        add_scalar(text, "rcond", p->rcond);
    if (p->op == LINALG_LSTSQ && !lg_has(p, LG_FOUND_RANK))
        lg_text_add(text, " rank=0");
    lg_text_add(text, "%s%s%s%s", p->triangle.right ? " side=right" : "", p->triangle.upper ? " triangle=upper" : "",
                p->triangle.transpose ? " transpose=1" : "", p->triangle.unit_diagonal ? " diagonal=unit" : "");
    lg_text_add(text, "%s%s%s", lg_has(p, LG_D) ? "" : " vectors=0",
                lg_slot_of(p, LG_INFO)->name && !lg_has(p, LG_INFO) ? " info=0" : "",
                line->in_place ? " in_place=1" : "");
}

lg_text lg_format_workload_line(const lg_workload_line *line) {
    const lg_description *p = &line->problem;
    lg_text text = {0};
    lg_text_add(&text, "%s %s", lg_operators[p->op].name, linalg_dtype_name(p->input));
    if (p->op == LINALG_GEMM)
        lg_text_add(&text, " m=%" PRId64 " n=%" PRId64 " k=%" PRId64, p->m, p->n, p->k);
    else
        add_solver_keys(&text, line);
    if (p->op == LINALG_GEMM || line->transpose_a || line->transpose_b)
        lg_text_add(&text, " layout=%c%c", line->transpose_a ? 't' : 'n', line->transpose_b ? 't' : 'n');
    for (int axis = p->batch.axes - 1; axis >= 0; axis--)
        lg_text_add(&text, "%s%" PRId64, axis == p->batch.axes - 1 ? " batch=" : "x", p->batch.shape[axis]);
    if (p->b_input != lg_default_b_dtype(p->input))
        lg_text_add(&text, " b_dtype=%s", linalg_dtype_name(p->b_input));
    if (p->output != lg_default_output_dtype(p->input))
        lg_text_add(&text, " out=%s", linalg_dtype_name(p->output));
    if (p->alpha != 1)
        add_scalar(&text, "alpha", p->alpha);
    if (p->beta != 0)
        add_scalar(&text, "beta", p->beta);
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++)
        if (lg_has(p, which) && lg_stored_as(line, which) == which && !(which == LG_B && line->packed))
            add_operand(&text, line, which);
    if (p->op == LINALG_GEMM)
        add_epilogue(&text, p);
    lg_text_add(&text, "%s%s", line->packed ? " packed=1" : "", p->batch_invariant ? " invariant=1" : "");
    if (p->precision != LINALG_PRECISION_DEFAULT)
        lg_text_add(&text, " precision=%s", lg_precision_names[p->precision]);
    if (line->route[0])
        lg_text_add(&text, " route=%s", line->route);
    if (line->calls != 1)
        lg_text_add(&text, " calls=%" PRId64, line->calls);
    return text;
}
