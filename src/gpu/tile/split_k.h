/* Split-K by two kernels: each group of blocks leaves its partial sums in scratch memory, and a second kernel adds
   them. */
#ifndef LG_GPU_TILE_SPLIT_K_H
#define LG_GPU_TILE_SPLIT_K_H

#include "gpu/runtime/launcher.h"

typedef struct {
    char *partial_sums; /* [matrix][column][row][group] */
    int groups;
    lg_gemm problem;
} lg_split_k;

/* As the tensor cores give them. */
static inline int64_t lg_partial_sum_bytes(const lg_gemm *p) {
    return lg_is_narrow(p->input) ? sizeof(float) : sizeof(double);
}

static inline int64_t lg_partial_sums_bytes(const lg_gemm *p, int groups) {
    return groups > 1 ? p->m * p->n * lg_batch_count(&p->batch) * groups * lg_partial_sum_bytes(p) : 0;
}

/* Does nothing for one group. */
LG_LAUNCHER lg_launch_split_k_reduction(const lg_split_k *work, void *stream);

#endif
