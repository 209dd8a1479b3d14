/* The entry points of the solvers. */
#include "api/dispatch.h"

#include <linalg/solvers.h>

#define RUN(...) lg_run_solver(ctx, &(linalg_call){.op = __VA_ARGS__})
typedef const linalg_tensor *tensor;

linalg_status linalg_syrk(linalg_context *ctx, tensor a, tensor c, double alpha, double beta, bool transpose) {
    return RUN(LINALG_SYRK, .a = a, .out = c, .alpha = &alpha, .beta = &beta, .triangle.transpose = transpose);
}

linalg_status linalg_trmm(linalg_context *ctx, tensor a, tensor b, tensor out, double alpha, linalg_triangle triangle) {
    return RUN(LINALG_TRMM, .a = a, .b = b, .out = out, .alpha = &alpha, .triangle = triangle);
}

linalg_status linalg_trsm(linalg_context *ctx, tensor a, tensor b, tensor out, double alpha, linalg_triangle triangle) {
    return RUN(LINALG_TRSM, .a = a, .b = b, .out = out, .alpha = &alpha, .triangle = triangle);
}

linalg_status linalg_potrf(linalg_context *ctx, tensor a, tensor factor, bool lower, tensor info) {
    return RUN(LINALG_POTRF, .a = a, .out = factor, .info = info, .triangle.upper = !lower);
}

linalg_status linalg_potri(linalg_context *ctx, tensor factor, tensor inverse, bool lower, tensor info) {
    return RUN(LINALG_POTRI, .a = factor, .out = inverse, .info = info, .triangle.upper = !lower);
}

linalg_status linalg_potrs(linalg_context *ctx, tensor factor, tensor b, tensor x, bool lower, tensor info) {
    return RUN(LINALG_POTRS, .a = factor, .b = b, .out = x, .info = info, .triangle.upper = !lower);
}

linalg_status linalg_getrf(linalg_context *ctx, tensor a, tensor lu, tensor pivots, tensor info) {
    return RUN(LINALG_GETRF, .a = a, .out = lu, .pivots = pivots, .info = info);
}

linalg_status linalg_getri(linalg_context *ctx, tensor lu, tensor pivots, tensor inverse, tensor info) {
    return RUN(LINALG_GETRI, .a = lu, .out = inverse, .pivots = pivots, .info = info);
}

linalg_status linalg_getrs(linalg_context *ctx, tensor lu, tensor pivots, tensor b, tensor x, bool transpose,
                           tensor info) {
    return RUN(LINALG_GETRS, .a = lu, .b = b, .out = x, .pivots = pivots, .info = info,
               .triangle.transpose = transpose);
}

linalg_status linalg_inverse(linalg_context *ctx, tensor a, tensor inverse, tensor info) {
    return RUN(LINALG_INVERSE, .a = a, .out = inverse, .info = info);
}

linalg_status linalg_solve(linalg_context *ctx, tensor a, tensor b, tensor x, tensor info) {
    return RUN(LINALG_SOLVE, .a = a, .b = b, .out = x, .info = info);
}

linalg_status linalg_det(linalg_context *ctx, tensor a, tensor det) {
    return RUN(LINALG_DET, .a = a, .out = det);
}

linalg_status linalg_slogdet(linalg_context *ctx, tensor a, tensor sign, tensor logabsdet) {
    return RUN(LINALG_SLOGDET, .a = a, .out = sign, .second = logabsdet);
}

linalg_status linalg_qr(linalg_context *ctx, tensor a, tensor q, tensor r, tensor info) {
    return RUN(LINALG_QR, .a = a, .out = q, .second = r, .info = info);
}

linalg_status linalg_gelqf(linalg_context *ctx, tensor a, tensor q, tensor l, tensor info) {
    return RUN(LINALG_GELQF, .a = a, .out = q, .second = l, .info = info);
}

linalg_status linalg_qr_complete(linalg_context *ctx, tensor a, tensor q, tensor r, tensor info) {
    return RUN(LINALG_QR_COMPLETE, .a = a, .out = q, .second = r, .info = info);
}

linalg_status linalg_geqrf(linalg_context *ctx, tensor a, tensor factors, tensor tau, tensor info) {
    return RUN(LINALG_GEQRF, .a = a, .out = factors, .values = tau, .info = info);
}

linalg_status linalg_orgqr(linalg_context *ctx, tensor factors, tensor tau, tensor q) {
    return RUN(LINALG_ORGQR, .a = factors, .out = q, .values = tau);
}

linalg_status linalg_ormqr(linalg_context *ctx, tensor factors, tensor tau, tensor b, tensor out, bool right,
                           bool transpose) {
    return RUN(LINALG_ORMQR, .a = factors, .b = b, .out = out, .values = tau,
               .triangle = {.right = right, .transpose = transpose});
}

linalg_status linalg_lstsq(linalg_context *ctx, tensor a, tensor b, tensor x, double rcond, tensor rank, tensor info) {
    return RUN(LINALG_LSTSQ, .a = a, .b = b, .out = x, .info = info, .rank = rank, .rcond = &rcond);
}

linalg_status linalg_syevd(linalg_context *ctx, tensor a, tensor vectors, tensor values, tensor info) {
    return RUN(LINALG_SYEVD, .a = a, .out = vectors, .values = values, .info = info);
}

linalg_status linalg_gesvd(linalg_context *ctx, tensor a, tensor u, tensor s, tensor vt, tensor info) {
    return RUN(LINALG_GESVD, .a = a, .out = u, .second = vt, .values = s, .info = info);
}
