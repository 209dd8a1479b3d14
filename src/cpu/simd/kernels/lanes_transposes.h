/* Interleaves a vector's worth of matrices, so that each element's lanes lie together, and takes them apart again. */
#ifndef LG_CPU_SIMD_KERNELS_LANES_TRANSPOSES_H
#define LG_CPU_SIMD_KERNELS_LANES_TRANSPOSES_H

#include "cpu/simd/kernels/shuffles.h"

#include "cpu/simd/kernels/lanes_lookahead.h"

/* An operand as runs of elements that are evenly spaced in memory. */
typedef struct {
    char *data;
    linalg_dtype dtype;
    int runs, length;
    int64_t step, run_step, matrix_step;
    const int32_t *places; /* in the interleaved matrix, of each element of each run */
} window;

/* Element (i, j) goes to i * `down` + j * `across`. `places` has room for every element. */
static window window_of(const lg_matrix *x, linalg_dtype dtype, int64_t rows, int64_t columns, int down, int across,
                        int32_t *places) {
    const bool by_rows = rows == 1 || (columns > 1 && lg_abs(x->column_stride) < lg_abs(x->row_stride));
    window w = {x->data,
                dtype,
                (int)(by_rows ? rows : columns),
                (int)(by_rows ? columns : rows),
                by_rows ? x->column_stride : x->row_stride,
                by_rows ? x->row_stride : x->column_stride,
                x->batch_strides[0],
                places};
    for (int run = 0; run < w.runs; run++)
        for (int i = 0; i < w.length; i++)
            *places++ = by_rows ? run * down + i * across : i * down + run * across;
    if (w.run_step == w.length * w.step) {
        w.length *= w.runs;
        w.runs = 1;
    }
    return w;
}

/* The last square overlaps the one before. On the way in, the lanes past `matrices` repeat the first. */
SPECIALIZED void move_squares(bool in, linalg_dtype dtype, char *first, const window *w, int matrices,
                              const int32_t *places, units *lane_matrix, lookahead *ahead) {
    const int64_t apart = w->matrix_step * lg_size_of(dtype);
    const int length = w->length;
    for (int start = 0; start < length; start += LANES) {
        const int at = (int)lg_min(start, length - LANES);
        char *corner = first + at * lg_size_of(dtype);
        units square[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = in ? load_reals(dtype, corner + (i < matrices ? i : 0) * apart) : lane_matrix[places[at + i]];
        transpose(square);
        look_ahead(ahead, ahead->steps_in_square);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            if (in)
                lane_matrix[places[at + i]] = square[i];
            else if (i < matrices)
                store_reals(dtype, square[i], corner + i * apart);
    }
}

SPECIALIZED void move_elements(bool in, unit *first, const window *w, const int32_t *places, units *lane_matrix) {
    const int64_t matrix_step = w->matrix_step;
    for (int i = 0; i < w->length; i++, first += w->step) {
        units lanes = in ? (units){0} : lane_matrix[places[i]];
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            if (in)
                lanes[lane] = first[lane * matrix_step];
            else
                first[lane * matrix_step] = lanes[lane];
        if (in)
            lane_matrix[places[i]] = lanes;
    }
}

static void move_slowly(bool in, char *first, const window *w, int matrices, const int32_t *places,
                        units *lane_matrix) {
    for (int i = 0; i < w->length; i++)
        for (int lane = 0; lane < (in ? LANES : matrices); lane++) {
            const int64_t at = lane * w->matrix_step + i * w->step;
            if (in)
                lane_matrix[places[i]][lane] =
                    lane < matrices ? (unit)lg_load(w->dtype, first, at) : lane_matrix[places[i]][0];
            else
                lg_store(w->dtype, first, at, lane_matrix[places[i]][lane]);
        }
}

SPECIALIZED void move(bool in, const window *w, int64_t matrix, int matrices, units *lane_matrix, lookahead *ahead) {
    for (int run = 0; run < w->runs && w->length > 0; run++) {
        char *first = w->data + (matrix * w->matrix_step + run * w->run_step) * lg_size_of(w->dtype);
        const int32_t *places = w->places + (int64_t)run * w->length;
        const bool whole = w->dtype == UNIT_DTYPE && matrices == LANES;
        if (w->step == 1 && w->length >= LANES && whole)
            move_squares(in, UNIT_DTYPE, first, w, LANES, places, lane_matrix, ahead);
        else if (w->step == 1 && w->length >= LANES)
            move_squares(in, w->dtype, first, w, matrices, places, lane_matrix, ahead);
        else if (!whole)
            move_slowly(in, first, w, matrices, places, lane_matrix);
        else
            move_elements(in, (unit *)first, w, places, lane_matrix);
    }
}

#endif
