/* The steps of syrk, of the triangular operators, and of all that comes from Cholesky or LU. */
#include "ops/solve/steps/blocks.h"

static block output_of_sides(const driver *d) {
    return callers(d, LG_D, d->p->n, lg_has(d->p, LG_B) ? d->p->k : d->p->n);
}

/* B, or for an inverse the identity. */
static block right_hand_sides(driver *d, ways allowed) {
    const block x = workable(d, output_of_sides(d), allowed);
    if (lg_has(d->p, LG_B))
        copy(d, x, callers(d, LG_B, x.rows, x.columns), LG_WHOLE);
    else
        fill(d, x, LG_IDENTITY);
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
        transfer(d, x, a, LG_LOWER, p->op == LINALG_POTRF ? LG_LEAVE : LG_ZEROS, d->health, 0);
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
    lg_step step = step_with(d, LG_TRSM, a.matrix, x, (linalg_triangle){0});
    step.lower_only = p->op == LINALG_POTRI;
    take_step(d, step);
    step.a = lg_transposed(a.matrix);
    step.triangle.upper = true;
    take_step(d, step);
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

void lg_drive_elimination(driver *d, block a) {
    if (d->p->op == LINALG_SYRK)
        drive_syrk(d);
    else if (lg_is(d->p, LG_TRIANGULAR))
        drive_triangular(d, a);
    else if (lg_is(d->p, LG_OP(POTRF) | LG_FROM_CHOLESKY))
        drive_cholesky(d, a);
    else
        drive_lu(d, a);
}
