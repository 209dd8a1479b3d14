/* When an SVD may be taken from A^T A. These checks read from the device, as cuSOLVER's eigensolver does anyway. */
#ifndef LG_GPU_SOLVE_CUSOLVER_GRAM_H
#define LG_GPU_SOLVE_CUSOLVER_GRAM_H

#include "ops/solve/driver.h"

/* `step` is the syevd of the Gram matrices, before it runs or after. Each moves `method` on if it would lose something
   that Jacobi's method on A itself keeps. */
linalg_status lg_review_gram_matrix(linalg_context *ctx, const lg_step *step, lg_svd_method *method, bool of_doubles);
linalg_status lg_review_gram_values(linalg_context *ctx, const lg_step *step, lg_svd_method *method);

#endif
