#include "ops/solve/driver.h"

#include "ops/solve/steps/blocks.h"

static void drive(driver *d) {
    const lg_solver *p = d->p;
    const bool shares_a = (lg_has(p, LG_B) || p->op == LINALG_SYRK) && p->op != LINALG_LSTSQ &&
                          p->a.batch_strides[0] == 0 && p->values.batch_strides[0] == 0 &&
                          p->pivots.batch_strides[0] == 0;
    d->dtype = d->engine.in_double ? LINALG_F64 : lg_compute_dtype(p->input);
    d->count = p->batch.shape[0];
    d->factors = shares_a ? 1 : d->count;
    d->health.step = !shares_a;
    const block a = callers(d, LG_A, p->m, p->n);
    if (lg_is(p, LG_OP(SYRK) | LG_ELIMINATIONS))
        lg_drive_elimination(d, a);
    else if (lg_is(p, LG_REFLECTIONS))
        lg_drive_reflection(d, a);
    else
        lg_drive_spectrum(d, a);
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
