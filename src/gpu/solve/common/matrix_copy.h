/* Describes the copy of one matrix in a team's shared memory. A team is the threads that share a matrix. `lines` are
   what is contiguous there: the matrix's rows or its columns. */
#ifndef LG_GPU_SOLVE_COMMON_MATRIX_COPY_H
#define LG_GPU_SOLVE_COMMON_MATRIX_COPY_H

#include "gpu/runtime/launcher.h"
#include "ops/solve/passes.h"

typedef struct {
    char *data;
    int64_t line_stride, element_stride, matrix_stride; /* in elements */
    int lines, length;
    int padded_lines, padded_length; /* a load fills the padding as an identity would be */
    int first, pitch;                /* in elements of the team's memory */
    lg_band band;                    /* of the copy, taken as row-major; the rest is zero */
    bool leaves_rest;                /* a store does not write those zeros */
    bool sorted;                     /* a store permutes by the team's order */
    int factor;                      /* which of the team's factors a store multiplies by */
    const char *end;                 /* of the operand, for a load */

    bool across, by_chunks; /* the copy transposes; threads take 16 bytes each */
    int groups;             /* of threads, which take every so many matrices */
    lg_divisor units, inner;
} lg_matrix_copy;

/* Completes a copy whose other fields are set, for a block of `threads`. Chunks need a matrix that is `aligned`. */
void lg_plan_matrix_copy(lg_matrix_copy *copy, linalg_dtype dtype, int threads, bool aligned);

/* With no padding, all in its band. */
static inline lg_matrix_copy lg_copy_of_rows(lg_matrix x, int64_t rows, int64_t columns, int first, int pitch) {
    const lg_matrix_copy copy = {
        x.data,       x.row_stride, x.column_stride, x.batch_strides[0],     (int)rows, (int)columns, (int)rows,
        (int)columns, first,        pitch,           {-INT32_MAX, INT32_MAX}};
    return copy;
}

/* A team's memory begins with its factors. */
enum { LG_TEAM_FACTORS = 4 };

#endif
