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
    int32_t *pivots, *reported;
} driver;

#define ACT(d, action, ...) ((d)->status = (d)->status ? (d)->status : (d)->actions->action((d)->state, __VA_ARGS__))

typedef enum { BY_COLUMNS = 1, BY_ROWS = 2, EITHER_WAY = 3 } ways;

typedef struct {
    lg_matrix matrix;
    linalg_dtype dtype;
    int64_t rows, columns, count;
} block;

static void *carve(driver *d, int64_t bytes) {
    char *memory = d->memory + d->used;
    d->used += lg_scratch_size(bytes);
    return memory;
}

static block callers(const driver *d, int operand, int64_t rows, int64_t columns) {
    return (block){*lg_solver_operand(d->p, operand), d->p->input, rows, columns,
                   operand == LG_A ? d->factors : d->count};
}

static block scratch_in(driver *d, linalg_dtype dtype, block like, ways allowed) {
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

static block scratch_like(driver *d, block like, ways allowed) {
    return scratch_in(d, d->dtype, like, allowed);
}

/* The block itself if the engine can work on it. An output in A's place may have been turned by normalizing. */
static block workable(driver *d, block x, ways allowed) {
    const lg_blas_matrix form = lg_as_blas_matrix(&x.matrix, x.rows, x.columns);
    const bool suits = d->engine.any_strides || (form.valid && allowed & (form.transposed ? BY_ROWS : BY_COLUMNS));
    const bool crosses_a = x.matrix.data == d->p->a.data && x.matrix.row_stride != d->p->a.row_stride;
    return x.matrix.data && x.dtype == d->dtype && suits && !crosses_a ? x : scratch_like(d, x, allowed);
}

static lg_transfer transfer_of(const driver *d, block to, block from, lg_band band, lg_rest rest) {
    return (lg_transfer){to.matrix,
                         from.matrix,
                         to.dtype,
                         from.dtype,
                         to.rows,
                         to.columns,
                         to.count,
                         band,
                         rest,
                         .to_middle = lg_is(d->p, LG_ORTHOGONAL),
                         .of_doubles = d->p->input == LINALG_F64};
}

static void transfer(driver *d, block to, block from, lg_band band, lg_rest rest, lg_health health, int power) {
    lg_transfer t = transfer_of(d, to, from, band, rest);
    t.health = health;
    t.power = power;
    const bool idle = lg_stays(&t, 1) && !health.largest && !health.failed;
    if (!idle && t.rows > 0 && t.columns > 0)
        ACT(d, transfer, &t);
}

static void copy(driver *d, block to, block from, lg_band band) {
    transfer(d, to, from, band, LG_ZEROS, (lg_health){0}, 0);
}

/* Scaled by this power of the matrix's scale, and never with Inf or NaN. */
static void take_in(driver *d, block to, block from, lg_band band, int power) {
    transfer(d, to, from, band, LG_ZEROS, (lg_health){d->health.largest, NULL, d->health.step}, power);
}

static void give_out(driver *d, block to, block from, lg_band band, int power) {
    transfer(d, to, from, band, LG_ZEROS, d->health, power);
}

static void give_out_symmetric(driver *d, block to, block from) {
    transfer(d, to, from, LG_LOWER, LG_LEAVE, d->health, 0);
    from = to;
    from.matrix = lg_transposed(to.matrix);
    transfer(d, to, from, LG_ABOVE, LG_LEAVE, (lg_health){0}, 0);
}

static block readable(driver *d, block x, ways allowed, lg_band band, bool may_share_output) {
    const block usable =
        may_share_output && x.matrix.data == d->p->d.data ? scratch_like(d, x, allowed) : workable(d, x, allowed);
    copy(d, usable, x, band);
    return usable;
}

static void inspect(driver *d, block a, lg_band band) {
    lg_transfer source = transfer_of(d, a, a, band, LG_LEAVE);
    d->health.largest = carve(d, d->factors * (int64_t)sizeof(double));
    source.health = d->health;
    ACT(d, inspect, &source);
}

static void judge(driver *d, lg_matrix factor) {
    d->health.failed = carve(d, d->factors * (int64_t)sizeof(int32_t));
    ACT(d, judge, &(lg_judgement){*d->p, factor, d->pivots, d->reported, d->health});
}

static lg_step step_on(driver *d, lg_step_kind kind, block x) {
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
                     .reported = d->reported,
                     .alpha = 1};
}

