/* Triangular products, factorizations and solvers, over batches. docs/solvers.md says what each computes. */
#ifndef LINALG_SOLVERS_H
#define LINALG_SOLVERS_H

#include <linalg/call.h>

#include <stdbool.h>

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
/* With a square q, and an r of a's shape. */
LINALG_API linalg_status linalg_qr_complete(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *q,
                                            const linalg_tensor *r, const linalg_tensor *info);

/* QR in LAPACK's form: `factors` has r on and above its diagonal, and the Householder vectors below. */
LINALG_API linalg_status linalg_geqrf(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *factors,
                                      const linalg_tensor *tau, const linalg_tensor *info);
/* Q's first columns, in the shape of `factors`, which is not wide. `tau` may be shorter than it has columns. */
LINALG_API linalg_status linalg_orgqr(linalg_context *ctx, const linalg_tensor *factors, const linalg_tensor *tau,
                                      const linalg_tensor *q);
/* out = op(Q) * b, or b * op(Q), with the square Q */
LINALG_API linalg_status linalg_ormqr(linalg_context *ctx, const linalg_tensor *factors, const linalg_tensor *tau,
                                      const linalg_tensor *b, const linalg_tensor *out, bool right, bool transpose);

/* The x of least norm among those that minimize |a * x - b|. Directions in which a is smaller than `rcond` times its
   largest count as null; a negative rcond is max(m, n) times the epsilon of float or double. `rank` is as `info` is. */
LINALG_API linalg_status linalg_lstsq(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b,
                                      const linalg_tensor *x, double rcond, const linalg_tensor *rank,
                                      const linalg_tensor *info);

/* a = vectors^T * diag(values) * vectors, from the lower triangle; values ascend. `vectors` may be NULL. */
LINALG_API linalg_status linalg_syevd(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *vectors,
                                      const linalg_tensor *values, const linalg_tensor *info);
/* Thin: a = u * diag(s) * vt; s descends. `u` and `vt` may both be NULL. */
LINALG_API linalg_status linalg_gesvd(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *u,
                                      const linalg_tensor *s, const linalg_tensor *vt, const linalg_tensor *info);

#endif
