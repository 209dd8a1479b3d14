/* Copies between strided matrices on the device. */
#ifndef LG_GPU_COPY_H
#define LG_GPU_COPY_H

#include "core/problem.h"

/* `count` matrices, along batch axis 0. */
linalg_status lg_copy_matrices(linalg_context *ctx, const lg_matrix *to, const lg_matrix *from, int64_t rows,
                               int64_t columns, int64_t count, linalg_dtype dtype);

/* For routes that can only update their output in place. Does nothing if C is D. */
linalg_status lg_copy_c_to_d(linalg_context *ctx, const lg_gemm *problem);

#endif
