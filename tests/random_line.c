/* Random problems for the property tests: mostly layouts that users have, and sometimes any at all. */
#include "support.h"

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
    lg_matrix *matrix = lg_matrix_of(&line->problem, which);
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
    lg_workload_line line = {.calls = 1};
    lg_gemm *p = &line.problem;
    p->input = dtype;
    p->output = one_in(g, 4) ? lg_compute_dtype(dtype) : dtype;
    p->m = random_size(g, largest);
    p->n = random_size(g, largest);
    p->k = random_size(g, largest);
    p->alpha = one_in(g, 2) ? 1 : scalars[random_between(g, 0, LG_COUNT(scalars) - 1)];
    p->beta = one_in(g, 2) ? 0 : scalars[random_between(g, 0, LG_COUNT(scalars) - 1)];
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
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++)
        random_strides(g, &line, which, wild);
    return line;
}
