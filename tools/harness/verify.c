#include "harness/verify.h"

#include "half/convert.h"
#include "harness/memory.h"
#include "harness/residuals.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_SAMPLES = 16, MOST_SEPARATE_READS = 1024 };

static const struct {
    long double roundoff, smallest, largest;
} formats[] = {[LINALG_F32] = {0x1p-24, 0x1p-149, FLT_MAX},
               [LINALG_F64] = {0x1p-53, 0x1p-1074, DBL_MAX},
               [LINALG_F16] = {0x1p-11, 0x1p-24, 65504},
               [LINALG_BF16] = {0x1p-8, 0x1p-133, 0x1.fep127}};

static double element_of(const trial_buffer *buffer, int64_t index) {
    return lg_load(buffer->dtype, buffer->host, index < buffer->period ? index : index % buffer->period);
}

static double vector_or(const trial *t, lg_operand which, int64_t matrix, int64_t row, int64_t column,
                        double otherwise) {
    return lg_has(&t->line.problem, which) ? trial_get(t, which, matrix, row, column) : otherwise;
}

static long double activated(linalg_activation activation, long double x) {
    if (activation == LINALG_NO_ACTIVATION || isinf(x))
        return activation != LINALG_NO_ACTIVATION && x < 0 ? 0 : x;
    switch (activation) {
    case LINALG_GELU: return x * erfcl(-x / sqrtl(2)) / 2;
    case LINALG_GELU_TANH: return x * (1 + tanhl(sqrtl(2 / M_PI) * (x + 0.044715L * x * x * x))) / 2;
    case LINALG_SILU: return x / (1 + expl(-x));
    default: return x < 0 ? 0 : x;
    }
}

/* By the steps that docs/api.md states, each rounded to float. */
static long double quantized_output(const trial *t, long double sum, int64_t matrix, int64_t row, int64_t column) {
    const lg_description *p = &t->line.problem;
    const lg_epilogue *e = &p->epilogue;
    const double bias = vector_or(t, LG_BIAS, matrix, row, column, 0);
    const double c = p->beta != 0 ? trial_get(t, LG_C, matrix, row, column) : 0;
    if (p->output == LINALG_I32)
        return activated(e->activation, sum + bias + c);
    const float scale = (float)vector_or(t, LG_A_SCALES, matrix, row, column, e->affine[LG_A].scale) *
                        (float)vector_or(t, LG_B_SCALES, matrix, row, column, e->affine[LG_B].scale);
    const float value = (float)activated(
        e->activation, fmaf((float)p->beta, (float)c, fmaf((float)sum, (float)p->alpha * scale, (float)bias)));
    if (!lg_is_int8(p->output))
        return value;
    const double lowest = p->output == LINALG_I8 ? -128 : 0;
    return fmin(fmax((double)rintf(value * (1 / e->output.scale)) + e->output.zero_point, lowest), lowest + 255);
}

reference reference_output(const trial *t, int64_t matrix, int64_t row, int64_t column) {
    const lg_description *p = &t->line.problem;
    const int64_t a = trial_index(t, LG_A, matrix, row, 0);
    const int64_t b = trial_index(t, LG_B, matrix, 0, column);
    const double a_zero = vector_or(t, LG_A_ZEROS, matrix, row, column, p->epilogue.affine[LG_A].zero_point);
    const double b_zero = vector_or(t, LG_B_ZEROS, matrix, row, column, p->epilogue.affine[LG_B].zero_point);
    reference sum = {0, 0};
    for (int64_t depth = 0; p->alpha != 0 && depth < p->k; depth++) {
        const long double term =
            (long double)(element_of(&t->buffer[LG_A], a + depth * p->operand[LG_A].column_stride) - a_zero) *
            (element_of(&t->buffer[LG_B], b + depth * p->operand[LG_B].row_stride) - b_zero);
        sum.value += term;
        sum.magnitude += fabsl(term);
    }
    if (lg_is_int8(p->input))
        return (reference){quantized_output(t, sum.value, matrix, row, column), sum.magnitude};
    const double scale = vector_or(t, LG_B_SCALES, matrix, row, column, p->epilogue.affine[LG_B].scale);
    const long double alpha = p->k > 0 ? (long double)p->alpha * scale : 0;
    const long double bias = vector_or(t, LG_BIAS, matrix, row, column, 0);
    const long double addend = p->beta != 0 ? (long double)p->beta * trial_get(t, LG_C, matrix, row, column) : 0;
    return (reference){activated(p->epilogue.activation, alpha * sum.value + bias + addend),
                       fabsl(alpha) * sum.magnitude + fabsl(bias) + fabsl(addend)};
}

