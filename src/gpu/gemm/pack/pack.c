#include "gpu/gemm/pack/pack.h"

#include "gpu/runtime/device.h"
#include "gpu/runtime/versions.h"
#include "gpu/tile/column_kernels.h"
#include "gpu/tile/copy.h"
#include "ops/gemm/packed.h"
#include "runtime/context.h"

int64_t lg_gpu_derived_bytes(const linalg_tensor *packed, const lg_target *target) {
    if (lg_is_int8(packed->dtype))
        return packed->shape[1] * (int64_t)sizeof(int32_t);
    return packed->dtype == LINALG_F32 && (target->abilities & LG_HOPPER_KERNELS)
               ? lg_packed_slices_bytes(packed->shape[0], packed->shape[1])
               : 0;
}

linalg_status lg_gpu_pack(linalg_context *ctx, const lg_matrix *source, const linalg_packed *packed) {
    const linalg_tensor *to = &packed->tensor;
    const int64_t k = to->shape[0];
    const int64_t n = to->shape[1];
    const lg_matrix copy = {to->data, 1, to->strides[1], {0}};
    LG_TRY(lg_gather_columns(ctx,
                             (lg_matrices){&copy, to->strides[1], lg_round_up(n, LG_PACKED_MULTIPLE), 1, to->dtype},
                             (lg_matrices){source, k, n, 1, to->dtype}));
    if (!packed->derived)
        return LINALG_OK;
    if (!lg_is_int8(to->dtype))
        return lg_split_packed(ctx, packed);
    const lg_column_sums sums = {copy, k, n, 1, to->dtype == LINALG_I8, (int32_t *)packed->derived};
    return LG_LAUNCH(lg_launch_column_sums, &sums, ctx->stream);
}
