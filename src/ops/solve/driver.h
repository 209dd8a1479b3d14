/* Builds every solver from a few in-place steps, such as LAPACK has, and the passes of passes.h. It sees to dtypes,
   strides, scale and failures, so that an engine has only the steps to give. */
#ifndef LG_OPS_SOLVE_DRIVER_H
#define LG_OPS_SOLVE_DRIVER_H

#include "ops/solve/passes.h"
#include "ops/solve/plain_triangular.h"

typedef enum {
    /* Finds the `ranks` of the square triangles in a, with rcond in `alpha`. It may solve x for its least-norm
       solution, and then leaves the identity in a; where a is rank-deficient, it must. `u` has its working vectors. */
    LG_LEAST_NORM,
    LG_MULTIPLY, /* x = alpha * a * u + beta * x, for the whole batch; only for an SVD */
    LG_SYRK,     /* x = alpha * a * a^T + beta * x, in the lower triangle at least */
    LG_TRMM,     /* x = alpha * a * x */
    LG_TRSM,     /* x = alpha * a^-1 * x */
    LG_POTRF,    /* the rest work on x as LAPACK's routines do, with the lower triangle */
    LG_POTRI,
    LG_GETRF,
    LG_GETRI,
    LG_GETRS, /* with the factors in a */
    LG_GEQRF, /* with tau in `values` */
    LG_ORGQR, /* n columns from k reflectors */
    LG_ORMQR, /* x = Q x or Q^T x, with n reflectors in a */
    LG_SYEVD,
    LG_GESVD, /* into u and v, which is row-major */
    LG_GESVDJ /* by Jacobi's method, with a column-major v */
} lg_step_kind;

enum { LG_LEAST_NORM_VECTORS = 11 }; /* of n + 1 doubles */

/* In float or double. Sizes are as in lg_solver. The arrays of values, pivots and reports are dense. */
typedef struct {
    lg_step_kind kind;
    linalg_dtype dtype;
    int64_t m, n, k, count;
    lg_matrix a, x, u, v;
    char *values;
    int32_t *pivots, *reported, *ranks;
    int64_t pivots_apart, values_apart;
    double alpha, beta;
    linalg_triangle triangle;
    bool vectors;
    bool lower_only;  /* of a trsm's x: the rest is zero, or not wanted */
    bool in_own_form; /* a geqrf's reflectors are for no step but an orgqr of as many columns, which comes next */
} lg_step;

/* Each function gets the engine's state first. */
typedef struct {
    linalg_status (*step)(void *state, const lg_step *step);
    linalg_status (*transfer)(void *state, const lg_transfer *transfer);
    linalg_status (*inspect)(void *state, const lg_transfer *source); /* finds `health.largest` */
    linalg_status (*judge)(void *state, const lg_judgement *judgement);
    linalg_status (*sign)(void *state, const lg_signing *signing);
    linalg_status (*scale_columns)(void *state, const lg_column_scaling *scaling);
} lg_actions;

typedef enum {
    LG_SVD_IN_ONE_STEP,        /* as eigenvalues always are */
    LG_SVD_BY_GRAM,            /* of floats, from the eigenvectors of A^T A in double */
    LG_SVD_BY_GRAM_AND_JACOBI, /* in double, where those are only a start */
    LG_SVD_BY_JACOBI           /* in double */
} lg_svd_method;

/* Steps get column-major matrices, except that syrk, trmm and trsm also take row-major ones. */
typedef struct {
    bool any_strides;
    bool row_major_potrf; /* and potri */
    bool has_potri, has_getri;
    bool inverts_pivots;     /* so that its LU needs lg_column_scaling */
    bool trmm_takes_source;  /* in `u`, so that B need not be copied to x first */
    bool solves_keep_source; /* the same, though x holds B too */
    bool needs_swaps;        /* for syevd: n + 1 integers for each matrix, in `pivots` */
    bool in_double;          /* whatever the dtype */
    lg_svd_method svd_method;
    bool reports; /* its steps write LAPACK's info */
} lg_engine;

/* For a canonical problem with one batch axis. `memory` is as large as a rehearsal says. Any failure is a device error,
   since the outputs may be partly written. */
linalg_status lg_drive(const lg_solver *problem, lg_engine engine, const lg_actions *actions, void *state,
                       char *memory);

/* What a drive would do, without doing it. */
typedef struct {
    int64_t bytes; /* of scratch memory */
    int passes;
    double bytes_moved; /* by the passes */
} lg_rehearsal;

/* `step` sees each step, whose pointers lead nowhere. It may be NULL. */
lg_rehearsal lg_rehearse(const lg_solver *problem, lg_engine engine, linalg_status (*step)(void *, const lg_step *),
                         void *state);

/* The most matrices whose scratch memory fits `cap`, but at least one. */
int64_t lg_matrices_within(const lg_solver *problem, lg_engine engine, int64_t cap);

/* The first `count` matrices along axis 0. */
static inline lg_solver lg_first_matrices(const lg_solver *problem, int64_t count) {
    lg_solver first = *problem;
    first.batch = (lg_batch){1, {count}};
    return first;
}

/* Matrix `index` of a step's batch. */
lg_step lg_step_at(const lg_step *step, int64_t index);

/* Of a trmm, trsm or getrs step, whose B is in `source`. */
lg_triangular_system lg_system_of(const lg_step *step, lg_matrix source);

/* Of its x. */
LG_INLINE int64_t lg_columns_of(const lg_step *step) {
    return step->kind == LG_GETRS || step->kind == LG_ORMQR ? step->k : step->n;
}

/* A step's matrix for column-major BLAS. */
typedef struct {
    bool transposed;
    int leading;
} lg_blas_operand;

lg_blas_operand lg_blas_operand_of(const lg_matrix *matrix, int64_t rows, int64_t columns);

/* A trmm or trsm step for column-major BLAS. A row-major x is solved for from the right. */
typedef struct {
    bool right, upper, transpose;
    int rows, columns, lda, ldx;
} lg_blas_triangular;

lg_blas_triangular lg_blas_triangular_of(const lg_step *step);

#endif
