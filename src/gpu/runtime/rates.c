#include "gpu/runtime/rates.h"

#include "base/dtype.h"
#include "gpu/runtime/versions.h"

static bool is_for_data_centres(int architecture) {
    return architecture == 60 || architecture == 70 || architecture == 80 || architecture == 90 || architecture == 100;
}

double lg_scalar_rate(const lg_target *target, linalg_dtype dtype) {
    const int architecture = target->gpu.architecture;
    const double float_lanes = architecture == 60 || (architecture >= 70 && architecture <= 80) ? 64 : 128;
    const double lanes = dtype != LINALG_F64 ? float_lanes : float_lanes / target->gpu.fp64_ratio;
    return 2 * lanes * target->gpu.multiprocessors * target->gpu.clock;
}

double lg_tensor_rate(const lg_target *target, linalg_dtype dtype) {
    const int architecture = target->gpu.architecture;
    const bool large_tensor_cores = architecture >= 80 && is_for_data_centres(architecture);
    if (dtype == LINALG_F64)
        return lg_scalar_rate(target, dtype) *
               (large_tensor_cores && architecture <= 90 && target->gpu.fp64_ratio == 2 ? 2 : 1);
    if (!(target->abilities & (dtype == LINALG_F32 ? LG_TF32 : LG_FP16_TENSOR_CORES)))
        return lg_scalar_rate(target, dtype);
    const double per_cycle = !large_tensor_cores ? 1024 : architecture == 80 ? 2048 : architecture == 90 ? 4096 : 8192;
    return per_cycle * target->gpu.multiprocessors * target->gpu.clock * 2 / (double)lg_size_of(dtype);
}