static void take_step(driver *d, lg_step step) {
    if (lg_rank(d->p) > 0 && (step.k > 0 || step.kind == LG_SYRK))
        ACT(d, step, &step);
}

static lg_step step_with(driver *d, lg_step_kind kind, lg_matrix a, block x, linalg_triangle triangle) {
    lg_step step = step_on(d, kind, x);
    step.a = a;
    step.triangle = triangle;
    return step;
}

static block output_of_sides(const driver *d) {
    return callers(d, LG_D, d->p->n, lg_has(d->p, LG_B) ? d->p->k : d->p->n);
}

/* B, or for an inverse the identity. */
static block right_hand_sides(driver *d, ways allowed) {
    const block x = workable(d, output_of_sides(d), allowed);
    if (lg_has(d->p, LG_B))
        copy(d, x, callers(d, LG_B, x.rows, x.columns), LG_WHOLE);
    else
        transfer(d, x, (block){.dtype = x.dtype}, LG_NOTHING, LG_IDENTITY, (lg_health){0}, 0);
    return x;
}

static void drive_syrk(driver *d) {
    const lg_solver *p = d->p;
    const block c = callers(d, LG_D, p->n, p->n);
    const block x = workable(d, c, EITHER_WAY);
    lg_step step = step_on(d, LG_SYRK, x);
    step.a = readable(d, callers(d, LG_A, p->n, p->k), EITHER_WAY, LG_WHOLE, false).matrix;
    step.k = p->k;
    step.alpha = p->alpha;
    step.beta = p->beta;
    if (p->beta != 0)
        copy(d, x, c, LG_LOWER);
    take_step(d, step);
    give_out_symmetric(d, c, x);
}

/* B, apart from x and lying as it does. cuBLAS's trmm is many times slower in place. */
static lg_matrix source_like(driver *d, block x) {
    const ways way = lg_as_blas_matrix(&x.matrix, x.rows, x.columns).transposed ? BY_ROWS : BY_COLUMNS;
    return readable(d, callers(d, LG_B, x.rows, x.columns), way, LG_WHOLE, true).matrix;
}

/* For an engine that may have to solve again. It comes before x takes B's place. */
static lg_matrix kept_source(driver *d) {
    if (!d->engine.solves_keep_source || !lg_has(d->p, LG_B))
        return (lg_matrix){0};
    const block b = callers(d, LG_B, d->p->n, d->p->k);
    return (b.dtype == d->dtype && b.matrix.data != d->p->d.data ? b : readable(d, b, EITHER_WAY, LG_WHOLE, true))
        .matrix;
}

static void drive_triangular(driver *d, block a) {
    const lg_solver *p = d->p;
    a = readable(d, a, EITHER_WAY, p->triangle.upper ? LG_UPPER : LG_LOWER, false);
    const bool reads_b =
        p->op == LINALG_TRMM && d->engine.trmm_takes_source && (p->input == d->dtype || !d->engine.any_strides);
    const lg_matrix kept = p->op == LINALG_TRSM ? kept_source(d) : (lg_matrix){0};
    const block x = reads_b ? workable(d, output_of_sides(d), EITHER_WAY) : right_hand_sides(d, EITHER_WAY);
    lg_step step = step_with(d, p->op == LINALG_TRMM ? LG_TRMM : LG_TRSM, a.matrix, x, p->triangle);
    step.u = kept.data ? kept : !reads_b ? x.matrix : d->engine.any_strides ? p->b : source_like(d, x);
    step.alpha = p->alpha;
    take_step(d, step);
    copy(d, output_of_sides(d), x, LG_WHOLE);
}

