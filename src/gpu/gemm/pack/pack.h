/* Packed matrices on a GPU. Beside the copy, Hopper keeps a float matrix's FP16 slices, or an 8-bit one's column
   sums. */
#ifndef LG_GPU_GEMM_PACK_PACK_H
#define LG_GPU_GEMM_PACK_PACK_H

#include "base/matrix.h"
#include "runtime/target.h"

#include <linalg/packed.h>

int64_t lg_gpu_derived_bytes(const linalg_tensor *packed, const lg_target *target);
linalg_status lg_gpu_pack(linalg_context *ctx, const lg_matrix *source, const linalg_packed *packed);

/* In slices.c. The first gives 0 for a matrix that is better not split in advance. */
int64_t lg_packed_slices_bytes(int64_t k, int64_t n);
linalg_status lg_split_packed(linalg_context *ctx, const linalg_packed *packed);

#endif
