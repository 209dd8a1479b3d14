/* How kernels/direct.h shares a product among its threads. */
#ifndef LG_GPU_GEMM_DIRECT_MAPPING_H
#define LG_GPU_GEMM_DIRECT_MAPPING_H

#include "gpu/gemm/direct/kernel.h"

typedef struct {
    int tile;
    bool tall; /* its patches are as high as a warp is wide */
    int near, far;
} lg_direct_arrangement;

/* Of a product whose `op` may be syrk or trmm. Returns the seconds, or INFINITY if k is too long. */
double lg_arrange_direct(const lg_gemm *product, const lg_target *target, double memory_seconds,
                         lg_direct_arrangement *best);

/* Fills in the fields that say which thread has what. */
void lg_lay_out_direct(const lg_gemm *product, lg_direct_arrangement how, lg_direct *work);

#endif
