/* What each operator takes. Validation, workload lines, the test harness and the bindings all read this table. */
#ifndef LG_SIGNATURE_H
#define LG_SIGNATURE_H

#include "core/problem.h"

typedef enum { LG_ONE, LG_M, LG_N, LG_K, LG_RANK } lg_extent;

typedef struct {
    const char *name; /* NULL if the operator has no such operand */
    int axes;         /* beside the batch's */
    lg_extent rows, columns;
    bool written, optional;
} lg_slot;

typedef enum {
    LG_TAKES_UPPER = 1,
    LG_TAKES_RIGHT = 2,
    LG_TAKES_TRANSPOSE = 4,
    LG_TAKES_UNIT_DIAGONAL = 8,
    LG_TAKES_ALPHA = 16,
    LG_TAKES_BETA = 32
} lg_setting;

typedef struct {
    const char *name;
    unsigned settings;
    lg_slot slot[LG_OPERANDS];
} lg_signature;

extern const lg_signature lg_signatures[LG_OPERATOR_COUNT];

static inline const lg_slot *lg_slot_of(const lg_problem *p, int operand) {
    return &lg_signatures[p->op].slot[operand];
}

static inline bool lg_is_rectangular(linalg_operator op) {
    return lg_signatures[op].slot[LG_A].rows == LG_M;
}

static inline bool lg_has_right_hand_sides(linalg_operator op) {
    return lg_signatures[op].slot[LG_B].name != NULL;
}

/* The input that an output may take the place of. */
static inline lg_operand lg_replaceable_input(linalg_operator op) {
    return lg_has_right_hand_sides(op) ? LG_B : LG_A;
}

typedef struct {
    int64_t rows, columns;
} lg_shape;

/* Whether the output is the same view as the input, and is allowed to be. */
bool lg_replaces(const lg_problem *p, int output, int input);

/* A vector is a column. */
lg_shape lg_shape_of(const lg_problem *p, int operand);

#endif
