#include "core/plan_key.h"

#include <string.h>

/* The small fields, in the key's first words. It has no padding, so that its bytes can be compared. */
typedef struct {
    uint16_t optional;
    uint8_t op, input, b_input, output, bias_dtype, activation, precision, batch_axes;
    uint8_t alpha, beta; /* 0, 1, or 2 for any other number */
    bool batch_invariant, has_zero_point[2], packed, has_derived;
    linalg_triangle triangle;
    uint8_t packed_dtype, unused[2];
} traits;

enum { TRAIT_WORDS = 3, IN_PACKED = LG_OPERANDS, REGION_BITS = 59 };
_Static_assert(sizeof(traits) == TRAIT_WORDS * sizeof(int64_t), "the traits fill their words");
_Static_assert(LG_OPERANDS <= 16 && IN_PACKED + 1 < 1 << (63 - REGION_BITS), "each operand has a bit and a region");

static uint8_t class_of(double scalar) {
    return scalar == 0 ? 0 : scalar == 1 ? 1 : 2;
}

/* Operands that start at the same address share a region. A query may leave any address NULL. */
static int64_t representative_address(const lg_problem *p, int operand) {
    const char *data = lg_matrix_in(p, operand)->data;
    if (p->packed && operand <= LG_B) {
        const linalg_tensor *whole = &p->packed->tensor;
        const uint64_t offset = (uintptr_t)data - (uintptr_t)whole->data;
        if (offset < (uint64_t)(whole->strides[1] * whole->shape[1] * lg_size_of(whole->dtype)))
            return ((int64_t)(IN_PACKED + 1) << REGION_BITS) + (int64_t)offset;
    }
    int region = data ? LG_A : operand == LG_D ? LG_C : operand;
    while (region < operand && !(lg_has(p, region) && lg_matrix_in(p, region)->data == data))
        region++;
    return ((int64_t)(region + 1) << REGION_BITS) + lg_alignment((uintptr_t)data, LG_SCRATCH_ALIGNMENT);
}

void lg_plan_key_of(const lg_problem *problem, lg_plan_key *key) {
    const lg_problem *p = problem;
    const traits t = {.optional = (uint16_t)p->optional,
                      .op = (uint8_t)p->op,
                      .input = (uint8_t)p->input,
                      .b_input = (uint8_t)p->b_input,
                      .output = (uint8_t)p->output,
                      .bias_dtype = (uint8_t)p->epilogue.bias_dtype,
                      .activation = (uint8_t)p->epilogue.activation,
                      .precision = (uint8_t)p->precision,
                      .batch_axes = (uint8_t)p->batch.axes,
                      .alpha = class_of(p->alpha),
                      .beta = class_of(p->beta),
                      .batch_invariant = p->batch_invariant,
                      .has_zero_point = {p->epilogue.affine[LG_A].zero_point, p->epilogue.affine[LG_B].zero_point},
                      .packed = p->packed,
                      .has_derived = p->packed && p->packed->derived,
                      .triangle = p->triangle,
                      .packed_dtype = p->packed ? (uint8_t)p->packed->tensor.dtype : 0};
    memcpy(key->words, &t, sizeof t);
    int64_t *word = key->words + TRAIT_WORDS;
    *word++ = p->m;
    *word++ = p->n;
    *word++ = p->k;
    *word++ = p->scratch_cap;
    for (int axis = 0; p->packed && axis < 2; axis++)
        *word++ = p->packed->tensor.shape[axis];
    for (int axis = 0; axis < p->batch.axes; axis++)
        *word++ = p->batch.shape[axis];
    for (int operand = LG_A; operand < lg_operand_count(p); operand++) {
        if (!lg_has(p, operand))
            continue;
        const lg_matrix *x = lg_matrix_in(p, operand);
        *word++ = representative_address(p, operand);
        *word++ = x->row_stride;
        *word++ = x->column_stride;
        for (int axis = 0; axis < p->batch.axes; axis++)
            *word++ = x->batch_strides[axis];
    }
    key->length = (int)(word - key->words);
}

static char *as_pointer(int64_t address) {
    return (char *)address; // NOLINT(performance-no-int-to-ptr): never dereferenced
}

void lg_problem_of_key(const lg_plan_key *key, lg_keyed_problem *rebuilt) {
    traits t;
    memcpy(&t, key->words, sizeof t);
    const int64_t *word = key->words + TRAIT_WORDS;
    lg_problem *p = &rebuilt->problem;
    *p = (lg_problem){
        .op = t.op,
        .input = t.input,
        .b_input = t.b_input,
        .output = t.output,
        .batch = {t.batch_axes},
        .alpha = t.alpha,
        .beta = t.beta,
        .precision = t.precision,
        .batch_invariant = t.batch_invariant,
        .epilogue = {t.bias_dtype, t.activation, {{1, t.has_zero_point[LG_A]}, {1, t.has_zero_point[LG_B]}}, {1, 0}},
        .triangle = t.triangle,
        .optional = t.optional};
    p->m = *word++;
    p->n = *word++;
    p->k = *word++;
    p->scratch_cap = *word++;
    if (t.packed) {
        rebuilt->packed = (linalg_packed){.tensor = lg_packed_layout(t.packed_dtype, word[0], word[1]),
                                          .derived = t.has_derived ? LG_NOWHERE : NULL};
        rebuilt->packed.tensor.data = as_pointer((int64_t)(IN_PACKED + 1) << REGION_BITS);
        p->packed = &rebuilt->packed;
        word += 2;
    }
    for (int axis = 0; axis < p->batch.axes; axis++)
        p->batch.shape[axis] = *word++;
    for (int operand = LG_A; operand < lg_operand_count(p); operand++) {
        if (!lg_has(p, operand))
            continue;
        lg_matrix *x = lg_matrix_of(p, operand);
        x->data = as_pointer(*word++);
        x->row_stride = *word++;
        x->column_stride = *word++;
        for (int axis = 0; axis < p->batch.axes; axis++)
            x->batch_strides[axis] = *word++;
    }
}
