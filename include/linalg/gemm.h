#ifndef LINALG_GEMM_H
#define LINALG_GEMM_H

#include <linalg/packed.h>

#include <stdbool.h>

/* How float products may be computed. Other dtypes ignore it. */
typedef enum {
    LINALG_PRECISION_DEFAULT = 0, /* by any method as accurate as SGEMM */
    LINALG_PRECISION_STRICT = 1,  /* by IEEE multiplications and additions of the inputs as they are */
    LINALG_PRECISION_TF32 = 2     /* inputs may be rounded to 11 significant bits */
} linalg_precision;

typedef enum {
    LINALG_NO_ACTIVATION = 0,
    LINALG_RELU = 1,
    LINALG_GELU = 2,      /* by erf */
    LINALG_GELU_TANH = 3, /* its usual approximation */
    LINALG_SILU = 4
} linalg_activation;

/* An integer q stands for scale * (q - zero_point). Each tensor, if given, replaces its number with one for each row
   of a (shape (m, 1)) or column of b (shape (n)). Scales are f32, and zero points have their operand's dtype.
   The options hold this by value, so it never grows: a new setting goes at their end. */
typedef struct {
    float scale; /* 0 means 1 */
    int32_t zero_point;
    const linalg_tensor *scales;
    const linalg_tensor *zero_points;
} linalg_quantization;

/* Set `size` to the struct's size. Zero in any other field means its default. */
typedef struct {
    size_t size;
    const double *alpha; /* NULL is 1 */
    const double *beta;  /* NULL is 1 if there is a c, else 0 */
    bool transpose_a;
    bool transpose_b;
    linalg_precision precision;
    const char *route; /* force this route (`linalg info` lists them); NULL lets the planner choose */

    const linalg_tensor *bias; /* one for each column (shape (n)) or row (shape (m, 1)) */
    linalg_activation activation;
    bool batch_invariant;          /* a row's bits depend neither on the other rows nor on how many there are */
    const linalg_packed *packed_b; /* in place of op(b); then b must be NULL */
    linalg_quantization a_quantization, b_quantization; /* of 8-bit inputs; under a float a, b takes scales only */
    linalg_quantization d_quantization;                 /* of an 8-bit output; numbers only */
} linalg_gemm_options;

/* c = alpha * op(a) * op(b) + beta * c */
LINALG_API linalg_status linalg_gemm(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b,
                                     const linalg_tensor *c, double alpha, double beta, bool transpose_a,
                                     bool transpose_b);

/* d = activation(alpha * op(a) * op(b) + bias + beta * c). `c` may be NULL, be `d`, or broadcast to d's shape.
 * `options` may be NULL. */
LINALG_API linalg_status linalg_gemm_ex(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b,
                                        const linalg_tensor *c, const linalg_tensor *d,
                                        const linalg_gemm_options *options);

/* The most scratch memory that the same linalg_gemm_ex call would take. Touches neither the data nor the device. */
LINALG_API linalg_status linalg_gemm_scratch_size(const linalg_context *ctx, const linalg_tensor *a,
                                                  const linalg_tensor *b, const linalg_tensor *c,
                                                  const linalg_tensor *d, const linalg_gemm_options *options,
                                                  size_t *bytes);

/* The route that the same linalg_gemm_ex call would get. Of the data pointers, only the alignment matters. */
LINALG_API linalg_status linalg_gemm_route(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *b,
                                           const linalg_tensor *c, const linalg_tensor *d,
                                           const linalg_gemm_options *options, linalg_route *route);

/* y = alpha * op(a) * x + beta * y. A vector's last axis holds its elements; the others are batch axes. */
LINALG_API linalg_status linalg_gemv(linalg_context *ctx, const linalg_tensor *a, const linalg_tensor *x,
                                     const linalg_tensor *y, double alpha, double beta, bool transpose_a);

/* a = alpha * x * y^T + a */
LINALG_API linalg_status linalg_ger(linalg_context *ctx, const linalg_tensor *x, const linalg_tensor *y,
                                    const linalg_tensor *a, double alpha);

#endif
