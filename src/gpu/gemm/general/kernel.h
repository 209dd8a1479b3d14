#ifndef LG_GPU_GEMM_GENERAL_KERNEL_H
#define LG_GPU_GEMM_GENERAL_KERNEL_H

#include "gpu/runtime/launcher.h"

enum { LG_GENERAL_TILE = 64, LG_GENERAL_DEPTH = 16 };

LG_INLINE int64_t lg_general_tiles(const lg_gemm *p) {
    return lg_ceil_div(p->m, LG_GENERAL_TILE) * lg_ceil_div(p->n, LG_GENERAL_TILE) * lg_batch_count(&p->batch);
}

LG_LAUNCHER lg_launch_general(const lg_gemm *problem, void *stream);

#endif