static void drive_cholesky(driver *d, block a) {
    const lg_solver *p = d->p;
    const block out = output_of_sides(d);
    if (p->op != LINALG_POTRF)
        inspect(d, a, LG_LOWER);
    if (p->op == LINALG_POTRF || (p->op == LINALG_POTRI && d->engine.has_potri)) {
        const block x = workable(d, out, d->engine.row_major_potrf ? EITHER_WAY : BY_COLUMNS);
        take_in(d, x, a, LG_LOWER, 0);
        if (p->op == LINALG_POTRI)
            judge(d, x.matrix);
        take_step(d, step_on(d, p->op == LINALG_POTRF ? LG_POTRF : LG_POTRI, x));
        if (p->op == LINALG_POTRF)
            judge(d, x.matrix);
        p->op == LINALG_POTRF ? give_out(d, out, x, LG_LOWER, 0) : give_out_symmetric(d, out, x);
        return;
    }
    a = readable(d, a, EITHER_WAY, LG_LOWER, true);
    judge(d, a.matrix);
    const block x = right_hand_sides(d, EITHER_WAY);
    take_step(d, step_with(d, LG_TRSM, a.matrix, x, (linalg_triangle){0}));
    take_step(d, step_with(d, LG_TRSM, lg_transposed(a.matrix), x, (linalg_triangle){.upper = true}));
    p->op == LINALG_POTRS ? give_out(d, out, x, LG_WHOLE, 0) : give_out_symmetric(d, out, x);
}

static void factor_lu(driver *d, block x) {
    lg_column_scaling scaling = {x.matrix, x.dtype, d->p->m, d->p->n, x.count};
    const bool scales = d->engine.inverts_pivots && lg_rank(d->p) > 0;
    if (scales) {
        scaling.scales = carve(d, x.count * d->p->n * (int64_t)sizeof(double));
        ACT(d, scale_columns, &scaling);
    }
    take_step(d, step_on(d, LG_GETRF, x));
    scaling.undoes = true;
    if (scales)
        ACT(d, scale_columns, &scaling);
}

static void drive_lu(driver *d, block a) {
    const lg_solver *p = d->p;
    const bool inverts_in_place = lg_is(p, LG_INVERSES) && d->engine.has_getri;
    const int power = lg_is(p, LG_THROUGH_LU);
    const block out = p->op == LINALG_GETRF ? callers(d, LG_D, p->m, p->n) : output_of_sides(d);
    block x;
    inspect(d, a, LG_WHOLE);
    d->pivots = carve(d, d->factors * lg_rank(p) * (int64_t)sizeof(int32_t));
    if (lg_is(p, LG_FROM_LU) && !inverts_in_place) {
        x = readable(d, a, BY_COLUMNS, LG_WHOLE, true);
    } else {
        x = p->op == LINALG_GETRF || inverts_in_place ? workable(d, out, BY_COLUMNS) : scratch_like(d, a, BY_COLUMNS);
        take_in(d, x, a, LG_WHOLE, power);
    }
    if (!lg_is(p, LG_FROM_LU))
        factor_lu(d, x);
    judge(d, x.matrix);
    if (lg_is(p, LG_DETERMINANTS))
        return;
    if (inverts_in_place) {
        take_step(d, step_on(d, LG_GETRI, x));
    } else if (p->op != LINALG_GETRF) {
        const lg_matrix factors = x.matrix;
        const lg_matrix kept = kept_source(d);
        x = right_hand_sides(d, BY_COLUMNS);
        lg_step step = step_with(d, LG_GETRS, factors, x, p->triangle);
        step.u = kept;
        take_step(d, step);
    }
    give_out(d, out, x, LG_WHOLE, power);
}

static block values_of(driver *d) {
    return scratch_like(d, callers(d, LG_VALUES, lg_rank(d->p), 1), BY_COLUMNS);
}

