#include "ops/solve/problem.h"

static double flops_of_one(const lg_solver *p) {
    const double k = (double)p->k;
    const double n = (double)lg_rank(p);
    const double longer = (double)lg_max(p->m, p->n);
    const double elimination = n * n * (longer - n / 3);
    switch (p->op) {
    case LINALG_SYRK:
    case LINALG_TRMM:
    case LINALG_TRSM: return n * n * k;
    case LINALG_POTRF: return elimination / 2;
    case LINALG_POTRS:
    case LINALG_GETRS: return 2 * n * n * k;
    case LINALG_GETRI: return 2 * elimination;
    case LINALG_INVERSE: return 3 * elimination;
    case LINALG_QR:
    case LINALG_GELQF: return (lg_has(p, LG_D) ? 4 : 2) * elimination;
    case LINALG_QR_COMPLETE: return 2 * elimination + 4 * n * ((double)p->m * ((double)p->m - n) + n * n / 3);
    case LINALG_GEQRF: return 2 * elimination;
    case LINALG_ORGQR: return k * (4 * longer * n - 2 * (longer + n) * k + 4 * k * k / 3);
    case LINALG_ORMQR: return 2 * n * k * (2 * (double)p->m - n);
    case LINALG_LSTSQ: return 2 * elimination + n * k * (4 * longer - n);
    case LINALG_SYEVD: return (lg_has(p, LG_D) ? 13 : 2) * elimination;
    case LINALG_GESVD: return lg_has(p, LG_D) ? n * n * (14 * longer + 8 * n) : 4 * elimination;
    default: return elimination + 2 * n * n * k;
    }
}

double lg_solver_flops(const lg_solver *p) {
    return flops_of_one(p) * (double)lg_batch_count(&p->batch);
}

double lg_solver_bytes(const lg_solver *p) {
    double bytes = 0;
    for (int i = 0; i < LG_COUNT(p->operand); i++) {
        const lg_operand role = lg_role_at(i);
        const lg_shape shape = lg_shape_of(p, role);
        if (lg_has(p, role))
            bytes += lg_matrix_bytes(&p->batch, &p->operand[i], shape.rows, shape.columns, lg_solver_dtype(p, role));
    }
    return bytes;
}

int64_t lg_subbatch_count(const lg_solver *problem, int64_t count) {
    const int64_t along = problem->batch.shape[0];
    return (along <= count ? 1 : lg_ceil_div(along, count)) * (lg_batch_count(&problem->batch) / along);
}

lg_solver lg_subbatch(const lg_solver *problem, int64_t count, int64_t number) {
    const int64_t along = problem->batch.shape[0];
    const int64_t pieces = along <= count ? 1 : lg_ceil_div(along, count);
    const int64_t first = number % pieces * count;
    lg_solver piece = *problem;
    piece.batch = (lg_batch){1, {lg_min(count, along - first)}};
    for (int i = 0; i < LG_COUNT(piece.operand); i++)
        piece.operand[i] = lg_block_in_batch(&problem->batch, piece.operand[i], lg_solver_dtype(problem, lg_role_at(i)),
                                             number / pieces * along + first, 0, 0);
    return piece;
}

linalg_status lg_for_each_subbatch(const lg_solver *problem, int64_t count,
                                   linalg_status (*visit)(void *state, const lg_solver *piece), void *state) {
    const int64_t pieces = lg_subbatch_count(problem, count);
    if (pieces == 1)
        return visit(state, problem);
    for (int64_t number = 0; number < pieces; number++) {
        const lg_solver piece = lg_subbatch(problem, count, number);
        const linalg_status status = visit(state, &piece);
        if (status != LINALG_OK)
            return number == 0 ? status : LINALG_DEVICE_ERROR;
    }
    return LINALG_OK;
}
