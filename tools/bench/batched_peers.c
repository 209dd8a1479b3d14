/* The batched and Jacobi solvers of cuBLAS and cuSOLVER. */
#include "bench/solver_peer.h"
#include "harness/memory.h"

#include <dlfcn.h>
#include <stdlib.h>

typedef void (*routine)(void);

/* `format` has a place for the precision's letter. */
static routine find(const solver_peer *s, const char *format) {
    lg_text symbol = {0};
    lg_text_add(&symbol, format, s->step.dtype == LINALG_F64 ? 'D' : 'S');
    const lg_cublas *cublas = &s->vendor->cublas;
    void *address = dlsym(symbol.chars[2] == 'b' ? cublas->library->module : cublas->cusolver->module, symbol.chars);
    routine found = NULL;
    memcpy((void *)&found, (const void *)&address, sizeof found);
    return found;
}

#define CALL(format, parameters, ...) lg_cublas_status(((int(*) parameters)find(s, format))(__VA_ARGS__), format)
#define OPERANDS(call)                                                                                                 \
    const solver_peer *s = (call)->peer;                                                                               \
    const lg_step *t = &s->step;                                                                                       \
    const int n = (int)t->n;                                                                                           \
    const int count = (int)(call)->matrices
#define BLAS s->vendor->cublas.handle
#define SOLVER s->vendor->cublas.cusolver_handles[0]
#define A s->pointers[0]
#define X s->pointers[1]

static linalg_status potrf(solver_call *call) {
    OPERANDS(call);
    return CALL("cusolverDn%cpotrfBatched", (void *, int, int, void *, int, int *, int), SOLVER, 0, n, A, n,
                t->reported, count);
}

static linalg_status trsm(solver_call *call) {
    OPERANDS(call);
    double alpha = 0;
    lg_store(t->dtype, &alpha, 0, t->alpha);
    for (int turned = 0; turned <= lg_is(&s->problem, LG_FROM_CHOLESKY); turned++)
        LG_TRY(CALL("cublas%ctrsmBatched",
                    (void *, int, int, int, int, int, int, void *, void *, int, void *, int, int), BLAS, 0,
                    t->triangle.upper, turned, t->triangle.unit_diagonal, n, (int)t->k, &alpha, A, n, X, n, count));
    return LINALG_OK;
}

static linalg_status lu(solver_call *call) {
    OPERANDS(call);
    if (!lg_is(&s->problem, LG_FROM_LU))
        LG_TRY(CALL("cublas%cgetrfBatched", (void *, int, void *, int, int *, int *, int), BLAS, n, A, n, t->pivots,
                    t->reported, count));
    if (lg_is(&s->problem, LG_INVERSES))
        return CALL("cublas%cgetriBatched", (void *, int, void *, int, int *, void *, int, int *, int), BLAS, n, A, n,
                    t->pivots, X, n, t->reported, count);
    if (lg_has(&s->problem, LG_B))
        return CALL("cublas%cgetrsBatched", (void *, int, int, int, void *, int, int *, void *, int, int *, int), BLAS,
                    t->triangle.transpose, n, (int)t->k, A, n, t->pivots, X, n, &(int){0}, count);
    return LINALG_OK;
}

static linalg_status matinv(solver_call *call) {
    OPERANDS(call);
    return CALL("cublas%cmatinvBatched", (void *, int, void *, int, void *, int, int *, int), BLAS, n, A, n, X, n,
                t->reported, count);
}

static linalg_status geqrf(solver_call *call) {
    OPERANDS(call);
    return CALL("cublas%cgeqrfBatched", (void *, int, int, void *, int, void *, int *, int), BLAS, (int)t->m, n, A,
                (int)t->m, s->pointers[2], &(int){0}, count);
}

static linalg_status gels(solver_call *call) {
    OPERANDS(call);
    return CALL("cublas%cgelsBatched", (void *, int, int, int, int, void *, int, void *, int, int *, int *, int), BLAS,
                0, (int)t->m, n, (int)t->k, A, (int)t->m, X, (int)t->m, &(int){0}, t->reported, count);
}

/* With trmm's zeros, or both of syrk's triangles. */
static linalg_status gemm(solver_call *call) {
    const solver_peer *s = call->peer;
    const lg_step *t = &s->step;
    const lg_gemm p =
        lg_gemm_of(s->problem.op == LINALG_TRMM
                       ? (lg_product){t->n, t->k, t->n, t->a, t->u, t->x, t->alpha, 0}
                       : (lg_product){t->n, t->n, t->k, t->a, lg_transposed(t->a), t->x, t->alpha, t->beta},
                   t->dtype, (lg_batch){1, {t->count}}, 0);
    return lg_call_strided_batched(&s->vendor->cublas, &p);
}

/* Until it has a workspace, each of the Jacobi methods only asks for its length. */
#define SYEVJ_TYPES void *, int, int, int, void *, int, void *
#define SYEVJ_OPERANDS SOLVER, t->vectors, 0, n, t->a.data, n, t->values
#define GESVDJ_TYPES int, int, void *, int, void *, void *, int, void *, int
#define GESVDJ_OPERANDS (int)t->m, n, t->a.data, (int)t->m, t->values, t->u.data, (int)t->m, t->v.data, n
#define WORK call->cusolver.workspace.memory

