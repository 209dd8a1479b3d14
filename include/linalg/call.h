/* A call of any operator as data, with queries about it. It suits bindings, and forcing a route. */
#ifndef LINALG_CALL_H
#define LINALG_CALL_H

#include <linalg/gemm.h>

#include <stdbool.h>

typedef enum {
    LINALG_GEMM = 0,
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
    LINALG_GESVD = 17,
    LINALG_QR_COMPLETE = 18,
    LINALG_GEQRF = 19,
    LINALG_ORGQR = 20,
    LINALG_ORMQR = 21,
    LINALG_LSTSQ = 22
} linalg_operator;

/* Which triangular matrix `a` holds, and how it is applied. Zero is a lower triangle, as it is, on the left. */
typedef struct {
    bool upper;
    bool right;
    bool transpose;
    bool unit_diagonal;
} linalg_triangle;

/* Set `size` to the struct's size, and leave what the operator does not take zero. */
typedef struct {
    size_t size;
    linalg_operator op;
    const linalg_tensor *a, *b;
    const linalg_tensor *out;    /* the first output; GEMM's d */
    const linalg_tensor *second; /* r, l, vt or logabsdet */
    const linalg_tensor *values; /* eigenvalues, singular values or tau */
    const linalg_tensor *pivots, *info;
    const double *alpha; /* NULL is 1 */
    const double *beta;  /* NULL is 1 if there is a c, else 0 */
    linalg_triangle triangle;
    const char *route; /* force this route; NULL lets the planner choose */
    bool lapack_info;  /* info is 0, not min(m, n) + 1, for the failures that LAPACK does not report */
    char unused[7];    /* never read, so that later fields lie past an older struct's padding */

    /* GEMM's. The options' alpha, beta and route count where the call's are NULL. */
    const linalg_tensor *c;
    const linalg_gemm_options *options;

    /* For least squares. */
    const linalg_tensor *rank;
    const double *rcond; /* NULL is as a negative one */
} linalg_call;

LINALG_API linalg_status linalg_run(linalg_context *ctx, const linalg_call *call);

typedef enum {
    LINALG_OUT = 0,
    LINALG_SECOND = 1,
    LINALG_VALUES = 2,
    LINALG_PIVOTS = 3,
    LINALG_INFO = 4,
    LINALG_RANK = 5
} linalg_output;

/* A dense view, without data, of the shape and dtype that one of the call's outputs takes. Only the inputs' descriptors
   are read. GEMM's output has c's dtype if there is a c, else i32 for 8-bit inputs, else a's. */
LINALG_API linalg_status linalg_output_shape(const linalg_call *call, linalg_output output, linalg_tensor *view);

/* The most scratch memory that the call would take, apart from a vendor solver's workspace. */
LINALG_API linalg_status linalg_scratch_size(const linalg_context *ctx, const linalg_call *call, size_t *bytes);

/* The route that the call would get. Of the data pointers, only the alignment matters. */
LINALG_API linalg_status linalg_call_route(linalg_context *ctx, const linalg_call *call, linalg_route *route);

/* "gemm", "potrf" and so on, as workload files spell them. */
LINALG_API const char *linalg_operator_name(linalg_operator op);
LINALG_API linalg_status linalg_operator_named(const char *name, linalg_operator *op);

#endif
