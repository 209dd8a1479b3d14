#include "ops/description.h"

#include "base/tensor.h"

linalg_dtype lg_dtype_of(const lg_description *call, int operand) {
    return lg_holds_integers(operand) ? LINALG_I32 : lg_operand_dtype(call, operand);
}

bool lg_is_empty(const lg_description *call) {
    const lg_description *p = call;
    bool has_elements = p->op == LINALG_GEMM && p->m > 0 && p->n > 0;
    for (int operand = LG_D; p->op != LINALG_GEMM && !has_elements && operand < LG_OPERANDS; operand++)
        if (lg_has(p, operand) && lg_slot_of(p, operand)->written) {
            const lg_shape shape = lg_shape_of(p, operand);
            has_elements = shape.rows > 0 && shape.columns > 0;
        }
    return !has_elements || lg_batch_count(&p->batch) == 0;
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
