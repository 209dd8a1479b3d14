/* A sheet is a team's copy of one matrix: lines of elements, which are its rows or its columns. */
#ifndef LG_GPU_SOLVE_COMMON_MATRIX_COPY_H
#define LG_GPU_SOLVE_COMMON_MATRIX_COPY_H

#include "gpu/runtime/launcher.h"
#include "ops/solve/passes.h"

typedef struct {
    char *data;
    int64_t line_stride, element_stride, matrix_stride; /* in elements */
    int lines, length;
    int padded_lines, padded_length; /* a load fills the padding as an identity would be */
    int first, pitch;                /* in the team's reals */
    lg_band band;                    /* with lines as rows; the rest is zero */
    bool leaves_rest;                /* a store does not write those zeros */
    bool sorted;                     /* a store takes the lines in the team's order */
    int factor;                      /* which of the team's factors a store multiplies by */
    const char *end;                 /* of the operand, for a load */

    bool across, by_chunks; /* threads follow memory from line to line; or take 16 bytes each */
    int groups;             /* of threads, which take every so many matrices */
    lg_divisor units, inner;
} lg_sheet;

/* Completes a sheet whose other fields are set, for a block of `threads`. Chunks need lines that are `aligned`. */
void lg_plan_sheet(lg_sheet *sheet, linalg_dtype dtype, int threads, bool aligned);

/* With no padding, all in its band. */
static inline lg_sheet lg_sheet_of_rows(lg_matrix x, int64_t rows, int64_t columns, int first, int pitch) {
    const lg_sheet sheet = {
        x.data,       x.row_stride, x.column_stride, x.batch_strides[0],     (int)rows, (int)columns, (int)rows,
        (int)columns, first,        pitch,           {-INT32_MAX, INT32_MAX}};
    return sheet;
}

/* A team's memory begins with its factors. */
enum { LG_TEAM_FACTORS = 4 };

#endif