static linalg_status syevj(solver_call *call) {
    OPERANDS(call);
    return WORK ? CALL("cusolverDn%csyevjBatched", (SYEVJ_TYPES, void *, int, int *, void *, int), SYEVJ_OPERANDS, WORK,
                       call->length, t->reported, call->parameters, count)
                : CALL("cusolverDn%csyevjBatched_bufferSize", (SYEVJ_TYPES, int *, void *, int), SYEVJ_OPERANDS,
                       &call->length, call->parameters, count);
}

static linalg_status gesvdj_batched(solver_call *call) {
    OPERANDS(call);
    return WORK ? CALL("cusolverDn%cgesvdjBatched", (void *, int, GESVDJ_TYPES, void *, int, int *, void *, int),
                       SOLVER, t->vectors, GESVDJ_OPERANDS, WORK, call->length, t->reported, call->parameters, count)
                : CALL("cusolverDn%cgesvdjBatched_bufferSize", (void *, int, GESVDJ_TYPES, int *, void *, int), SOLVER,
                       t->vectors, GESVDJ_OPERANDS, &call->length, call->parameters, count);
}

static linalg_status gesvdj(solver_call *call) {
    OPERANDS(call);
    return WORK ? CALL("cusolverDn%cgesvdj", (void *, int, int, GESVDJ_TYPES, void *, int, int *, void *), SOLVER,
                       t->vectors, count, GESVDJ_OPERANDS, WORK, call->length, t->reported, call->parameters)
                : CALL("cusolverDn%cgesvdj_bufferSize", (void *, int, int, GESVDJ_TYPES, int *, void *), SOLVER,
                       t->vectors, count, GESVDJ_OPERANDS, &call->length, call->parameters);
}

static linalg_status add_jacobi(solver_peer *s, linalg_status (*run)(solver_call *), const char *name,
                                int64_t matrices) {
    static void *defaults[2];
    const bool singular = run != syevj;
    if (!defaults[singular])
        LG_TRY(CALL(singular ? "cusolverDnCreateGesvdjInfo" : "cusolverDnCreateSyevjInfo", (void **),
                    &defaults[singular]));
    solver_call *call = solver_peer_add(s, run, name);
    call->parameters = defaults[singular];
    call->matrices = matrices;
    s->call_count -= run(call) != LINALG_OK || call->length < 0 ||
                     solver_peer_allocate(s, call->length * lg_size_of(s->step.dtype), &WORK) != LINALG_OK;
    return LINALG_OK;
}

static linalg_status make_pointers(solver_peer *s, int which, char *first, int64_t elements_apart) {
    const int64_t bytes = s->step.count * (int64_t)sizeof first;
    char *on_device = NULL;
    char *on_host = NULL;
    LG_TRY(solver_peer_allocate(s, bytes, &on_device));
    LG_TRY(memory_allocate((linalg_device){LINALG_CPU, 0}, bytes, &on_host));
    for (int64_t i = 0; i < s->step.count; i++)
        ((char **)on_host)[i] = first + i * elements_apart * lg_size_of(s->step.dtype);
    s->pointers[which] = on_device;
    const linalg_status status = memory_copy(s->vendor->device, on_device, on_host, bytes);
    free(on_host);
    return status;
}

/* They give each matrix one block, and would take seconds on a few large ones. */
static bool may_win(const lg_solver *p) {
    return lg_rank(p) <= 256 || (lg_rank(p) <= 1024 && p->batch.shape[0] >= 8);
}

linalg_status add_batched_gpu_calls(solver_peer *s) {
    const lg_solver *p = &s->problem;
    LG_TRY(make_pointers(s, 0, s->step.a.data, s->step.a.batch_strides[0]));
    LG_TRY(make_pointers(s, 1, s->step.x.data, s->step.x.batch_strides[0]));
    LG_TRY(make_pointers(s, 2, s->step.values, lg_rank(p)));
    if (lg_is(p, LG_OP(SYRK) | LG_OP(TRMM)) && p->k > 0)
        solver_peer_add(s, gemm, "gemmStridedBatched");
    if (p->op == LINALG_GESVD && p->n <= 1024)
        LG_TRY(add_jacobi(s, gesvdj, "gesvdj", 1));
    if (!may_win(p))
        return LINALG_OK;
    if (p->op == LINALG_POTRF)
        solver_peer_add(s, potrf, "potrfBatched");
    if (lg_is(p, LG_OP(TRSM) | LG_FROM_CHOLESKY))
        solver_peer_add(s, trsm, "trsmBatched");
    if (lg_is(p, LG_OP(GETRF) | LG_FROM_LU | LG_THROUGH_LU) && p->m == p->n)
        solver_peer_add(s, lu, "getrfBatched");
    if (p->op == LINALG_INVERSE && p->n <= 32)
        solver_peer_add(s, matinv, "matinvBatched");
    if (lg_is(p, LG_OP(QR) | LG_OP(GEQRF)) && p->n <= 256)
        solver_peer_add(s, geqrf, "geqrfBatched");
    if (p->op == LINALG_LSTSQ && p->m >= p->n && p->n <= 256)
        solver_peer_add(s, gels, "gelsBatched");
    if (p->op == LINALG_SYEVD && p->n <= 128)
        return add_jacobi(s, syevj, "syevjBatched", s->step.count);
    return p->op == LINALG_GESVD && p->m <= 32 ? add_jacobi(s, gesvdj_batched, "gesvdjBatched", s->step.count)
                                               : LINALG_OK;
}
