/* How kernel.h shares a product among its threads. */
#ifndef LG_GPU_GEMM_DIRECT_MAPPING_H
#define LG_GPU_GEMM_DIRECT_MAPPING_H

#include "gpu/gemm/direct/kernel.h"
#include "plan/search.h"

/* Each variant's lowest bit is `transposed`. */
void lg_propose_mappings(const lg_gemm *product, bool transposed, lg_search *search);

/* Fills in the fields that say which thread has what, for the product's variant. */
void lg_map_threads(const lg_gemm *product, lg_direct *work);

#endif
