/* The steps of QR, of the products with its Q, and of least squares. */
#include "ops/solve/steps/blocks.h"

/* Q's columns replace the k reflectors in its first columns. */
static void form_q(driver *d, lg_step step, block q, int64_t k) {
    step.kind = LG_ORGQR;
    step.n = q.columns;
    step.k = k;
    if (k > 0)
        take_step(d, step);
    else
        fill(d, q, LG_IDENTITY);
}

/* x gets the reflectors, and R for the scaled matrix. */
static lg_step factor_qr(driver *d, block x, block a, block tau, bool in_own_form) {
    inspect(d, a, LG_WHOLE);
    take_in(d, x, a, LG_WHOLE, 1);
    lg_step step = step_on(d, LG_GEQRF, x);
    step.m = x.rows;
    step.n = x.columns;
    step.values = tau.matrix.data;
    step.in_own_form = in_own_form;
    take_step(d, step);
    return step;
}

static void drive_qr(driver *d, block a) {
    const lg_solver *p = d->p;
    const block out = callers(d, LG_D, p->m, p->op == LINALG_QR ? lg_rank(p) : p->m);
    block q = p->m >= p->n ? workable(d, out, BY_COLUMNS) : scratch_like(d, a, BY_COLUMNS);
    block x = q;
    x.columns = p->n;
    q.columns = out.columns;
    const lg_step step = factor_qr(d, x, a, values_of(d), p->op == LINALG_QR);
    judge(d, (lg_matrix){0});
    give_out(d, callers(d, LG_SECOND, out.columns, p->n), x, LG_UPPER, -1);
    if (!lg_has(p, LG_D))
        return;
    form_q(d, step, q, lg_rank(p));
    give_out(d, out, q, LG_WHOLE, 0);
}

static void drive_geqrf(driver *d, block a) {
    const block out = callers(d, LG_D, a.rows, a.columns);
    const block x = workable(d, out, BY_COLUMNS);
    const block tau = values_of(d);
    factor_qr(d, x, a, tau, false);
    judge(d, (lg_matrix){0});
    transfer(d, out, x, LG_BELOW, LG_LEAVE, d->health, 0);
    transfer(d, out, x, LG_UPPER, LG_LEAVE, d->health, -1);
    give_out(d, callers(d, LG_VALUES, tau.rows, 1), tau, LG_WHOLE, 0);
}

/* LAPACK's ormqr may write to its reflectors while it runs, so it gets a copy. */
static void drive_from_qr(driver *d, block a) {
    const lg_solver *p = d->p;
    const bool forms = p->op == LINALG_ORGQR;
    const block given_tau = callers(d, LG_VALUES, forms ? p->k : lg_rank(p), 1);
    const block tau = scratch_like(d, given_tau, BY_COLUMNS);
    const block out = callers(d, LG_D, p->m, forms ? p->n : p->k);
    const block x = workable(d, out, BY_COLUMNS);
    lg_step step = step_with(d, LG_ORMQR, a.matrix, x, p->triangle);
    step.n = a.columns = tau.rows;
    step.values = tau.matrix.data;
    step.values_apart = tau.matrix.batch_strides[0];
    copy(d, tau, given_tau, LG_WHOLE);
    if (forms) {
        copy(d, (block){x.matrix, x.dtype, x.rows, a.columns, x.count}, a, LG_BELOW);
        form_q(d, step, x, p->k);
    } else {
        const block v = d->engine.any_strides ? workable(d, a, BY_COLUMNS) : scratch_like(d, a, BY_COLUMNS);
        transfer(d, v, a, LG_BELOW, v.matrix.data == a.matrix.data ? LG_LEAVE : LG_ZEROS, (lg_health){0}, 0);
        copy(d, x, callers(d, LG_B, p->m, p->k), LG_WHOLE);
        step.a = v.matrix;
        take_step(d, step);
    }
    copy(d, out, x, LG_WHOLE);
}

static block by_columns(const driver *d, int64_t rows, int64_t columns) {
    return (block){{.column_stride = 1}, d->dtype, rows, columns, d->count};
}

/* The QR of a tall A leaves a triangular system with R. That of a wide A's transpose leaves one with R^T, whose
   solution Q then extends. Even without right-hand sides there is one, so that the rank is found. */
static void drive_least_squares(driver *d, block a) {
    const lg_solver *p = d->p;
    const bool is_wide = p->m < p->n;
    const int64_t n = lg_rank(p);
    const block tall = is_wide ? (block){lg_transposed(a.matrix), a.dtype, a.columns, a.rows, a.count} : a;
    const block v = scratch_like(d, tall, BY_COLUMNS);
    const block triangle = scratch_like(d, by_columns(d, n, n), BY_COLUMNS);
    const block x = scratch_like(d, by_columns(d, tall.rows, lg_max(p->k, 1)), BY_COLUMNS);
    lg_step reflection = factor_qr(d, v, tall, values_of(d), false);
    reflection.kind = LG_ORMQR;
    reflection.a = v.matrix;
    reflection.x = x.matrix;
    reflection.k = x.columns;
    reflection.triangle.transpose = !is_wide;
    if (is_wide || p->k == 0)
        fill(d, x, LG_ZEROS);
    copy(d, (block){x.matrix, x.dtype, p->m, p->k, x.count}, callers(d, LG_B, p->m, p->k), LG_WHOLE);
    if (!is_wide)
        take_step(d, reflection);

    const block r = {is_wide ? lg_transposed(triangle.matrix) : triangle.matrix, v.dtype, n, n, v.count};
    lg_transfer rescaling = transfer_of(d, r, v, LG_UPPER, LG_ZEROS);
    rescaling.health = d->health;
    rescaling.power = -1;
    rescaling.for_elimination = true;
    run_transfer(d, rescaling);
    lg_step solving = step_with(d, LG_LEAST_NORM, triangle.matrix, x, (linalg_triangle){.upper = !is_wide});
    solving.m = solving.n = n;
    solving.alpha = p->rcond;
    solving.u = scratch_in(d, LINALG_F64, by_columns(d, n + 1, LG_LEAST_NORM_VECTORS), BY_COLUMNS).matrix;
    solving.ranks = d->ranks = n > 0 ? carve(d, d->count * (int64_t)sizeof(int32_t)) : NULL;
    take_step(d, solving);
    solving.kind = LG_TRSM;
    solving.alpha = 1;
    solving.u = (lg_matrix){0};
    take_step(d, solving);
    if (is_wide)
        take_step(d, reflection);

    judge(d, (lg_matrix){0});
    lg_transfer solution = transfer_of(d, callers(d, LG_D, p->n, p->k), x, LG_WHOLE, LG_ZEROS);
    solution.health = d->health;
    solution.for_elimination = true;
    run_transfer(d, solution);
}

void lg_drive_reflection(driver *d, block a) {
    if (d->p->op == LINALG_GEQRF)
        drive_geqrf(d, a);
    else if (lg_is(d->p, LG_FROM_QR))
        drive_from_qr(d, a);
    else if (d->p->op == LINALG_LSTSQ)
        drive_least_squares(d, a);
    else
        drive_qr(d, a);
}
