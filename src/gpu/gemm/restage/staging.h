/* Runs a route on copies of the operands that it would refuse or be slow on, a panel at a time. */
#ifndef LG_GPU_GEMM_RESTAGE_STAGING_H
#define LG_GPU_GEMM_RESTAGE_STAGING_H

#include "ops/gemm/problem.h"
#include "plan/search.h"

typedef struct {
    bool stage[2]; /* A and B */
    /* D goes through a panel of its own dtype, or for `finish` of the sums' dtype, with the epilogue as a pass. */
    bool stage_d, finish;
    int64_t m_multiple, n_multiple, k_multiple; /* panels are padded with zeros to these */
    int64_t inner_scratch;
    bool calls_cublas;
    bool (*inner)(const lg_route *route);
} lg_staging;

/* Whether neighbours in a row are closer than those in a column. */
static inline bool lg_lies_by_rows(const lg_matrix *matrix) {
    return lg_abs(matrix->column_stride) < lg_abs(matrix->row_stride);
}

const char *lg_propose_staging(const lg_staging *how, const lg_gemm *problem, int variant, lg_search *search);
linalg_status lg_run_staging(linalg_context *ctx, const lg_staging *how, const lg_gemm *problem);

#endif
