/* Triangular products, factorizations and solvers, over batches. docs/solvers.md says what each computes. */
#ifndef LINALG_SOLVERS_H
#define LINALG_SOLVERS_H

#include <linalg/context.h>

#include <stdbool.h>

typedef enum {
    LINALG_GEMM = 0, /* it has entry points of its own, in gemm.h */
    LINALG_SYRK = 1,
    LINALG_TRMM = 2,
    LINALG_TRSM = 3,
    LINALG_POTRF = 4,
    LINALG_POTRI = 5,
    LINALG_POTRS = 6,
    LINALG_GETRF = 7,
    LINALG_GETRI = 8,
    LINALG_GETRS = 9,
    LINALG_INVERSE = 10,
    LINALG_SOLVE = 11,
    LINALG_DET = 12,
    LINALG_SLOGDET = 13,
    LINALG_QR = 14,
    LINALG_GELQF = 15,
    LINALG_SYEVD = 16,
    LINALG_GESVD = 17
} linalg_operator;

/* Which triangular matrix `a` holds, and how it is applied. Zero is a lower triangle, as it is, on the left. */
typedef struct {
    bool upper;
    bool right;
    bool transpose;
    bool unit_diagonal;
} linalg_triangle;

/* In every call, `info` is i32, has the batch's shape, and may be NULL. One output may be the same view as `b`, or as
   `a` where there is no `b`. */

/* c = alpha * op(a) * op(a)^T + beta * c. It reads the lower triangle of c, and writes both. */
LINALG_API linalg_status linalg_syrk(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *c, double alpha,
                                     double beta, bool transpose);
/* out = alpha * op(a) * b, or alpha * b * op(a) */
LINALG_API linalg_status linalg_trmm(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b,
                                     const linalg_tensor *out, double alpha, linalg_triangle triangle);
/* op(a) * out = alpha * b, or out * op(a) = alpha * b */
LINALG_API linalg_status linalg_trsm(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b,
                                     const linalg_tensor *out, double alpha, linalg_triangle triangle);

/* a = factor * factor^T, or factor^T * factor if not `lower`. The other triangle is not read, and becomes zero. */
LINALG_API linalg_status linalg_potrf(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *factor,
                                      bool lower, const linalg_tensor *info);
LINALG_API linalg_status linalg_potri(linalg_context *ctx, const linalg_tensor *factor, const linalg_tensor *inverse,
                                      bool lower, const linalg_tensor *info);
LINALG_API linalg_status linalg_potrs(linalg_context *ctx, const linalg_tensor *factor, const linalg_tensor *b,
                                      const linalg_tensor *x, bool lower, const linalg_tensor *info);

/* P * a = L * U. `pivots` is i32, and holds LAPACK's row swaps, counted from 1. */
LINALG_API linalg_status linalg_getrf(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *lu,
                                      const linalg_tensor *pivots, const linalg_tensor *info);
LINALG_API linalg_status linalg_getri(linalg_context *ctx, const linalg_tensor *lu, const linalg_tensor *pivots,
                                      const linalg_tensor *inverse, const linalg_tensor *info);
LINALG_API linalg_status linalg_getrs(linalg_context *ctx, const linalg_tensor *lu, const linalg_tensor *pivots,
                                      const linalg_tensor *b, const linalg_tensor *x, bool transpose,
                                      const linalg_tensor *info);

LINALG_API linalg_status linalg_inverse(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *inverse,
                                        const linalg_tensor *info);
/* a * x = b */
LINALG_API linalg_status linalg_solve(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b,
                                      const linalg_tensor *x, const linalg_tensor *info);
LINALG_API linalg_status linalg_det(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *det);
LINALG_API linalg_status linalg_slogdet(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *sign,
                                        const linalg_tensor *logabsdet);

/* Thin: a = q * r, and a = l * q. `q` may be NULL. */
LINALG_API linalg_status linalg_qr(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *q,
                                   const linalg_tensor *r, const linalg_tensor *info);
LINALG_API linalg_status linalg_gelqf(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *q,
                                      const linalg_tensor *l, const linalg_tensor *info);
/* a = vectors^T * diag(values) * vectors, from the lower triangle; values ascend. `vectors` may be NULL. */
LINALG_API linalg_status linalg_syevd(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *vectors,
                                      const linalg_tensor *values, const linalg_tensor *info);
/* Thin: a = u * diag(s) * vt; s descends. `u` and `vt` may both be NULL. */
LINALG_API linalg_status linalg_gesvd(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *u,
                                      const linalg_tensor *s, const linalg_tensor *vt, const linalg_tensor *info);

/* Any of the calls above as data, for bindings and for forcing a route. Set `size` to the struct's size, and leave
   what the operator does not take zero. */
typedef struct {
    size_t size;
    linalg_operator op;
    const linalg_tensor *a, *b;
    const linalg_tensor *out;    /* the first output */
    const linalg_tensor *second; /* r, l, vt or logabsdet */
    const linalg_tensor *values; /* eigenvalues or singular values */
    const linalg_tensor *pivots, *info;
    const double *alpha; /* NULL is 1 */
    const double *beta;  /* NULL is 0 */
    linalg_triangle triangle;
    const char *route; /* force this route; NULL lets the planner choose */
    bool lapack_info;  /* info is 0, not min(m, n) + 1, for the failures that LAPACK does not report */
} linalg_call;

LINALG_API linalg_status linalg_run(linalg_context *ctx, const linalg_call *call);

/* The most scratch memory that the call would take, apart from a vendor solver's workspace. */
LINALG_API linalg_status linalg_scratch_size(const linalg_context *ctx, const linalg_call *call, size_t *bytes);

/* The route that the call would get. Of the data pointers, only the alignment matters. */
LINALG_API linalg_status linalg_call_route(linalg_context *ctx, const linalg_call *call, linalg_route *route);

#endif
