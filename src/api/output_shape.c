/* The shapes of a call's outputs, from its inputs and the table of operators. */
#include "base/tensor.h"
#include "ops/call.h"
#include "ops/solve/validate.h"

static linalg_status broadcast_with(lg_batch *batch, const linalg_tensor *input, const lg_slot *slot) {
    LG_TRY(lg_check_descriptor(input, slot->name, slot->axes));
    if (input->ndim - slot->axes > LG_MAX_BATCH_AXES)
        return LG_FAIL(LINALG_SHAPE_MISMATCH, "%s has shape %s; expected at most %d batch axes", slot->name,
                       lg_shape_text(input).chars, LG_MAX_BATCH_AXES);
    for (int axis = 0; axis < input->ndim - slot->axes; axis++) {
        const int64_t size = lg_size_from_end(input, axis + slot->axes);
        if (axis == batch->axes)
            batch->shape[batch->axes++] = 1;
        if (size != 1 && batch->shape[axis] != 1 && size != batch->shape[axis])
            return LG_FAIL(LINALG_SHAPE_MISMATCH,
                           "%s has shape %s; expected batch axes that broadcast with the other inputs'", slot->name,
                           lg_shape_text(input).chars);
        batch->shape[axis] = size != 1 ? size : batch->shape[axis];
    }
    return LINALG_OK;
}

/* Fills in the sizes, the batch and the dtypes. */
static linalg_status measure_inputs(lg_call *known, lg_description *p) {
    const bool is_product = p->op == LINALG_GEMM;
    const linalg_tensor *a = known->call.a;
    const linalg_tensor *b = is_product ? known->gemm.b : known->call.b;
    LG_TRY(broadcast_with(&p->batch, a, lg_slot_of(p, LG_A)));
    if (lg_slot_of(p, LG_B)->name)
        LG_TRY(broadcast_with(&p->batch, b, lg_slot_of(p, LG_B)));
    for (int operand = LG_VALUES; operand <= LG_PIVOTS; operand++)
        if (lg_slot_of(p, operand)->name && !lg_slot_of(p, operand)->written)
            LG_TRY(broadcast_with(&p->batch, *lg_tensor_in(&known->call, operand), lg_slot_of(p, operand)));
    p->input = p->output = a->dtype;
    if (!is_product)
        return lg_take_solver_sizes(&known->call, p);
    p->m = lg_size_from_end(a, !known->gemm.transpose_a);
    p->n = lg_size_from_end(b, known->gemm.transpose_b);
    p->output = known->call.c ? known->call.c->dtype : lg_is_int8(a->dtype) ? LINALG_I32 : a->dtype;
    return LINALG_OK;
}

linalg_status linalg_output_shape(const linalg_call *call, linalg_output output, linalg_tensor *view) {
    static const lg_operand roles[] = {
        [LINALG_OUT] = LG_D,         [LINALG_SECOND] = LG_SECOND, [LINALG_VALUES] = LG_VALUES,
        [LINALG_PIVOTS] = LG_PIVOTS, [LINALG_INFO] = LG_INFO,     [LINALG_RANK] = LG_FOUND_RANK};
    lg_call known;
    LG_TRY(lg_read_call(call, &known));
    lg_description p = {known.call.op, .triangle = known.call.triangle};
    if ((unsigned)output >= LG_COUNT(roles) || !lg_slot_of(&p, roles[output])->written)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "output is %d; expected a linalg_output that %s writes", (int)output,
                       lg_operators[p.op].name);
    if (!view)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "view is NULL; expected a tensor to fill in");
    LG_TRY(measure_inputs(&known, &p));
    const lg_shape matrix = lg_shape_of(&p, roles[output]);
    int64_t shape[LINALG_MAX_DIMS];
    for (int axis = 0; axis < p.batch.axes; axis++)
        shape[axis] = p.batch.shape[p.batch.axes - 1 - axis];
    shape[p.batch.axes] = matrix.rows;
    shape[p.batch.axes + 1] = matrix.columns;
    *view = linalg_dense(NULL, known.call.a->device, lg_dtype_of(&p, roles[output]),
                         p.batch.axes + lg_slot_of(&p, roles[output])->axes, shape);
    return LINALG_OK;
}
