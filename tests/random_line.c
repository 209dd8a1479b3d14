/* Random problems for the property tests: mostly layouts that users have, and sometimes any at all. */
#include "support.h"
#include "workload/parse.h"

#include <inttypes.h>

static int64_t random_size(generator *g, int64_t largest) {
    if (one_in(g, 40))
        return 0;
    const int64_t size = random_log_uniform(g, 1, largest);
    return one_in(g, 4) ? lg_round_up(size, 8) : size;
}

static void shuffle(generator *g, int *order, int first, int count) {
    for (int i = first; i < count; i++) {
        const int other = (int)random_between(g, i, count - 1);
        const int swapped = order[i];
        order[i] = order[other];
        order[other] = swapped;
    }
}

static void random_strides(generator *g, lg_workload_line *line, lg_operand which, bool wild) {
    const lg_batch *batch = &line->problem.batch;
    const lg_line_operand x = lg_operand_of(line, which);
    lg_matrix *matrix = &line->problem.operand[which];
    int64_t *strides[LINALG_MAX_DIMS] = {&matrix->column_stride, &matrix->row_stride};
    int64_t sizes[LINALG_MAX_DIMS] = {x.columns, x.rows};
    int order[LINALG_MAX_DIMS] = {x.transposed, !x.transposed};
    const int axes = batch->axes + 2;
    for (int axis = 2; axis < axes; axis++) {
        strides[axis] = &matrix->batch_strides[axis - 2];
        sizes[axis] = batch->shape[axis - 2];
        order[axis] = axis;
    }
    shuffle(g, order, wild && one_in(g, 2) ? 0 : one_in(g, 4) ? 1 : axes, axes);

    int64_t stride = wild && one_in(g, 3) ? random_between(g, 2, 3) : 1;
    for (int i = 0; i < axes; i++) {
        const int axis = order[i];
        const bool broadcast = which != LG_D && (axis >= 2 ? one_in(g, 5) : (wild || which == LG_C) && one_in(g, 6));
        *strides[axis] = broadcast ? 0 : wild && one_in(g, 5) ? -stride : stride;
        if (sizes[axis] == 1 && one_in(g, 2))
            *strides[axis] = random_between(g, -3, 1000);
        if (!broadcast)
            stride *= lg_max(sizes[axis], 1);
        if (one_in(g, 5))
            stride = one_in(g, 2) ? lg_round_up(stride, 8) : stride + random_between(g, 1, 9);
    }
    line->offsets[which] = one_in(g, 4) ? random_between(g, 1, 9) : 0;
}

lg_workload_line random_line(generator *g, linalg_dtype dtype, int64_t largest) {
    static const double scalars[] = {1, -1, 0.5, -1.25, 3, 0};
    lg_workload_line line = {.problem.operands = LG_MATRIX_OPERANDS, .calls = 1};
    lg_description *p = &line.problem;
    p->input = dtype;
    p->b_input = !lg_is_int8(dtype) ? dtype : one_in(g, 4) ? LINALG_U8 : LINALG_I8;
    p->output = lg_is_int8(dtype) || one_in(g, 4) ? lg_compute_dtype(dtype) : dtype;
    p->epilogue.affine[LG_A] = p->epilogue.affine[LG_B] = p->epilogue.output = (lg_affine){1, 0};
    p->m = random_size(g, largest);
    p->n = random_size(g, largest);
    p->k = random_size(g, largest);
    p->alpha = one_in(g, 2) ? 1 : scalars[random_between(g, 0, LG_COUNT(scalars) - 1)];
    p->beta = one_in(g, 2) ? 0 : scalars[random_between(g, 0, LG_COUNT(scalars) - 1)];
    if (lg_is_int8(dtype)) {
        p->alpha = 1;
        p->beta = p->beta != 0;
    }
    p->batch.axes = (int)(one_in(g, 20) ? LG_MAX_BATCH_AXES : random_between(g, 0, 3));
    int64_t room = 30000 / (p->m * p->n + p->m * p->k + p->n * p->k + 30) + 2;
    for (int axis = 0; axis < p->batch.axes; axis++) {
        p->batch.shape[axis] = random_log_uniform(g, 1, room);
        room = lg_ceil_div(room, p->batch.shape[axis]);
    }
    line.transpose_a = one_in(g, 2);
    line.transpose_b = one_in(g, 2);
    line.separate_c = p->beta != 0 && one_in(g, 2);
    const bool wild = one_in(g, 3);
    for (lg_operand which = LG_A; which <= LG_D; which++)
        random_strides(g, &line, which, wild);
    return line;
}

static void add_vector(generator *g, lg_workload_line *line, lg_operand which, bool by_row) {
    lg_description *p = &line->problem;
    lg_matrix *vector = &p->operand[which];
    int64_t stride = one_in(g, 4) ? random_between(g, -2, 2) : 1;
    *vector = (lg_matrix){.row_stride = by_row ? stride : 0, .column_stride = by_row ? 0 : stride};
    stride *= by_row ? p->m : p->n;
    for (int axis = 0; axis < p->batch.axes && one_in(g, 3); axis++) {
        vector->batch_strides[axis] = stride;
        stride *= p->batch.shape[axis];
    }
    p->operands |= 1U << which;
    line->offsets[which] = one_in(g, 4);
}