static void drive_qr(driver *d, block a) {
    const lg_solver *p = d->p;
    const block q = callers(d, LG_D, p->m, lg_rank(p));
    const block x = p->m >= p->n ? workable(d, q, BY_COLUMNS) : scratch_like(d, a, BY_COLUMNS);
    inspect(d, a, LG_WHOLE);
    take_in(d, x, a, LG_WHOLE, 1);
    lg_step step = step_on(d, LG_GEQRF, x);
    step.values = values_of(d).matrix.data;
    take_step(d, step);
    judge(d, (lg_matrix){0});
    give_out(d, callers(d, LG_SECOND, lg_rank(p), p->n), x, LG_UPPER, -1);
    if (!lg_has(p, LG_D))
        return;
    step.kind = LG_ORGQR;
    step.n = lg_rank(p);
    take_step(d, step);
    give_out(d, q, x, LG_WHOLE, 0);
}

static void multiply(driver *d, block x, double alpha, lg_matrix left, block right, double beta) {
    lg_step step = step_with(d, LG_MULTIPLY, left, x, (linalg_triangle){0});
    step.m = x.rows;
    step.n = x.columns;
    step.k = right.rows;
    step.u = right.matrix;
    step.alpha = alpha;
    step.beta = beta;
    take_step(d, step);
}

/* Returns the eigenvectors of x^T x, for an x in double. Negating makes the `squares` of its singular values descend.
 */
static block decompose_square(driver *d, block x, block squares, bool vectors) {
    const block square = scratch_in(d, LINALG_F64, callers(d, LG_SECOND, x.columns, x.columns), BY_COLUMNS);
    multiply(d, square, -1, lg_transposed(x.matrix), x, 0);
    lg_step step = step_on(d, LG_SYEVD, square);
    step.m = step.n;
    step.a = x.matrix; /* for an engine that reviews its method */
    step.k = x.rows;
    step.values = squares.matrix.data;
    step.vectors = vectors;
    take_step(d, step);
    return square;
}

/* Double has over twice float's digits, so the roots of the eigenvalues of x^T x are as good as float needs,
   unless x is badly conditioned. `v` may be absent. */
static void find_right_vectors(driver *d, block x, block values, block v) {
    const block wide = scratch_in(d, LINALG_F64, x, BY_COLUMNS);
    const block squares = scratch_in(d, LINALG_F64, values, BY_COLUMNS);
    copy(d, wide, x, LG_WHOLE);
    const block vectors = decompose_square(d, wide, squares, v.matrix.data != NULL);
    lg_transfer rooting = transfer_of(d, values, squares, LG_WHOLE, LG_LEAVE);
    rooting.roots = true;
    ACT(d, transfer, &rooting);
    if (v.matrix.data)
        copy(d, v, vectors, LG_WHOLE);
}

/* The columns of x v descend in length, and are orthogonal to within roundoff of the longest. So their R is diagonal to
   within the same, and their Q is u whatever the rank. */
static void find_left_vectors(driver *d, block x, block v, block u) {
    multiply(d, u, 1, x.matrix, v, 0);
    lg_step step = step_on(d, LG_GEQRF, u);
    step.values = values_of(d).matrix.data;
    take_step(d, step);
    lg_matrix diagonal = u.matrix;
    diagonal.column_stride += diagonal.row_stride;
    ACT(d, sign, &(lg_signing){diagonal, v.matrix, d->dtype, 1, v.rows, v.columns, x.count});
    step.kind = LG_ORGQR;
    take_step(d, step);
}

/* One step of Newton's iteration towards orthonormal columns. `square` is overwritten. */
static void polish(driver *d, block to, block from, block square) {
    multiply(d, square, 1, lg_transposed(from.matrix), from, 0);
    copy(d, to, from, LG_WHOLE);
    multiply(d, to, -0.5, from.matrix, square, 1.5);
}

/* The eigenvectors of x^T x leave the columns of x so nearly orthogonal that Jacobi's method needs few sweeps. cuSOLVER
   gains nothing from that on a square matrix, so the result gets a row of zeros. `start` receives them. */
