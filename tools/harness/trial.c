#include "harness/trial.h"

#include "core/context.h"
#include "core/normalize.h"
#include "core/tensor.h"
#include "half/convert.h"
#include "harness/memory.h"

#include <stdlib.h>
#include <string.h>

static const char *const operand_names[LG_OPERANDS] = {"a", "b", "c", "d"};

static lg_operand stored_as(const lg_workload_line *line, lg_operand which) {
    return which == LG_C && !line->separate_c ? LG_D : which;
}

static lg_gemm_call call_of(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS]) {
    return (lg_gemm_call){&tensors[LG_A],
                          &tensors[LG_B],
                          &tensors[LG_C],
                          &tensors[LG_D],
                          "a",
                          "b",
                          "d",
                          .alpha = line->problem.alpha,
                          .beta = line->problem.beta,
                          .transpose_a = line->transpose_a,
                          .transpose_b = line->transpose_b,
                          .precision = line->problem.precision};
}

linalg_status line_tensors(const lg_workload_line *line, linalg_device device, linalg_tensor tensors[LG_OPERANDS]) {
    const lg_batch *batch = &line->problem.batch;
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++) {
        const lg_line_operand x = lg_operand_of(line, stored_as(line, which));
        linalg_tensor *tensor = &tensors[which];
        *tensor = (linalg_tensor){.device = device, .dtype = x.dtype, .ndim = batch->axes + 2};
        for (int axis = 0; axis < batch->axes; axis++) {
            tensor->shape[batch->axes - 1 - axis] = batch->shape[axis];
            tensor->strides[batch->axes - 1 - axis] = x.matrix->batch_strides[axis];
        }
        tensor->shape[batch->axes + x.transposed] = x.rows;
        tensor->shape[batch->axes + !x.transposed] = x.columns;
        tensor->strides[batch->axes + x.transposed] = x.matrix->row_stride;
        tensor->strides[batch->axes + !x.transposed] = x.matrix->column_stride;
        LG_TRY(lg_check_descriptor(tensor, operand_names[stored_as(line, which)], 2));
    }
    const lg_gemm_call call = call_of(line, tensors);
    return lg_check_gemm_call(&call, device);
}

static lg_gemm problem_of(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS], int64_t scratch_cap) {
    const lg_gemm_call call = call_of(line, tensors);
    lg_gemm problem;
    lg_gemm_from_call(&call, scratch_cap, &problem);
    if (!lg_gemm_is_empty(&problem))
        lg_gemm_normalize(&problem);
    return problem;
}

linalg_status line_problem(const lg_workload_line *line, int64_t scratch_cap, lg_gemm *problem) {
    linalg_tensor tensors[LG_OPERANDS];
    LG_TRY(line_tensors(line, (linalg_device){LINALG_CPU, 0}, tensors));
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++) {
        const lg_operand stored = stored_as(line, which);
        const int64_t address =
            ((int64_t)(stored + 1) << 60) + line->offsets[stored] * lg_size_of(tensors[which].dtype);
        tensors[which].data = (void *)address; // NOLINT(performance-no-int-to-ptr): never dereferenced
    }
    *problem = problem_of(line, tensors, scratch_cap);
    return LINALG_OK;
}

lg_gemm trial_problem(const trial *t) {
    return problem_of(&t->line, t->tensor, LG_DEFAULT_SCRATCH_CAP);
}

int64_t trial_index(const trial *t, lg_operand which, int64_t matrix, int64_t row, int64_t column) {
    which = stored_as(&t->line, which);
    const lg_matrix *strides = lg_operand_of(&t->line, which).matrix;
    return t->buffer[which].origin + lg_batch_offset(&t->line.problem.batch, strides, matrix) +
           lg_element_offset(strides, row, column);
}

double trial_get(const trial *t, lg_operand which, int64_t matrix, int64_t row, int64_t column) {
    const trial_buffer *buffer = &t->buffer[stored_as(&t->line, which)];
    return lg_load(buffer->dtype, buffer->host, trial_index(t, which, matrix, row, column) % buffer->period);
}

void trial_set(trial *t, lg_operand which, int64_t matrix, int64_t row, int64_t column, double value) {
    trial_buffer *buffer = &t->buffer[stored_as(&t->line, which)];
    lg_store(buffer->dtype, buffer->host, trial_index(t, which, matrix, row, column) % buffer->period, value);
}

void trial_set_all(trial *t, lg_operand which, double value) {
    trial_buffer *buffer = &t->buffer[stored_as(&t->line, which)];
    for (int64_t i = 0; i < buffer->period; i++)
        lg_store(buffer->dtype, buffer->host, i, value);
}

