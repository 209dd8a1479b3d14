/* Checks a vendor's solver as ours are checked. Its first matrix's results are moved to the trial's outputs, in our
   conventions. */
#include "bench/peer_results.h"

#include "cpu/solve/passes.h"
#include "gpu/runtime/device.h"
#include "gpu/solve/common/passes.h"
#include "harness/memory.h"
#include "harness/residuals.h"

static bool on_cpu(const solver_peer *s) {
    return s->vendor->device.type == LINALG_CPU;
}

static linalg_status give(const solver_peer *s, lg_operand to, lg_matrix from, lg_band band) {
    const lg_solver *p = &s->problem;
    lg_shape shape = lg_shape_of(p, to);
    if (p->op == LINALG_GESVD && to == LG_SECOND)
        shape = (lg_shape){p->n, p->n};
    return solver_peer_copy(s, (lg_transfer){*lg_solver_operand(p, to), from, p->input, s->step.dtype, shape.rows,
                                             shape.columns, 1, band, LG_ZEROS});
}

static linalg_status give_symmetric(const solver_peer *s, lg_matrix from) {
    const lg_solver *p = &s->problem;
    LG_TRY(give(s, LG_D, from, LG_LOWER));
    return solver_peer_copy(s, (lg_transfer){p->d, lg_transposed(p->d), p->input, p->input, p->n, p->n, 1, LG_ABOVE});
}

static linalg_status give_spectrum(const solver_call *call) {
    const solver_peer *s = call->peer;
    const lg_step *t = &s->step;
    const bool singular = s->problem.op == LINALG_GESVD;
    const lg_matrix u = singular ? t->u : t->a;
    const lg_matrix v = solver_call_is_looped(call) ? lg_transposed(t->v) : t->v; /* Jacobi's methods give V itself */
    lg_signing signing = {u, v, t->dtype, t->m, singular ? t->n : 0, t->n, 1, s->problem.input != LINALG_F64};
    if (singular && !s->problem.triangle.transpose)
        signing = (lg_signing){v, u, t->dtype, t->n, t->m, t->n, 1, signing.as_floats};
    LG_TRY(give(s, LG_VALUES, (lg_matrix){t->values, 1}, LG_WHOLE));
    if (!t->vectors)
        return LINALG_OK;
    LG_TRY(on_cpu(s) ? lg_cpu_sign(NULL, &signing) : LG_LAUNCH(lg_launch_signing, &signing, NULL));
    LG_TRY(give(s, LG_D, u, LG_WHOLE));
    return singular ? give(s, LG_SECOND, v, LG_WHOLE) : LINALG_OK;
}

static linalg_status run_afresh(solver_call *call) {
    const contestant whole = solver_contestant(call);
    LG_TRY(whole.prepare(call));
    return whole.run(call);
}

/* Q takes R's place, so R comes from a run without it. The batched call never forms Q, and leaves that to the loop. */
static linalg_status give_qr(solver_call *call) {
    solver_peer *s = call->peer;
    const bool forms_q = s->step.vectors;
    s->step.vectors = false;
    const linalg_status status = run_afresh(call);
    s->step.vectors = forms_q;
    LG_TRY(status);
    LG_TRY(give(s, LG_SECOND, s->step.a, LG_UPPER));
    LG_TRY(forms_q ? run_afresh(solver_call_is_looped(call) ? call : &s->calls[0]) : LINALG_OK);
    return forms_q ? give(s, LG_D, s->step.a, LG_WHOLE) : LINALG_OK;
}

static linalg_status give_results(solver_call *call) {
    const solver_peer *s = call->peer;
    const lg_solver *p = &s->problem;
    const lg_step *t = &s->step;
    if (lg_is(p, LG_OP(QR) | LG_OP(QR_COMPLETE)))
        return give_qr(call);
    LG_TRY(run_afresh(call));
    switch (p->op) {
    case LINALG_SYRK: return give_symmetric(s, t->x);
    case LINALG_POTRF: return give(s, LG_D, t->a, LG_LOWER);
    case LINALG_POTRI: return give_symmetric(s, solver_call_is_looped(call) ? t->a : t->x);
    case LINALG_GEQRF: LG_TRY(give(s, LG_VALUES, (lg_matrix){t->values, 1}, LG_WHOLE)); /* fall through */
    case LINALG_GETRF:
    case LINALG_ORGQR: return give(s, LG_D, t->a, LG_WHOLE);
    case LINALG_GETRI:
    case LINALG_INVERSE: return give(s, LG_D, on_cpu(s) ? t->a : t->x, LG_WHOLE);
    case LINALG_DET:
    case LINALG_SLOGDET: return LINALG_OK;
    case LINALG_SYEVD:
    case LINALG_GESVD: return give_spectrum(call);
    default: return give(s, LG_D, t->x, LG_WHOLE);
    }
}

/* Info, the pivots and the determinants. A vendor's least squares takes the rank to be full. */
static linalg_status judge(const solver_peer *s) {
    const lg_solver *p = &s->problem;
    const int32_t rank = (int32_t)lg_rank(p);
    const bool has_lu = lg_is(p, LG_OP(GETRF) | LG_DETERMINANTS);
    int32_t *spare = s->step.reported;
    const lg_judgement judgement = {lg_first_matrices(p, 1), has_lu ? s->step.a : (lg_matrix){0}, s->step.pivots,
                                    .health = {.failed = spare}, .ranks = spare + s->step.count};
    if (p->op == LINALG_LSTSQ)
        LG_TRY(memory_copy(s->vendor->device, spare + s->step.count, &rank, sizeof rank));
    return on_cpu(s) ? lg_cpu_judge(NULL, &judgement) : LG_LAUNCH(lg_launch_judgement, &judgement, NULL);
}

linalg_status check_peers_results(solver_call *call, const trial *t, int64_t effort, verdict *result) {
    trial_outputs outputs;
    *result = (verdict){.passed = true};
    LG_TRY(trial_restore_output(t));
    LG_TRY(give_results(call));
    LG_TRY(judge(call->peer));
    const linalg_status status = trial_download(t, &outputs);
    if (status == LINALG_OK)
        check_solver_matrix(t, outputs.of, 0, effort, result);
    trial_outputs_free(&outputs);
    return status == LINALG_OK ? trial_restore_output(t) : status;
}