static block turned_by_eigenvectors(driver *d, block x, block values, block start, block spare) {
    const block square = decompose_square(d, x, values, true);
    block taller = x;
    taller.rows++;
    taller = scratch_like(d, taller, BY_COLUMNS);
    copy(d, taller, (block){.dtype = x.dtype}, LG_NOTHING);
    polish(d, start, square, spare);
    block turned = taller;
    turned.rows = x.rows;
    multiply(d, turned, 1, x.matrix, start, 0);
    return taller;
}

/* Both methods lose some orthogonality, which polishing restores. */
static void rotate(driver *d, lg_step step, block x, block values, block u, block v) {
    const bool starts = d->engine.svd_method == LG_SVD_BY_GRAM_AND_JACOBI;
    const block like_v = callers(d, LG_SECOND, x.columns, x.columns);
    const block start = scratch_like(d, like_v, BY_COLUMNS);
    const block rotations = scratch_like(d, like_v, BY_COLUMNS);
    const block turned = starts ? turned_by_eigenvectors(d, x, values, start, rotations) : x;
    block left = scratch_like(d, turned, BY_COLUMNS);
    step.kind = LG_GESVDJ;
    step.m = turned.rows;
    step.x = turned.matrix;
    step.u = left.matrix;
    step.v = rotations.matrix;
    take_step(d, step);
    if (!step.vectors)
        return;
    block right = start; /* in the memory of x, which is done with */
    right.matrix.data = x.matrix.data;
    starts ? multiply(d, right, 1, start.matrix, rotations, 0) : copy(d, right, rotations, LG_WHOLE);
    left.rows = x.rows;
    polish(d, u, left, start);
    polish(d, rotations, right, start);
    copy(d, v, rotations, LG_WHOLE);
}

static void drive_spectrum(driver *d, block a) {
    const lg_solver *p = d->p;
    const bool singular = p->op == LINALG_GESVD;
    const bool vectors = lg_has(p, LG_D);
    const block outs[] = {callers(d, LG_D, p->m, p->n), callers(d, LG_SECOND, p->n, p->n)};
    const block x = singular ? scratch_like(d, a, BY_COLUMNS) : workable(d, outs[0], BY_COLUMNS);
    const block u = singular && vectors ? workable(d, outs[0], BY_COLUMNS) : x;
    const block v = singular && vectors ? workable(d, outs[1], BY_ROWS) : (block){0};
    const block values = values_of(d);
    inspect(d, a, singular ? LG_WHOLE : LG_LOWER);
    take_in(d, x, a, singular ? LG_WHOLE : LG_LOWER, 1);
    const lg_svd_method method = singular ? d->engine.svd_method : LG_SVD_BY_GESVD;
    if (!singular && d->engine.needs_swaps)
        d->pivots = carve(d, x.count * (p->n + 1) * (int64_t)sizeof(int32_t));
    lg_step step = step_on(d, singular ? LG_GESVD : LG_SYEVD, x);
    step.u = u.matrix;
    step.v = v.matrix;
    step.values = values.matrix.data;
    step.vectors = vectors;
    if (method == LG_SVD_BY_GESVD)
        take_step(d, step);
    else if (method == LG_SVD_BY_GRAM)
        find_right_vectors(d, x, values, v);
    else
        rotate(d, step, x, values, u, v);
    judge(d, (lg_matrix){0});
    give_out(d, callers(d, LG_VALUES, p->n, 1), values, LG_WHOLE, -1);
    if (!vectors)
        return;
    if (method == LG_SVD_BY_GRAM)
        find_left_vectors(d, x, v, u);
    const block *leader = singular && !p->triangle.transpose ? &v : &u;
    const block *follower = leader == &u ? &v : &u;
    ACT(d, sign,
        &(lg_signing){leader->matrix, follower->matrix, d->dtype, leader->rows, follower->rows, p->n, x.count,
                      p->input != LINALG_F64});
    give_out(d, outs[0], u, LG_WHOLE, 0);
    if (singular)
        give_out(d, outs[1], v, LG_WHOLE, 0);
}