static void add_random_quantization(generator *g, lg_workload_line *line) {
    static const linalg_dtype outputs[] = {LINALG_I32, LINALG_I32, LINALG_F32, LINALG_BF16, LINALG_I8, LINALG_U8};
    lg_description *p = &line->problem;
    p->output = outputs[random_between(g, 0, LG_COUNT(outputs) - 1)];
    for (lg_operand side = LG_A; side <= LG_B; side++) {
        if (one_in(g, 4))
            add_vector(g, line, (lg_operand)(LG_A_ZEROS + side), side == LG_A);
        else if (one_in(g, 2))
            p->epilogue.affine[side].zero_point = (int32_t)random_between(g, 0, 127);
        if (p->output != LINALG_I32 && one_in(g, 3))
            add_vector(g, line, (lg_operand)(LG_A_SCALES + side), side == LG_A);
        else if (p->output != LINALG_I32)
            p->epilogue.affine[side].scale = (float)random_fraction(g);
    }
    if (lg_is_int8(p->output)) {
        p->beta = 0;
        p->epilogue.output = (lg_affine){(float)random_between(g, 50, 500), (int32_t)random_between(g, 0, 127)};
    }
}

void add_random_epilogue(generator *g, lg_workload_line *line) {
    static const linalg_dtype floats[] = {LINALG_F32, LINALG_F16, LINALG_BF16};
    lg_description *p = &line->problem;
    if (lg_is_int8(p->input))
        add_random_quantization(g, line);
    else if (p->input != LINALG_F64 && one_in(g, 3))
        p->output = floats[random_between(g, 0, 2)];
    if (p->input == LINALG_F32 && one_in(g, 4))
        p->b_input = floats[random_between(g, 1, 2)];
    const bool fixed_bias = p->output == LINALG_F64 || p->output == LINALG_I32;
    p->epilogue.bias_dtype =
        fixed_bias || one_in(g, 2) ? lg_default_bias_dtype(p->output) : floats[random_between(g, 0, 2)];
    p->epilogue.activation = (linalg_activation)random_between(g, 0, lg_is_int8(p->input) ? LINALG_RELU : LINALG_SILU);
    if (!one_in(g, 4))
        add_vector(g, line, LG_BIAS, one_in(g, 3));
}

void add_random_weights(generator *g, lg_workload_line *line) {
    line->problem.b_input = LINALG_I8;
    if (one_in(g, 3))
        line->problem.epilogue.affine[LG_B].scale = one_in(g, 3) ? 1 : (float)random_fraction(g);
    else
        add_vector(g, line, LG_B_SCALES, false);
}

/* Padded, reversed, transposed, moved, or for an input broadcast. */
static void disturb_layout(generator *g, lg_workload_line *line, lg_operand which) {
    const lg_batch *batch = &line->problem.batch;
    lg_line_operand x = lg_operand_of(line, which);
    lg_matrix *matrix = &line->problem.operand[which];
    x.transposed = one_in(g, 3);
    *(x.transposed ? &x.rows : &x.columns) += one_in(g, 3) ? random_between(g, 1, 4) : 0;
    *matrix = lg_default_strides(batch, x);
    const int64_t step = one_in(g, 8) ? 2 : 1;
    matrix->row_stride *= one_in(g, 10) ? -step : step;
    matrix->column_stride *= one_in(g, 10) ? -step : step;
    const bool written = lg_slot_of(&line->problem, which)->written || lg_stored_as(line, LG_D) == which;
    for (int axis = 0; axis < batch->axes; axis++)
        matrix->batch_strides[axis] *= !written && one_in(g, 5) ? 0 : one_in(g, 10) ? -step : step;
    line->offsets[which] = one_in(g, 4);
}

lg_workload_line random_solver_line(const fixture *f, generator *g, int64_t largest) {
    static const char *const settings[] = {"triangle=upper", "side=right", "transpose=1",      "diagonal=unit",
                                           "alpha=-0.5",     "beta=2",     "rcond=1e-3 rank=0"};
    const lg_operator *signature = &lg_operators[f->op];
    const int64_t n = random_log_uniform(g, 1, largest);
    const int64_t other = one_in(g, 3) ? n : random_log_uniform(g, 1, 2 * largest);
    const int64_t count = random_log_uniform(g, 1, lg_max(2, lg_min(150, 20000 / (n * lg_max(n, other)))));
    const bool vectors = !signature->slot[LG_D].optional || !one_in(g, 4);
    lg_text text = {0};
    lg_text_add(&text, "%s %s n=%" PRId64 " vectors=%d info=%d batch=%s%" PRId64, signature->name,
                linalg_dtype_name(f->dtype), n, vectors, !one_in(g, 3), one_in(g, 5) ? "2x" : "", count);
    if (lg_is_rectangular(f->op))
        lg_text_add(&text, " m=%" PRId64, f->op == LINALG_ORGQR ? lg_max(n, other) : other);
    if (lg_has_right_hand_sides(f->op) || lg_has_inner_size(f->op))
        lg_text_add(&text, " %s=%" PRId64, lg_has_inner_size(f->op) ? "k" : "nrhs",
                    lg_is_rectangular(f->op) ? random_between(g, f->op != LINALG_ORGQR, n) : other);
    for (int i = 0; i < LG_COUNT(settings); i++)
        if (signature->settings >> i & 1 && one_in(g, 2))
            lg_text_add(&text, " %s", settings[i]);
    lg_workload_line line;
    assert_ok(lg_parse_line(text.chars, &line));
    lg_text_add(&text, " in_place=1");
    lg_workload_line in_place;
    if (one_in(g, 3) && lg_parse_line(text.chars, &in_place) == LINALG_OK)
        line = in_place;
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++)
        if (lg_has(&line.problem, which) && one_in(g, 2))
            disturb_layout(g, &line, which);
    return line;
}
