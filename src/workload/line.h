/* One line of a workload file, in the format that docs/workloads.md describes. */
#ifndef LG_WORKLOAD_LINE_H
#define LG_WORKLOAD_LINE_H

#include "base/text.h"
#include "ops/description.h"

enum { LG_WORKLOAD_VERSION = 1, LG_ROUTE_NAME_SIZE = 48, LG_OFFSET_BOUNDARY = 256 };

typedef struct {
    lg_description problem;       /* in the caller's orientation, without data */
    int64_t offsets[LG_OPERANDS]; /* elements past a boundary of LG_OFFSET_BOUNDARY bytes */
    bool transpose_a, transpose_b;
    bool separate_c, packed;
    bool in_place;                  /* a solver's first output takes the place of an input */
    char route[LG_ROUTE_NAME_SIZE]; /* forced, unless empty */
    int64_t calls;
} lg_workload_line;

typedef struct {
    const lg_matrix *matrix;
    int64_t rows, columns;
    linalg_dtype dtype;
    bool transposed; /* in storage */
} lg_line_operand;

extern const char *const lg_precision_names[LINALG_PRECISION_TF32 + 1];
extern const char *const lg_activation_names[LINALG_SILU + 1];

/* The defaults that depend on A's dtype: "u8" means unsigned A with signed B, and both go into int32. */
static inline linalg_dtype lg_default_b_dtype(linalg_dtype input) {
    return input == LINALG_U8 ? LINALG_I8 : input;
}

static inline linalg_dtype lg_default_output_dtype(linalg_dtype input) {
    return lg_is_int8(input) ? LINALG_I32 : input;
}

static inline linalg_dtype lg_default_bias_dtype(linalg_dtype output) {
    return lg_is_int8(output) ? LINALG_F32 : output;
}

static inline lg_operand lg_stored_as(const lg_workload_line *line, lg_operand which) {
    if (which == LG_D && line->in_place)
        return lg_replaceable_input(line->problem.op);
    return which == LG_C && !line->separate_c ? LG_D : which;
}

lg_line_operand lg_operand_of(const lg_workload_line *line, lg_operand which);

static inline const char *lg_forced_route(const lg_workload_line *line) {
    return line->route[0] ? line->route : NULL;
}

/* The strides that an operand has when its line gives none: dense, in the line's layout. */
lg_matrix lg_default_strides(const lg_batch *batch, lg_line_operand operand);

lg_workload_line lg_workload_line_of(const lg_description *problem, const char *forced_route);

/* Leaves out the keys that have their default values. */
lg_text lg_format_workload_line(const lg_workload_line *line);

#endif
