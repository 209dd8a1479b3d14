/* Copies between strided matrices on the device. */
#ifndef LG_GPU_TILE_COPY_H
#define LG_GPU_TILE_COPY_H

#include "ops/gemm/problem.h"

/* `count` matrices, along batch axis 0. */
typedef struct {
    const lg_matrix *matrix;
    int64_t rows, columns, count;
    linalg_dtype dtype;
} lg_matrices;

/* Fills `to`: with zeros where it has more rows or columns than `from`. */
linalg_status lg_copy_matrices(linalg_context *ctx, lg_matrices to, lg_matrices from);

/* The same, from any layout, into contiguous columns that start on chunks. It also takes 8-bit elements. */
linalg_status lg_gather_columns(linalg_context *ctx, lg_matrices to, lg_matrices from);

/* For routes that can only update their output in place. Does nothing if C is D. */
linalg_status lg_copy_c_to_d(linalg_context *ctx, const lg_gemm *problem);

#endif
