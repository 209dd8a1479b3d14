#include "ops/description.h"

#include "base/tensor.h"

linalg_dtype lg_dtype_of(const lg_description *call, int operand) {
    return operand == LG_PIVOTS || operand == LG_INFO ? LINALG_I32 : lg_operand_dtype(call, operand);
}

bool lg_is_empty(const lg_description *call) {
    const lg_description *p = call;
    if (lg_has(p, LG_INFO) || p->op == LINALG_DET || p->op == LINALG_SLOGDET)
        return lg_batch_count(&p->batch) == 0;
    return p->m == 0 || p->n == 0 || lg_batch_count(&p->batch) == 0 || (lg_has_right_hand_sides(p->op) && p->k == 0);
}

bool lg_replaces(const lg_description *call, int output, int input) {
    const lg_shape x = lg_shape_of(call, output);
    const lg_shape y = lg_shape_of(call, input);
    return call->op != LINALG_SYRK && input == (int)lg_replaceable_input(call->op) &&
           lg_slot_of(call, output)->axes == 2 && x.rows == y.rows && x.columns == y.columns &&
           lg_same_view(&call->batch, &call->operand[output], &call->operand[input], x.rows, x.columns);
}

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