/* A float sum of k terms is within k roundoffs. On the data of a trial its errors do not all lean one way, and the
   square root holds; the worst case would let a long product pass with terms missing. */
static long double tolerance(const lg_description *p, reference expected) {
    const linalg_dtype compute = lg_compute_dtype(p->input);
    const long double k = (long double)p->k;
    long double share = fminl(k + 8, 32 + sqrtl(k)) * formats[compute].roundoff;
    if (p->input == LINALG_F32 && p->precision == LINALG_PRECISION_TF32)
        share += 0x1p-9;
    const long double of_sum = share * expected.magnitude + (k + 1) * formats[compute].smallest;
    return of_sum + (fabsl(expected.value) + of_sum) * formats[p->output].roundoff + formats[p->output].smallest / 2;
}

static bool agrees(const lg_description *p, reference expected, double actual, bool exact) {
    if (isnan(expected.value))
        return isnan(actual);
    if (exact || lg_is_int8(p->input) || isinf(expected.value)) {
        double rounded;
        lg_store(p->output, &rounded, 0, (double)expected.value);
        return actual == lg_load(p->output, &rounded, 0);
    }
    if (isinf(actual))
        return (actual > 0 ? expected.value : -expected.value) + tolerance(p, expected) >= formats[p->output].largest;
    return fabsl(actual - expected.value) <= tolerance(p, expected);
}

typedef struct {
    int64_t matrix, row, column;
} position;

static position position_of(const lg_description *p, int64_t output) {
    return (position){output / p->n / p->m, output / p->n % p->m, output % p->n};
}

static linalg_status check_output(const trial *t, const char *copy, position at, bool exact, verdict *result) {
    const lg_description *p = &t->line.problem;
    const int64_t size = lg_size_of(p->output);
    const int64_t offset = trial_index(t, LG_D, at.matrix, at.row, at.column) * size;
    double fetched;
    if (!copy)
        LG_TRY(memory_copy(t->device, &fetched, t->buffer[LG_D].memory + offset, size));
    const double actual = lg_load(p->output, copy ? copy + offset : (const char *)&fetched, 0);
    const reference expected = reference_output(t, at.matrix, at.row, at.column);
    const double error = (double)(fabsl(actual - expected.value) / expected.magnitude);
    if (isfinite(error) && error > result->error)
        result->error = error;
    result->checked++;
    if (result->passed && !agrees(p, expected, actual, exact)) {
        result->passed = false;
        lg_text_add(&result->fault, "matrix %" PRId64 ", row %" PRId64 ", column %" PRId64 " is %.17g; expected %.17Lg",
                    at.matrix, at.row, at.column, actual, expected.value);
    }
    return LINALG_OK;
}

static linalg_status check_outputs(const trial *t, const char *copy, int64_t effort, bool exact, verdict *result) {
    const lg_description *p = &t->line.problem;
    const int64_t outputs = p->m * p->n * lg_batch_count(&p->batch);
    const int64_t samples = lg_max(lg_min(effort / (p->k + 1), copy ? outputs : MOST_SEPARATE_READS), FEWEST_SAMPLES);
    const int64_t last_matrix = outputs - p->m * p->n;
    const int64_t corners[] = {0, p->n - 1, last_matrix, outputs - p->n, last_matrix + p->n - 1, outputs - 1};
    generator random = t->random;
    for (int64_t i = 0; i < lg_min(samples, outputs); i++) {
        const int64_t output = samples >= outputs      ? i
                               : i < LG_COUNT(corners) ? corners[i]
                                                       : random_between(&random, 0, outputs - 1);
        LG_TRY(check_output(t, copy, position_of(p, output), exact, result));
    }
    return LINALG_OK;
}

