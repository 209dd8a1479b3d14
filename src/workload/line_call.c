#include "workload/line_call.h"

#include "ops/batch.h"
#include "ops/call.h"
#include "ops/gemm/packed.h"
#include "ops/solve/validate.h"

void lg_line_tensors(const lg_workload_line *line, linalg_device device, linalg_tensor tensors[LG_OPERANDS]) {
    const lg_batch *batch = &line->problem.batch;
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++) {
        const lg_line_operand x = lg_operand_of(line, lg_stored_as(line, which));
        linalg_tensor *tensor = &tensors[which];
        const int axes = lg_slot_of(&line->problem, which)->axes;
        const bool turned = x.transposed && line->problem.op == LINALG_GEMM; /* the call turns it back */
        *tensor = (linalg_tensor){.device = device, .dtype = x.dtype, .ndim = batch->axes + axes};
        for (int axis = 0; axis < batch->axes; axis++) {
            tensor->shape[batch->axes - 1 - axis] = batch->shape[axis];
            tensor->strides[batch->axes - 1 - axis] = x.matrix->batch_strides[axis];
        }
        tensor->shape[batch->axes + turned] = x.rows;
        tensor->shape[batch->axes + !turned] = x.columns;
        tensor->strides[batch->axes + turned] = x.matrix->row_stride;
        tensor->strides[batch->axes + !turned] = x.matrix->column_stride;
    }
}

static linalg_gemm_options options_of(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS]) {
    const lg_description *p = &line->problem;
    const lg_epilogue *e = &p->epilogue;
    linalg_gemm_options options = {.size = sizeof options,
                                   .transpose_a = line->transpose_a,
                                   .precision = p->precision,
                                   .bias = lg_has(p, LG_BIAS) ? &tensors[LG_BIAS] : NULL,
                                   .activation = e->activation,
                                   .batch_invariant = p->batch_invariant,
                                   .d_quantization = {e->output.scale, e->output.zero_point, NULL, NULL}};
    for (int side = LG_A; side <= LG_B; side++)
        *(side == LG_A ? &options.a_quantization : &options.b_quantization) =
            (linalg_quantization){e->affine[side].scale, e->affine[side].zero_point,
                                  lg_has(p, LG_A_SCALES + side) ? &tensors[LG_A_SCALES + side] : NULL,
                                  lg_has(p, LG_A_ZEROS + side) ? &tensors[LG_A_ZEROS + side] : NULL};
    return options;
}

void lg_line_call(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS], const linalg_packed *packed,
                  lg_stored_call *stored) {
    const lg_description *p = &line->problem;
    linalg_call *call = &stored->call;
    *call = (linalg_call){sizeof *call,
                          p->op,
                          .alpha = &p->alpha,
                          .beta = &p->beta,
                          .triangle = p->triangle,
                          .route = lg_forced_route(line),
                          .rcond = p->op != LINALG_GEMM ? &p->rcond : NULL};
    for (int operand = LG_A; operand < LG_OPERANDS; operand++)
        if (lg_has(p, operand) && (operand < LG_BIAS || operand >= LG_GEMM_OPERANDS) && !(operand == LG_B && packed))
            *lg_tensor_in(call, operand) = &tensors[operand];
    if (p->op != LINALG_GEMM)
        return;
    stored->options = options_of(line, tensors);
    stored->options.packed_b = packed;
    stored->options.transpose_b = line->transpose_b && !packed;
    call->options = &stored->options;
}

linalg_status lg_line_problem_on(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS],
                                 const linalg_packed *packed, int64_t scratch_cap, lg_any_problem *problem) {
    lg_stored_call stored;
    lg_call known;
    lg_description described;
    lg_line_call(line, tensors, packed, &stored);
    LG_TRY(lg_read_call(&stored.call, &known));
    LG_TRY(lg_describe_call(&known, tensors[LG_A].device, &described));
    lg_normalize(&described, scratch_cap, problem);
    return LINALG_OK;
}

linalg_status lg_line_problem(const lg_workload_line *line, int64_t scratch_cap, lg_any_problem *problem) {
    static _Thread_local linalg_packed packed;
    linalg_tensor tensors[LG_OPERANDS];
    lg_line_tensors(line, (linalg_device){LINALG_CPU, 0}, tensors);
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++) {
        const lg_operand stored = lg_stored_as(line, which);
        tensors[which].data =
            lg_imaginary_address((int)stored, line->offsets[stored] * lg_size_of(tensors[which].dtype));
    }
    const lg_description *p = &line->problem;
    packed = (linalg_packed){.tensor = lg_packed_layout(p->b_input, p->k, p->n),
                             .derived = lg_imaginary_address(LG_OPERANDS, 0)};
    packed.tensor.data = lg_imaginary_address(LG_B, 0);
    return lg_line_problem_on(line, tensors, line->packed ? &packed : NULL, scratch_cap, problem);
}
