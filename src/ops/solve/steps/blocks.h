/* What every operator's steps are made of: the driver's state, its working copies, and the passes between them. */
#ifndef LG_OPS_SOLVE_STEPS_BLOCKS_H
#define LG_OPS_SOLVE_STEPS_BLOCKS_H

#include "ops/solve/driver.h"
#include "runtime/scratch.h"

typedef struct {
    const lg_solver *p;
    lg_engine engine;
    const lg_actions *actions;
    void *state;
    char *memory;
    int64_t used;
    linalg_status status; /* after a failure, nothing more is done */

    linalg_dtype dtype;
    int64_t count, factors; /* a batch that shares A has one factor */
    lg_health health;
    int32_t *pivots, *reported, *ranks;
} driver;

#define ACT(d, action, ...) ((d)->status = (d)->status ? (d)->status : (d)->actions->action((d)->state, __VA_ARGS__))

typedef enum { BY_COLUMNS = 1, BY_ROWS = 2, EITHER_WAY = 3 } ways;

typedef struct {
    lg_matrix matrix;
    linalg_dtype dtype;
    int64_t rows, columns, count;
} block;

static inline void *carve(driver *d, int64_t bytes) {
    char *memory = d->memory + d->used;
    d->used += lg_scratch_size(bytes);
    return memory;
}

static inline block callers(const driver *d, int operand, int64_t rows, int64_t columns) {
    return (block){*lg_solver_operand(d->p, operand), d->p->input, rows, columns,
                   operand == LG_A || operand == LG_VALUES ? d->factors : d->count};
}

static inline block scratch_in(driver *d, linalg_dtype dtype, block like, ways allowed) {
    const bool by_rows = allowed == BY_ROWS || ((allowed == EITHER_WAY || d->engine.any_strides) &&
                                                lg_abs(like.matrix.column_stride) < lg_abs(like.matrix.row_stride));
    const int64_t elements = like.rows * like.columns;
    like.dtype = dtype;
    like.matrix = (lg_matrix){carve(d, elements * like.count * lg_size_of(dtype)),
                              by_rows ? lg_max(like.columns, 1) : 1,
                              by_rows ? 1 : lg_max(like.rows, 1),
                              {like.count > 1 ? elements : 0}};
    return like;
}

static inline block scratch_like(driver *d, block like, ways allowed) {
    return scratch_in(d, d->dtype, like, allowed);
}

/* The block itself if the engine can work on it. An output in A's place may have been turned by normalizing. */
static inline block workable(driver *d, block x, ways allowed) {
    const lg_blas_matrix form = lg_as_blas_matrix(&x.matrix, x.rows, x.columns);
    const bool suits = d->engine.any_strides || (form.valid && allowed & (form.transposed ? BY_ROWS : BY_COLUMNS));
    const bool crosses_a = x.matrix.data == d->p->a.data && x.matrix.row_stride != d->p->a.row_stride;
    return x.matrix.data && x.dtype == d->dtype && suits && !crosses_a ? x : scratch_like(d, x, allowed);
}

static inline lg_transfer transfer_of(const driver *d, block to, block from, lg_band band, lg_rest rest) {
    return (lg_transfer){to.matrix,
                         from.matrix,
                         to.dtype,
                         from.dtype,
                         to.rows,
                         to.columns,
                         to.count,
                         band,
                         rest,
                         .to_middle = lg_is(d->p, LG_SPECTRAL | LG_THROUGH_QR),
                         .of_doubles = d->p->input == LINALG_F64};
}

static inline void run_transfer(driver *d, lg_transfer t) {
    const bool idle = lg_stays(&t, 1) && !t.health.largest && !t.health.failed;
    if (!idle && t.rows > 0 && t.columns > 0)
        ACT(d, transfer, &t);
}

static inline void transfer(driver *d, block to, block from, lg_band band, lg_rest rest, lg_health health, int power) {
    lg_transfer t = transfer_of(d, to, from, band, rest);
    t.health = health;
    t.power = power;
    run_transfer(d, t);
}

static inline void fill(driver *d, block x, lg_rest with) {
    transfer(d, x, (block){.dtype = x.dtype}, LG_NOTHING, with, (lg_health){0}, 0);
}

static inline void copy(driver *d, block to, block from, lg_band band) {
    transfer(d, to, from, band, LG_ZEROS, (lg_health){0}, 0);
}

/* Scaled by this power of the matrix's scale, and never with Inf or NaN. */
static inline void take_in(driver *d, block to, block from, lg_band band, int power) {
    transfer(d, to, from, band, LG_ZEROS, (lg_health){d->health.largest, NULL, d->health.step}, power);
}

static inline void give_out(driver *d, block to, block from, lg_band band, int power) {
    transfer(d, to, from, band, LG_ZEROS, d->health, power);
}

static inline void give_out_symmetric(driver *d, block to, block from) {
    transfer(d, to, from, LG_LOWER, LG_LEAVE, d->health, 0);
    from = to;
    from.matrix = lg_transposed(to.matrix);
    transfer(d, to, from, LG_ABOVE, LG_LEAVE, (lg_health){0}, 0);
}

static inline block readable(driver *d, block x, ways allowed, lg_band band, bool may_share_output) {
    const block usable =
        may_share_output && x.matrix.data == d->p->d.data ? scratch_like(d, x, allowed) : workable(d, x, allowed);
    copy(d, usable, x, band);
    return usable;
}

static inline void inspect(driver *d, block a, lg_band band) {
    lg_transfer source = transfer_of(d, a, a, band, LG_LEAVE);
    d->health.largest = carve(d, d->factors * (int64_t)sizeof(double));
    source.health = d->health;
    ACT(d, inspect, &source);
}

static inline void judge(driver *d, lg_matrix factor) {
    d->health.failed = carve(d, d->factors * (int64_t)sizeof(int32_t));
    ACT(d, judge, &(lg_judgement){*d->p, factor, d->pivots, d->reported, d->health, d->ranks});
}

static inline lg_step step_on(driver *d, lg_step_kind kind, block x) {
    if (d->engine.reports && !d->reported && kind >= LG_POTRF && lg_rank(d->p) > 0)
        d->reported = carve(d, d->count * (int64_t)sizeof(int32_t));
    return (lg_step){.kind = kind,
                     .dtype = x.dtype,
                     .m = d->p->m,
                     .n = d->p->n,
                     .k = x.columns,
                     .count = x.count,
                     .x = x.matrix,
                     .pivots = d->pivots,
                     .pivots_apart = d->health.step * lg_rank(d->p),
                     .values_apart = d->health.step * lg_rank(d->p),
                     .reported = d->reported,
                     .alpha = 1};
}

static inline void take_step(driver *d, lg_step step) {
    if (lg_rank(d->p) > 0 && (step.k > 0 || step.kind == LG_SYRK))
        ACT(d, step, &step);
}

static inline lg_step step_with(driver *d, lg_step_kind kind, lg_matrix a, block x, linalg_triangle triangle) {
    lg_step step = step_on(d, kind, x);
    step.a = a;
    step.triangle = triangle;
    return step;
}

static inline block values_of(driver *d) {
    return scratch_like(d, callers(d, LG_VALUES, lg_rank(d->p), 1), BY_COLUMNS);
}

/* By family of operators. `a` is the caller's A. */
void lg_drive_elimination(driver *d, block a);
void lg_drive_reflection(driver *d, block a);
void lg_drive_spectrum(driver *d, block a);

#endif
