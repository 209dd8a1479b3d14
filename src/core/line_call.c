#include "core/line_call.h"

#include "core/normalize.h"
#include "core/packed.h"
#include "core/tensor.h"
#include "solvers/describe.h"

void lg_line_tensors(const lg_workload_line *line, linalg_device device, linalg_tensor tensors[LG_OPERANDS]) {
    const lg_batch *batch = &line->problem.batch;
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++) {
        const lg_line_operand x = lg_operand_of(line, lg_stored_as(line, which));
        linalg_tensor *tensor = &tensors[which];
        const int axes = line->problem.op == LINALG_GEMM ? 2 : lg_slot_of(&line->problem, which)->axes;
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

linalg_call lg_line_solver_call(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS]) {
    const lg_problem *p = &line->problem;
    linalg_call call = {.size = sizeof call,
                        .op = p->op,
                        .alpha = &p->alpha,
                        .beta = &p->beta,
                        .triangle = p->triangle,
                        .route = lg_forced_route(line)};
    for (int operand = LG_A; operand < LG_OPERANDS; operand++)
        if (lg_has(p, operand))
            *lg_tensor_in(&call, operand) = &tensors[operand];
    return call;
}

linalg_gemm_options lg_line_options(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS]) {
    const lg_problem *p = &line->problem;
    const lg_epilogue *e = &p->epilogue;
    linalg_gemm_options options = {.size = sizeof options,
                                   .alpha = &p->alpha,
                                   .beta = &p->beta,
                                   .transpose_a = line->transpose_a,
                                   .transpose_b = line->transpose_b,
                                   .precision = p->precision,
                                   .route = lg_forced_route(line),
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

static linalg_status describe_gemm(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS],
                                   const linalg_packed *packed, int64_t scratch_cap, lg_problem *problem) {
    linalg_gemm_options options = lg_line_options(line, tensors);
    options.packed_b = packed;
    options.transpose_b = options.transpose_b && !packed;
    lg_gemm_call call = {&tensors[LG_A], packed ? NULL : &tensors[LG_B], &tensors[LG_C], &tensors[LG_D], "a", "b",
                         .d_name = "d"};
    LG_TRY(lg_apply_options(&options, &call));
    LG_TRY(lg_check_gemm_call(&call, tensors[LG_D].device));
    lg_gemm_from_call(&call, scratch_cap, problem);
    return LINALG_OK;
}

linalg_status lg_line_problem_on(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS],
                                 const linalg_packed *packed, int64_t scratch_cap, lg_problem *problem) {
    if (line->problem.op == LINALG_GEMM) {
        LG_TRY(describe_gemm(line, tensors, packed, scratch_cap, problem));
    } else {
        linalg_call call = lg_line_solver_call(line, tensors);
        LG_TRY(lg_describe_solver(&call, tensors[LG_A].device, scratch_cap, problem));
    }
    if (!lg_is_empty(problem))
        lg_normalize(problem);
    return LINALG_OK;
}

static void *imaginary_address(int region, int64_t offset) {
    return (void *)(((int64_t)(region + 1) << 59) + offset); // NOLINT(performance-no-int-to-ptr): never dereferenced
}

linalg_status lg_line_problem(const lg_workload_line *line, int64_t scratch_cap, lg_problem *problem) {
    static _Thread_local linalg_packed packed;
    linalg_tensor tensors[LG_OPERANDS];
    lg_line_tensors(line, (linalg_device){LINALG_CPU, 0}, tensors);
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++) {
        const lg_operand stored = lg_stored_as(line, which);
        tensors[which].data = imaginary_address((int)stored, line->offsets[stored] * lg_size_of(tensors[which].dtype));
    }
    const lg_problem *p = &line->problem;
    packed = (linalg_packed){.tensor = lg_packed_layout(p->b_input, p->k, p->n),
                             .derived = imaginary_address(LG_OPERANDS, 0)};
    packed.tensor.data = imaginary_address(LG_B, 0);
    return lg_line_problem_on(line, tensors, line->packed ? &packed : NULL, scratch_cap, problem);
}
