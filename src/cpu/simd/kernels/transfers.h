/* The solvers' passes that copy and inspect matrices, for the unit that the including file has defined. */
#ifndef LG_CPU_SIMD_KERNELS_TRANSFERS_H
#define LG_CPU_SIMD_KERNELS_TRANSFERS_H

#include "cpu/simd/kernels/shuffles.h"
#include "ops/solve/passes.h"

/* The same transfer, turned so that the destination's smaller stride is innermost, unless that axis is short. */
static lg_transfer by_rows(const lg_transfer *given) {
    lg_transfer t = *given;
    if (lg_min(t.rows, t.columns) < 8 ? t.columns < t.rows : lg_abs(t.to.row_stride) < lg_abs(t.to.column_stride)) {
        t.to = lg_transposed(t.to);
        t.from = lg_transposed(t.from);
        t.rows = given->columns;
        t.columns = given->rows;
        t.band = (lg_band){-given->band.highest, -given->band.lowest};
    }
    return t;
}

typedef struct {
    int64_t first, end;
} span;

static span within(lg_band band, int64_t row, span columns) {
    const int64_t first = lg_min(lg_max(row + band.lowest, columns.first), columns.end);
    return (span){first, lg_max(lg_min(row + band.highest + 1, columns.end), first)};
}

/* The factor is a power of two that a unit can hold. */
SPECIALIZED void copy_run(linalg_dtype to_dtype, linalg_dtype from_dtype, char *to, int64_t to_step, const char *from,
                          int64_t from_step, span run, unit factor) {
    int64_t i = run.first;
    for (; to_step == 1 && from_step == 1 && i + LANES <= run.end; i += LANES)
        store_reals(to_dtype, load_reals(from_dtype, from + i * lg_size_of(from_dtype)) * factor,
                    to + i * lg_size_of(to_dtype));
    for (; i < run.end; i++)
        lg_store(to_dtype, to, i * to_step, (unit)lg_load(from_dtype, from, i * from_step) * factor);
}

SPECIALIZED void fill_run(linalg_dtype dtype, char *to, int64_t step, span run, double value) {
    if (value == 0 && step == 1)
        memset(to + run.first * lg_size_of(dtype), 0, (size_t)((run.end - run.first) * lg_size_of(dtype)));
    else
        for (int64_t i = run.first; i < run.end; i++)
            lg_store(dtype, to, i * step, value);
}

SPECIALIZED char *element_in(const lg_matrix *x, linalg_dtype dtype, int64_t matrix, int64_t row, int64_t column) {
    return x->data + (matrix * x->batch_strides[0] + lg_element_offset(x, row, column)) * lg_size_of(dtype);
}

SPECIALIZED void transfer_block(linalg_dtype to_dtype, linalg_dtype from_dtype, const lg_transfer *t,
                                const lg_treatment *how, int64_t matrix, span rows, span columns) {
    const int64_t step = t->to.column_stride;
    const bool moves = !lg_stays(t, how->factor);
    for (int64_t row = rows.first; row < rows.end; row++) {
        const span run = within(how->band, row, columns);
        char *to = element_in(&t->to, to_dtype, matrix, row, 0);
        if (run.first < run.end && moves)
            copy_run(to_dtype, from_dtype, to, step, element_in(&t->from, from_dtype, matrix, row, 0),
                     t->from.column_stride, run, (unit)how->factor);
        if (how->rest != LG_LEAVE && run.first > columns.first)
            fill_run(to_dtype, to, step, (span){columns.first, run.first}, how->zero);
        if (how->rest != LG_LEAVE && run.end < columns.end)
            fill_run(to_dtype, to, step, (span){run.end, columns.end}, how->zero);
        if (how->rest == LG_IDENTITY && row >= columns.first && row < columns.end)
            lg_store(to_dtype, to, row * step, 1);
    }
}

/* The source lies by columns. */
SPECIALIZED void transfer_square(linalg_dtype to_dtype, linalg_dtype from_dtype, const lg_transfer *t, unit factor,
                                 int64_t matrix, int64_t row, int64_t column) {
    const char *from = element_in(&t->from, from_dtype, matrix, row, column);
    char *to = element_in(&t->to, to_dtype, matrix, row, column);
    const int64_t from_step = t->from.column_stride * lg_size_of(from_dtype);
    const int64_t to_step = t->to.row_stride * lg_size_of(to_dtype);
    units square[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++)
        square[i] = load_reals(from_dtype, from + i * from_step);
    transpose(square);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        store_reals(to_dtype, square[i] * factor, to + i * to_step);
}

/* A copy that turns the matrix goes by bands of rows, with whole squares wherever all of one is to be moved. The last
   band and the last square step back over their neighbours, which is quicker than single elements. */