/* Puts the view's old contents back into `copy`, which must then be as it was. */
static void check_surroundings(const trial *t, lg_operand which, char *copy, verdict *result) {
    which = lg_stored_as(&t->line, which);
    const lg_line_operand x = lg_operand_of(&t->line, which);
    const trial_buffer *buffer = &t->buffer[which];
    const int64_t size = lg_size_of(x.dtype);
    for (int64_t matrix = 0; matrix < lg_batch_count(&t->line.problem.batch); matrix++)
        for (int64_t row = 0; row < x.rows; row++) {
            int64_t index = trial_index(t, which, matrix, row, 0);
            for (int64_t column = 0; column < x.columns; column++, index += x.matrix->column_stride)
                memcpy(copy + index * size, buffer->host + index * size, (size_t)size);
        }
    if (result->passed && memcmp(copy, buffer->host, (size_t)(buffer->elements * size)) != 0) {
        result->passed = false;
        lg_text_add(&result->fault, "memory outside the output view was written");
    }
}

linalg_status trial_download(const trial *t, trial_outputs *outputs) {
    *outputs = (trial_outputs){0};
    LG_TRY(device_wait(t->device));
    for (lg_operand which = LG_D; which < LG_OPERANDS; which++) {
        const trial_buffer *buffer = &t->buffer[lg_stored_as(&t->line, which)];
        if (!trial_writes(t, which) || buffer->period < buffer->elements)
            continue;
        const int64_t bytes = buffer->elements * lg_size_of(buffer->dtype);
        LG_TRY(memory_allocate((linalg_device){LINALG_CPU, 0}, bytes, &outputs->of[which]));
        LG_TRY(memory_copy(t->device, outputs->of[which], buffer->memory, bytes));
    }
    return LINALG_OK;
}

void trial_outputs_free(trial_outputs *outputs) {
    for (int i = 0; i < LG_OPERANDS; i++)
        free(outputs->of[i]);
}

/* As many as the effort allows, spread from the last to the first. */
static void check_solver_matrices(const trial *t, const trial_outputs *outputs, int64_t effort, verdict *result) {
    const lg_description *p = &t->line.problem;
    const int64_t count = lg_is_empty(p) ? 0 : lg_batch_count(&p->batch);
    const int64_t samples = lg_min(count, lg_max(effort / (p->m * p->n * (p->n + p->k) + 1000), 2));
    for (int64_t i = 0; i < samples; i++)
        check_solver_matrix(t, outputs->of, count - 1 - i * (count - 1) / lg_max(samples - 1, 1), effort, result);
}

linalg_status trial_verify(const trial *t, int64_t effort, bool exact, verdict *result) {
    trial_outputs outputs;
    *result = (verdict){.passed = true};
    linalg_status status = trial_download(t, &outputs);
    if (status == LINALG_OK && t->line.problem.op == LINALG_GEMM)
        status = check_outputs(t, outputs.of[LG_D], effort, exact, result);
    else if (status == LINALG_OK)
        check_solver_matrices(t, &outputs, effort, result);
    for (lg_operand which = LG_D; status == LINALG_OK && which < LG_OPERANDS; which++)
        if (outputs.of[which] && (t->line.problem.op == LINALG_GEMM || t->buffer[LG_A].elements <= effort))
            check_surroundings(t, which, outputs.of[which], result);
    trial_outputs_free(&outputs);
    return status;
}

linalg_status trial_check(const trial *t, linalg_context *ctx, const char *route, int64_t effort, bool exact,
                          verdict *result) {
    LG_TRY(trial_restore_output(t));
    LG_TRY(trial_run(t, ctx, route));
    return trial_verify(t, effort, exact, result);
}
