// The switch's settings, and PyTorch's for products on the GPU in each release's own terms.
#pragma once

#include <ATen/Context.h>
#include <torch/version.h>

#include <linalg/linalg.h>

namespace linalg_backend {

// _torch_glue.py fills it in, in this order.
struct switch_settings {
    bool is_on, always, batch_invariant, reports, onednn_has_f16, onednn_has_bf16;
};

inline switch_settings settings;

#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 10

inline bool allows_tf32() {
    return !at::NoTF32Guard::should_disable_tf32() && at::globalContext().float32Precision("cuda", "matmul") == "tf32";
}

inline bool forbids_split_k(linalg_dtype) {
    return false;
}

#else

inline bool allows_tf32() {
    return !at::NoTF32Guard::should_disable_tf32() &&
           at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
               at::Float32Precision::TF32;
}

inline bool forbids_split_k(linalg_dtype dtype) {
    constexpr auto forbidden = at::CuBLASReductionOption::DisallowReducedPrecisionDisallowSplitK;
    return (dtype == LINALG_F16 && at::globalContext().allowFP16ReductionCuBLAS() == forbidden) ||
           (dtype == LINALG_BF16 && at::globalContext().allowBF16ReductionCuBLAS() == forbidden);
}

#endif

} // namespace linalg_backend
