/* What the kernels that read global memory directly need of a product, a syrk or a trmm. It is kept together and comes
   first, since a kernel's parameters too are fetched from memory. */
#ifndef LG_GPU_TILE_SMALL_GEMM_H
#define LG_GPU_TILE_SMALL_GEMM_H

#include "ops/gemm/problem.h"
#include "ops/solve/passes.h"

/* Within one matrix, offsets have 32 bits. */
typedef struct {
    char *data;
    int64_t matrix_stride;
    int row_stride, column_stride;
} lg_small_matrix;

typedef struct {
    lg_small_matrix c, d;
    double alpha, beta;
    int m, n, k;
    bool plain;         /* it has no epilogue, and plain outputs */
    bool unit_diagonal; /* of A */
    bool symmetric;     /* only the lower triangle of C is read; each output there goes to both its places */
    lg_band band;       /* of A; the rest counts as zero */
} lg_small_gemm;

/* A syrk or a trmm as a product, with the structure still in its `op`. Only a product can be transposed. */
lg_gemm lg_as_product(const lg_problem *problem, bool transposed);

/* The rest take what that returns. */
const char *lg_refusal_of_small_gemm(const lg_gemm *product);
lg_small_gemm lg_small_gemm_of(const lg_gemm *product, const lg_problem *source);

static inline lg_small_matrix lg_small_matrix_of(const lg_matrix *x) {
    const lg_small_matrix shortened = {x->data, x->batch_strides[0], (int)x->row_stride, (int)x->column_stride};
    return shortened;
}

static inline bool lg_is_plain_product(const lg_gemm *p) {
    return p->op != LINALG_GEMM || (!lg_has_epilogue(p) && (p->output == p->input || lg_is_int8(p->input)));
}

#endif