SPECIALIZED void transfer_matrix(linalg_dtype to_dtype, linalg_dtype from_dtype, const lg_transfer *t, int64_t matrix) {
    const lg_treatment how = lg_treatment_of(t, matrix);
    const bool turns =
        t->to.column_stride == 1 && t->from.row_stride == 1 && t->from.column_stride != 1 && t->rows >= LANES;
    for (int64_t first = 0; first < t->rows; first += LANES) {
        const int64_t row = turns ? lg_min(first, t->rows - LANES) : first;
        const span rows = {first, lg_min(first + LANES, t->rows)};
        span squares = within(how.band, row, within(how.band, rows.end - 1, (span){0, t->columns}));
        squares.end = turns && squares.end - squares.first >= LANES ? squares.end : squares.first;
        for (int64_t column = squares.first; column < squares.end; column += LANES)
            transfer_square(to_dtype, from_dtype, t, (unit)how.factor, matrix, row,
                            lg_min(column, squares.end - LANES));
        const span rest[] = {{0, squares.end > squares.first ? squares.first : t->columns}, {squares.end, t->columns}};
        for (int i = 0; i <= (squares.end > squares.first); i++)
            transfer_block(to_dtype, from_dtype, t, &how, matrix, rows, rest[i]);
    }
}

SPECIALIZED void transfer_to_units(linalg_dtype from_dtype, const lg_transfer *t, int64_t matrix) {
    transfer_matrix(UNIT_DTYPE, from_dtype, t, matrix);
}

/* Into FP16 or BF16 comes a float, or another element of the same matrix. */
SPECIALIZED void transfer_from_units(linalg_dtype to_dtype, const lg_transfer *t, int64_t matrix) {
    if (t->from_dtype == to_dtype)
        transfer_matrix(to_dtype, to_dtype, t, matrix);
    else
        transfer_matrix(to_dtype, UNIT_DTYPE, t, matrix);
}

/* Pivots pass through unchanged, as floats. */
void KERNEL(transfer, KIND)(const lg_transfer *transfer) {
    const lg_transfer t = by_rows(transfer);
    for (int64_t matrix = 0; matrix < t.count; matrix++)
        if (t.to_dtype != UNIT_DTYPE)
            WITH_DTYPE(t.to_dtype, transfer_from_units, &t, matrix);
        else
            WITH_DTYPE(t.from_dtype, transfer_to_units, &t, matrix);
}

/* By their bits, so that NaN is the largest and the loop vectorizes. */
SPECIALIZED double largest_in(linalg_dtype dtype, const char *line, int64_t step, span run) {
    if (dtype != LINALG_F64) {
        int32_t bits = 0;
        for (int64_t i = run.first; i < run.end; i++) {
            const float value = (float)lg_load(dtype, line, i * step);
            const int32_t size = (int32_t)(lg_float_bits(value) & INT32_MAX);
            bits = size > bits ? size : bits;
        }
        return lg_float_from_bits((uint32_t)bits);
    }
    int64_t largest = 0;
    for (int64_t i = run.first; i < run.end; i++) {
        int64_t bits = 0;
        memcpy(&bits, line + i * step * (int64_t)sizeof bits, sizeof bits);
        largest = lg_max(largest, bits & INT64_MAX);
    }
    double value = 0;
    memcpy(&value, &largest, sizeof value);
    return value;
}

SPECIALIZED double largest_in_row(linalg_dtype dtype, const lg_transfer *t, int64_t matrix, int64_t row) {
    const char *line = element_in(&t->from, dtype, matrix, row, 0);
    const span run = within(t->band, row, (span){0, t->columns});
    return t->from.column_stride == 1 ? largest_in(dtype, line, 1, run)
                                      : largest_in(dtype, line, t->from.column_stride, run);
}

void KERNEL(inspect, KIND)(const lg_transfer *source) {
    const lg_transfer t = by_rows(source);
    for (int64_t matrix = 0; matrix < t.count; matrix++) {
        double largest = 0;
        for (int64_t row = 0; row < t.rows && t.columns > 0 && !isnan(largest); row++) {
            const double found = WITH_DTYPE(t.from_dtype, largest_in_row, &t, matrix, row);
            largest = found <= largest ? largest : found;
        }
        t.health.largest[matrix] = largest;
    }
}

static double scale_of_column(const unit *column, int64_t rows) {
    unit largest = 0;
    unit least = INFINITY;
#pragma omp simd reduction(max : largest) reduction(min : least)
    for (int64_t i = 0; i < rows; i++) {
        const unit size = column[i] < 0 ? -column[i] : column[i];
        const unit unless_zero = size > 0 ? size : INFINITY;
        largest = size > largest ? size : largest;
        least = unless_zero < least ? unless_zero : least;
    }
    return lg_scale_of_column(largest, least, sizeof largest == sizeof(double));
}

void KERNEL(scale_columns, KIND)(const lg_column_scaling *scaling) {
    const lg_column_scaling *s = scaling;
    for (int64_t matrix = 0; matrix < s->count; matrix++)
        for (int64_t j = 0; j < s->columns; j++) {
            unit *column = (unit *)element_in(&s->x, UNIT_DTYPE, matrix, 0, j);
            double *scale = &s->scales[matrix * s->columns + j];
            *scale = s->undoes ? 1 / *scale : scale_of_column(column, s->rows);
            for (int64_t i = 0; *scale != 1 && i < (s->undoes ? lg_min(j + 1, s->rows) : s->rows); i++)
                column[i] *= (unit)*scale;
        }
}

#endif
