#include "harness/trial.h"

#include "half/convert.h"
#include "harness/kinds.h"
#include "harness/memory.h"
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

bool trial_guards_outputs = true;

bool trial_writes(const trial *t, lg_operand which) {
    const lg_description *p = &t->line.problem;
    return lg_has(p, which) && lg_slot_of(p, which)->written;
}

lg_any_problem trial_problem(const trial *t) {
    lg_any_problem problem = {0};
    lg_line_problem_on(&t->line, t->tensor, t->packed, LG_DEFAULT_SCRATCH_CAP, &problem);
    return problem;
}

int64_t trial_index(const trial *t, lg_operand which, int64_t matrix, int64_t row, int64_t column) {
    which = lg_stored_as(&t->line, which);
    const lg_matrix *strides = lg_operand_of(&t->line, which).matrix;
    return t->buffer[which].origin + lg_batch_offset(&t->line.problem.batch, strides, matrix) +
           lg_element_offset(strides, row, column);
}

double trial_get(const trial *t, lg_operand which, int64_t matrix, int64_t row, int64_t column) {
    const trial_buffer *buffer = &t->buffer[lg_stored_as(&t->line, which)];
    return lg_load(buffer->dtype, buffer->host, trial_index(t, which, matrix, row, column) % buffer->period);
}

void trial_set(trial *t, lg_operand which, int64_t matrix, int64_t row, int64_t column, double value) {
    trial_buffer *buffer = &t->buffer[lg_stored_as(&t->line, which)];
    lg_store(buffer->dtype, buffer->host, trial_index(t, which, matrix, row, column) % buffer->period, value);
}

void trial_set_all(trial *t, lg_operand which, double value) {
    trial_buffer *buffer = &t->buffer[lg_stored_as(&t->line, which)];
    for (int64_t i = 0; i < buffer->period; i++)
        lg_store(buffer->dtype, buffer->host, i, value);
}

static double random_element(trial *t, lg_operand which) {
    const linalg_dtype dtype = t->buffer[which].dtype;
    if (which == LG_A_SCALES || which == LG_B_SCALES)
        return 0.25 + random_fraction(&t->random);
    if (lg_is_int8(dtype))
        return (double)(random_between(&t->random, 0, 255) - (dtype == LINALG_I8 ? 128 : 0));
    return dtype == LINALG_I32 ? (double)random_between(&t->random, -100000, 100000) : random_signed(&t->random);
}

static void randomize(trial *t, lg_operand which) {
    const lg_description *p = &t->line.problem;
    const lg_line_operand x = lg_operand_of(&t->line, which);
    trial_buffer *buffer = &t->buffer[which];
    const int64_t matrices = lg_batch_count(&p->batch);
    const bool is_read = which == LG_D   ? p->beta != 0 && !t->line.separate_c
                         : which == LG_C ? p->beta != 0
                                         : which >= LG_BIAS || p->alpha != 0;
    memset(buffer->host, 0xff, (size_t)(buffer->period * lg_size_of(x.dtype))); /* NaN in every real dtype */
    if (p->op != LINALG_GEMM)
        return;
    if (is_read && (buffer->period < buffer->elements || x.rows * x.columns * matrices > 64 * buffer->period))
        for (int64_t i = 0; i < buffer->period; i++)
            lg_store(x.dtype, buffer->host, i, random_element(t, which));
    else if (is_read)
        for (int64_t matrix = 0; matrix < matrices; matrix++)
            for (int64_t row = 0; row < x.rows; row++)
                for (int64_t column = 0; column < x.columns; column++)
                    trial_set(t, which, matrix, row, column, random_element(t, which));
}

static linalg_status open_buffer(trial *t, lg_operand which, int64_t period) {
    linalg_tensor *tensor = &t->tensor[which];
    const int64_t size = lg_size_of(tensor->dtype);
    const int64_t boundary = LG_OFFSET_BOUNDARY / size;
    const int64_t guard = trial_guards_outputs && (trial_writes(t, which) || t->line.in_place) ? boundary : 0;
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

linalg_status trial_open(trial *t, const lg_workload_line *line, linalg_context *ctx, uint64_t seed, int64_t period) {
    *t = (trial){.line = *line, .ctx = ctx, .device = ctx->device, .random = {seed}};
    lg_any_problem checked;
    LG_TRY(lg_line_problem(line, 0, &checked));
    lg_line_tensors(line, t->device, t->tensor);
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++)
        if (lg_has(&line->problem, which) && lg_stored_as(line, which) == which)
            LG_TRY(open_buffer(t, which, line->problem.op == LINALG_GEMM ? period : INT64_MAX));
    for (lg_operand which = LG_C; which <= LG_D; which++)
        t->tensor[which] = t->tensor[lg_stored_as(line, which)];
    if (line->problem.op != LINALG_GEMM)
        LG_TRY(trial_set_solver_inputs(t));
    return trial_upload(t);
}

void trial_close(trial *t) {
    linalg_packed_destroy(t->ctx, t->packed);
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
    for (lg_operand which = LG_D; which < LG_OPERANDS; which++)
        if (trial_writes(t, which))
            LG_TRY(upload_buffer(t->device, &t->buffer[lg_stored_as(&t->line, which)]));
    return device_wait(t->device);
}

linalg_status trial_upload(trial *t) {
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++)
        if (!trial_writes(t, which) && t->buffer[which].memory)
            LG_TRY(upload_buffer(t->device, &t->buffer[which]));
    if (t->line.packed) {
        const linalg_tensor *b = &t->tensor[LG_B];
        const int rows = b->ndim - 2;
        const linalg_tensor matrix = {b->data,
                                      b->device,
                                      b->dtype,
                                      2,
                                      {b->shape[rows], b->shape[rows + 1]},
                                      {b->strides[rows], b->strides[rows + 1]}};
        linalg_packed_destroy(t->ctx, t->packed);
        LG_TRY(linalg_pack(t->ctx, &matrix, t->line.transpose_b, &t->packed));
    }
    return trial_restore_output(t);
}

void trial_call(const trial *t, const char *route, lg_stored_call *stored) {
    lg_line_call(&t->line, t->tensor, t->packed, stored);
    stored->call.route = route ? route : stored->call.route;
}

linalg_status trial_run(const trial *t, linalg_context *ctx, const char *route) {
    lg_stored_call stored;
    trial_call(t, route, &stored);
    return linalg_run(ctx, &stored.call);
}

bool trial_takes_route(const trial *t, const linalg_context *ctx, const char *route) {
    lg_stored_call stored;
    trial_call(t, route, &stored);
    return linalg_scratch_size(ctx, &stored.call, &(size_t){0}) == LINALG_OK;
}
