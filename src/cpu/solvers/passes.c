#include "cpu/solvers/passes.h"

#define SPECIALIZED static inline __attribute__((always_inline))

/* Columns of a strip, so that a transposing copy finds its source's lines still in the cache. */
enum { STRIP = 32 };

/* The same transfer, with the destination's rows as the lines that are closest together. */
static lg_transfer by_rows(const lg_transfer *given) {
    lg_transfer t = *given;
    if (t.columns == 1 || (t.rows > 1 && lg_abs(t.to.row_stride) < lg_abs(t.to.column_stride))) {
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

SPECIALIZED void copy_run(linalg_dtype to_dtype, linalg_dtype from_dtype, char *restrict to, int64_t to_step,
                          const char *restrict from, int64_t from_step, span run, double factor) {
    if (factor != 1 || to_dtype != from_dtype)
        for (int64_t i = run.first; i < run.end; i++)
            lg_store(to_dtype, to, i * to_step, lg_load(from_dtype, from ? from : to, i * from_step) * factor);
    else if (to_step == 1 && from_step == 1)
        memcpy(to + run.first * lg_size_of(to_dtype), from + run.first * lg_size_of(to_dtype),
               (size_t)((run.end - run.first) * lg_size_of(to_dtype)));
    else
        for (int64_t i = run.first; i < run.end; i++)
            memcpy(to + i * to_step * lg_size_of(to_dtype), from + i * from_step * lg_size_of(to_dtype),
                   (size_t)lg_size_of(to_dtype));
}

SPECIALIZED void fill_run(linalg_dtype dtype, char *to, int64_t step, span run, double value) {
    if (value == 0 && step == 1)
        memset(to + run.first * lg_size_of(dtype), 0, (size_t)((run.end - run.first) * lg_size_of(dtype)));
    else
        for (int64_t i = run.first; i < run.end; i++)
            lg_store(dtype, to, i * step, value);
}

SPECIALIZED void transfer_matrix(linalg_dtype to_dtype, linalg_dtype from_dtype, const lg_transfer *t, int64_t matrix) {
    const lg_treatment how = lg_treatment_of(t, matrix);
    const int64_t step = t->to.column_stride;
    const int64_t width = lg_abs(t->from.column_stride) > 1 ? STRIP : t->columns;
    for (int64_t first = 0; first < t->columns; first += width)
        for (int64_t row = 0; row < t->rows; row++) {
            const span strip = {first, lg_min(first + width, t->columns)};
            const span run = within(how.band, row, strip);
            char *to = t->to.data + (matrix * t->to.batch_strides[0] + row * t->to.row_stride) * lg_size_of(to_dtype);
            const int64_t start =
                (matrix * t->from.batch_strides[0] + row * t->from.row_stride) * lg_size_of(from_dtype);
            if (run.first < run.end && !lg_stays(t, how.factor))
                copy_run(to_dtype, from_dtype, to, step, lg_stays(t, 1) ? NULL : t->from.data + start,
                         t->from.column_stride, run, how.factor);
            if (how.rest != LG_LEAVE && run.first > strip.first)
                fill_run(to_dtype, to, step, (span){strip.first, run.first}, how.zero);
            if (how.rest != LG_LEAVE && run.end < strip.end)
                fill_run(to_dtype, to, step, (span){run.end, strip.end}, how.zero);
            if (how.rest == LG_IDENTITY && row >= strip.first && row < strip.end)
                lg_store(to_dtype, to, row * step, 1);
        }
}

linalg_status lg_cpu_transfer(void *state, const lg_transfer *transfer) {
    (void)state;
    const lg_transfer t = by_rows(transfer);
    for (int64_t matrix = 0; matrix < t.count; matrix++)
        if (t.to_dtype == LINALG_F64)
            transfer_matrix(LINALG_F64, LINALG_F64, &t, matrix);
        else if (t.to_dtype == LINALG_F32 && t.from_dtype == LINALG_F32)
            transfer_matrix(LINALG_F32, LINALG_F32, &t, matrix);
        else
            transfer_matrix(t.to_dtype, t.from_dtype, &t, matrix);
    return LINALG_OK;
}

/* By their bits, so that NaN is the largest and the loop vectorizes. */
SPECIALIZED double largest_in(linalg_dtype dtype, const char *line, int64_t step, span run) {
    if (dtype != LINALG_F64) {
        int32_t bits = 0;
        for (int64_t i = run.first; i < run.end; i++) {
            const float value =
                dtype == LINALG_F32 ? ((const float *)line)[i * step] : (float)lg_load(dtype, line, i * step);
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

linalg_status lg_cpu_inspect(void *state, const lg_transfer *source) {
    (void)state;
    const lg_transfer t = by_rows(source);
    for (int64_t matrix = 0; matrix < t.count; matrix++) {
        double largest = 0;
        for (int64_t row = 0; row < t.rows && t.columns > 0 && !isnan(largest); row++) {
            const char *line =
                t.from.data + (matrix * t.from.batch_strides[0] + row * t.from.row_stride) * lg_size_of(t.from_dtype);
            const span run = within(t.band, row, (span){0, t.columns});
            const double found = t.from_dtype == LINALG_F32 && t.from.column_stride == 1
                                     ? largest_in(LINALG_F32, line, 1, run)
                                     : largest_in(t.from_dtype, line, t.from.column_stride, run);
            largest = found <= largest ? largest : found;
        }
        t.health.largest[matrix] = largest;
    }
    return LINALG_OK;
}

linalg_status lg_cpu_judge(void *state, const lg_judgement *judgement) {
    (void)state;
    const lg_problem *p = &judgement->problem;
    for (int64_t matrix = 0; matrix < p->batch.shape[0]; matrix++) {
        lg_findings found = lg_no_findings();
        for (int i = 0; judgement->factor.data && i < lg_rank(p); i++)
            lg_examine(judgement, matrix, i, &found);
        lg_conclude(judgement, matrix, found);
    }
    return LINALG_OK;
}

static void negate(const lg_matrix *x, linalg_dtype dtype, int64_t matrix, int64_t rows, int64_t column) {
    for (int64_t row = 0; row < rows; row++) {
        const int64_t at = matrix * x->batch_strides[0] + lg_element_offset(x, row, column);
        lg_store(dtype, x->data, at, 0 - lg_load(dtype, x->data, at));
    }
}

linalg_status lg_cpu_sign(void *state, const lg_signing *signing) {
    (void)state;
    const lg_signing *s = signing;
    for (int64_t matrix = 0; matrix < s->count; matrix++)
        for (int64_t column = 0; column < s->columns; column++) {
            double leader = 0;
            for (int64_t row = 0; row < s->leader_rows; row++) {
                const double value =
                    lg_load(s->dtype, s->leader.data,
                            matrix * s->leader.batch_strides[0] + lg_element_offset(&s->leader, row, column));
                leader = fabs(value) > fabs(leader) ? value : leader;
            }
            if (leader < 0) {
                negate(&s->leader, s->dtype, matrix, s->leader_rows, column);
                negate(&s->follower, s->dtype, matrix, s->follower_rows, column);
            }
        }
    return LINALG_OK;
}
