/* What each operator takes. Validation, the planner, workload lines and the test harness all read this table. */
#ifndef LG_OPS_OPERATORS_H
#define LG_OPS_OPERATORS_H

#include "base/arithmetic.h"
#include "plan/problem.h"

#include <assert.h>

#include <linalg/call.h>

enum { LG_OPERATOR_COUNT = LINALG_LSTSQ + 1 };

/* Sets of operators. */
#define LG_OP(name) (1U << LINALG_##name)
static_assert(LG_OPERATOR_COUNT - 1 < LG_MOST_OPERATORS && LG_MOST_OPERATORS <= 32,
              "a set of operators fits an unsigned");

/* Every role that an operand can have. From LG_BIAS to LG_B_ZEROS they are GEMM's vectors, which broadcast to D and
   vary along its rows or its columns. */
typedef enum {
    LG_A,
    LG_B,
    LG_C,
    LG_D,
    LG_BIAS,
    LG_A_SCALES,
    LG_B_SCALES,
    LG_A_ZEROS,
    LG_B_ZEROS,
    LG_SECOND,
    LG_VALUES,
    LG_PIVOTS,
    LG_INFO,
    LG_FOUND_RANK,
    LG_OPERANDS,
    LG_GEMM_OPERANDS = LG_SECOND
} lg_operand;
static_assert(LG_OPERANDS <= 32, "a set of operands fits an unsigned");

/* For a description, and for each family's problem. */
#define lg_is(problem, operators) ((bool)((operators) >> (problem)->op & 1))
#define lg_has(problem, operand) ((bool)((problem)->operands >> (operand) & 1))
#define lg_rank(problem) lg_min((problem)->m, (problem)->n)
#define lg_slot_of(problem, operand) (&lg_operators[(problem)->op].slot[operand])
#define lg_shape_of(problem, operand)                                                                                  \
    lg_operand_shape((problem)->op, operand, (problem)->m, (problem)->n, (problem)->k, (problem)->triangle)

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
    LG_TAKES_BETA = 32,
    LG_TAKES_RCOND = 64
} lg_setting;

typedef struct {
    const char *name;
    const struct lg_family *family;
    unsigned settings;
    lg_slot slot[LG_OPERANDS];
} lg_operator;

extern const lg_operator lg_operators[LG_OPERATOR_COUNT];

static inline bool lg_is_rectangular(linalg_operator op) {
    return lg_operators[op].slot[LG_A].rows == LG_M;
}

static inline bool lg_has_right_hand_sides(linalg_operator op) {
    return lg_operators[op].slot[LG_B].columns == LG_K;
}

/* Whether k is a size of its own: of syrk's sums, or the number of orgqr's reflectors. */
static inline bool lg_has_inner_size(linalg_operator op) {
    return op == LINALG_SYRK || op == LINALG_ORGQR;
}

static inline bool lg_holds_integers(int operand) {
    return operand >= LG_PIVOTS;
}

/* The input that an output may take the place of. */
static inline lg_operand lg_replaceable_input(linalg_operator op) {
    return op == LINALG_GEMM ? LG_C : lg_has_right_hand_sides(op) ? LG_B : LG_A;
}

typedef struct {
    int64_t rows, columns;
} lg_shape;

/* A vector is a column. */
lg_shape lg_operand_shape(linalg_operator op, int operand, int64_t m, int64_t n, int64_t k, linalg_triangle triangle);

#endif