static void drive(driver *d) {
    const lg_solver *p = d->p;
    const bool shares_a =
        (lg_has(p, LG_B) || p->op == LINALG_SYRK) && p->a.batch_strides[0] == 0 && p->pivots.batch_strides[0] == 0;
    d->dtype = d->engine.in_double ? LINALG_F64 : lg_compute_dtype(p->input);
    d->count = p->batch.shape[0];
    d->factors = shares_a ? 1 : d->count;
    d->health.step = !shares_a;
    const block a = callers(d, LG_A, p->m, p->n);
    if (p->op == LINALG_SYRK)
        drive_syrk(d);
    else if (lg_is(p, LG_TRIANGULAR))
        drive_triangular(d, a);
    else if (lg_is(p, LG_OP(POTRF) | LG_FROM_CHOLESKY))
        drive_cholesky(d, a);
    else if (lg_is(p, LG_ELIMINATIONS))
        drive_lu(d, a);
    else if (p->op == LINALG_QR)
        drive_qr(d, a);
    else
        drive_spectrum(d, a);
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is written through the driver
linalg_status lg_drive(const lg_solver *problem, lg_engine engine, const lg_actions *actions, void *state,
                       char *memory) {
    driver d = {problem, engine, actions, state, memory};
    drive(&d);
    return d.status == LINALG_OK ? LINALG_OK : LINALG_DEVICE_ERROR;
}

typedef struct {
    lg_rehearsal found;
    linalg_status (*step)(void *, const lg_step *);
    void *state;
} rehearser;

static linalg_status note_step(void *state, const lg_step *step) {
    const rehearser *r = state;
    return r->step ? r->step(r->state, step) : LINALG_OK;
}

static linalg_status note_pass(rehearser *r, double elements, linalg_dtype dtype) {
    r->found.passes++;
    r->found.bytes_moved += elements * (double)lg_size_of(dtype);
    return LINALG_OK;
}

static linalg_status note_transfer(void *state, const lg_transfer *t) {
    return note_pass(state, (lg_stays(t, 1) ? 1 : 2) * (double)t->rows * (double)t->columns * (double)t->count,
                     t->to_dtype);
}

static linalg_status note_judgement(void *state, const lg_judgement *j) {
    return note_pass(state, 8.0 * (double)j->problem.n * (double)j->problem.batch.shape[0], j->problem.input);
}

static linalg_status note_signing(void *state, const lg_signing *s) {
    return note_pass(state, 2.0 * (double)(s->leader_rows + s->follower_rows) * (double)s->columns * (double)s->count,
                     s->dtype);
}

static linalg_status note_scaling(void *state, const lg_column_scaling *s) {
    return note_pass(state, (s->undoes ? 2 : (double)s->rows) * (double)s->columns * (double)s->count, s->dtype);
}

lg_rehearsal lg_rehearse(const lg_solver *problem, lg_engine engine, linalg_status (*step)(void *, const lg_step *),
                         void *state) {
    static const lg_actions notes = {note_step,      note_transfer, note_transfer,
                                     note_judgement, note_signing,  note_scaling};
    rehearser r = {{0}, step, state};
    driver d = {problem, engine, &notes, &r, LG_NOWHERE};
    drive(&d);
    r.found.bytes = d.used;
    return r.found;
}

int64_t lg_matrices_within(const lg_solver *problem, lg_engine engine, int64_t cap) {
    for (int64_t count = problem->batch.shape[0];;) {
        const lg_solver first = lg_first_matrices(problem, count);
        const int64_t bytes = count > 1 ? lg_rehearse(&first, engine, NULL, NULL).bytes : 0;
        if (bytes == 0 || bytes <= cap)
            return count;
        count = lg_min(count - 1, lg_ceil_div(count, lg_ceil_div(bytes, lg_max(cap, 1))));
    }
}