static void randomize(trial *t, lg_operand which) {
    const lg_gemm *p = &t->line.problem;
    const lg_line_operand x = lg_operand_of(&t->line, which);
    trial_buffer *buffer = &t->buffer[which];
    const int64_t matrices = lg_batch_count(&p->batch);
    const bool is_read = which == LG_D   ? p->beta != 0 && !t->line.separate_c
                         : which == LG_C ? p->beta != 0
                                         : p->alpha != 0;
    memset(buffer->host, 0xff, (size_t)(buffer->period * lg_size_of(x.dtype))); /* NaN in every dtype */
    if (is_read && (buffer->period < buffer->elements || x.rows * x.columns * matrices > 64 * buffer->period))
        for (int64_t i = 0; i < buffer->period; i++)
            lg_store(x.dtype, buffer->host, i, random_signed(&t->random));
    else if (is_read)
        for (int64_t matrix = 0; matrix < matrices; matrix++)
            for (int64_t row = 0; row < x.rows; row++)
                for (int64_t column = 0; column < x.columns; column++)
                    trial_set(t, which, matrix, row, column, random_signed(&t->random));
}

static linalg_status open_buffer(trial *t, lg_operand which, int64_t period) {
    linalg_tensor *tensor = &t->tensor[which];
    const int64_t size = lg_size_of(tensor->dtype);
    const int64_t boundary = LG_OFFSET_BOUNDARY / size;
    const int64_t guard = which == LG_D ? boundary : 0;
    int64_t below = 0;
    int64_t above = 0;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        const int64_t reach = lg_max(tensor->shape[axis] - 1, 0) * tensor->strides[axis];
        below += lg_max(-reach, 0);
        above += lg_max(reach, 0);
    }
    trial_buffer *buffer = &t->buffer[which];
    buffer->dtype = tensor->dtype;
    buffer->origin = guard + lg_round_up(below, boundary) + t->line.offsets[which];
    buffer->elements = buffer->origin + above + 1 + guard;
    buffer->period = lg_min(buffer->elements, period);
    LG_TRY(memory_allocate(t->device, buffer->elements * size, &buffer->memory));
    LG_TRY(memory_allocate((linalg_device){LINALG_CPU, 0}, buffer->period * size, &buffer->host));
    tensor->data = buffer->memory + buffer->origin * size;
    randomize(t, which);
    return LINALG_OK;
}

linalg_status trial_open(trial *t, const lg_workload_line *line, linalg_device device, uint64_t seed, int64_t period) {
    *t = (trial){.line = *line, .device = device, .random = {seed}};
    LG_TRY(line_tensors(line, device, t->tensor));
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++)
        if (stored_as(line, which) == which)
            LG_TRY(open_buffer(t, which, period));
    t->tensor[LG_C] = t->tensor[stored_as(line, LG_C)];
    return trial_upload(t);
}

void trial_close(trial *t) {
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++) {
        memory_free(t->device, t->buffer[which].memory);
        free(t->buffer[which].host);
    }
}

static linalg_status upload_buffer(linalg_device device, const trial_buffer *buffer) {
    const int64_t size = lg_size_of(buffer->dtype);
    LG_TRY(memory_copy(device, buffer->memory, buffer->host, buffer->period * size));
    for (int64_t filled = buffer->period; filled < buffer->elements; filled *= 2)
        LG_TRY(memory_copy(device, buffer->memory + filled * size, buffer->memory,
                           lg_min(filled, buffer->elements - filled) * size));
    return LINALG_OK;
}

linalg_status trial_restore_output(const trial *t) {
    LG_TRY(upload_buffer(t->device, &t->buffer[LG_D]));
    return device_wait(t->device);
}

linalg_status trial_upload(const trial *t) {
    for (lg_operand which = LG_A; which < LG_D; which++)
        if (t->buffer[which].memory)
            LG_TRY(upload_buffer(t->device, &t->buffer[which]));
    return trial_restore_output(t);
}

static linalg_gemm_options options_of(const trial *t, const char *route) {
    return (linalg_gemm_options){.size = sizeof(linalg_gemm_options),
                                 .alpha = &t->line.problem.alpha,
                                 .beta = &t->line.problem.beta,
                                 .transpose_a = t->line.transpose_a,
                                 .transpose_b = t->line.transpose_b,
                                 .precision = t->line.problem.precision,
                                 .route = route ? route : lg_forced_route(&t->line)};
}

linalg_status trial_run(const trial *t, linalg_context *ctx, const char *route) {
    const linalg_gemm_options options = options_of(t, route);
    return linalg_gemm_ex(ctx, &t->tensor[LG_A], &t->tensor[LG_B], &t->tensor[LG_C], &t->tensor[LG_D], &options);
}

bool trial_takes_route(const trial *t, const linalg_context *ctx, const char *route) {
    const linalg_gemm_options options = options_of(t, route);
    size_t bytes = 0;
    return linalg_gemm_scratch_size(ctx, &t->tensor[LG_A], &t->tensor[LG_B], &t->tensor[LG_C], &t->tensor[LG_D],
                                    &options, &bytes) == LINALG_OK;
}
