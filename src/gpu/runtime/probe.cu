// An empty kernel, which shows whether this build has code that the device can run.
#include "gpu/runtime/probe.h"

// A kernel's attributes do not tell sm_90a from sm_90, so this one carries the answer in its launch bounds.
constexpr int hopper_mark = 64;
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr int mark = hopper_mark;
#else
constexpr int mark = hopper_mark / 2;
#endif

static __global__ void __launch_bounds__(mark) probe() {}

int lg_probe_kernels(int *architecture, bool *hopper_kernels) {
    cudaFuncAttributes attributes{};
    const cudaError_t error = cudaFuncGetAttributes(&attributes, probe);
    *architecture = attributes.ptxVersion;
    *hopper_kernels = attributes.maxThreadsPerBlock == hopper_mark;
    return error;
}
