/* For the headers that C routes and CUDA kernels share. A launcher returns a cudaError_t and never waits. */
#ifndef LG_GPU_RUNTIME_LAUNCHER_H
#define LG_GPU_RUNTIME_LAUNCHER_H

#include "ops/gemm/problem.h"
#include "runtime/target.h"

#ifdef __cplusplus
#define LG_LAUNCHER extern "C" int
#else
#define LG_LAUNCHER int
#endif

/* The widest access to memory, in bytes. */
enum { LG_CHUNK = 16 };

/* The most shared memory that a block has on any GPU, and on Hopper. */
enum { LG_DEFAULT_SHARED_BYTES = 48 * 1024, LG_HOPPER_SHARED_BYTES = 227 * 1024 };

/* Larger clusters need a kernel's consent, and a part of a GPU may lack room for them. */
enum { LG_PORTABLE_CLUSTER = 8 };

/* Lets a kernel have more than the default, once for each context. Returns a cudaError_t. */
LG_LAUNCHER lg_allow_all_shared_memory(const void *kernel);

/* Whether this context's kernels were compiled with a working await_previous_kernel(). */
LG_LAUNCHER lg_uses_pdl(void);

/* Divides numbers below 2^31 with one multiplication. */
typedef struct {
    uint32_t value, multiplier, shift;
} lg_divisor;

static inline lg_divisor lg_divisor_of(int64_t value) {
    lg_divisor divisor = {(uint32_t)value, 0, 0};
    while ((int64_t)1 << divisor.shift < value)
        divisor.shift++;
    if (value & (value - 1))
        divisor.multiplier = (uint32_t)(((((int64_t)1 << divisor.shift) - value) << 32) / value + 1);
    return divisor;
}

/* A bit for each of A and B that is UINT8. */
LG_INLINE int lg_unsigned_inputs(const lg_gemm *p) {
    return (p->input == LINALG_U8 ? 1 : 0) | (p->b_input == LINALG_U8 ? 2 : 0);
}

/* Whether warp_product works for this dtype. It takes float and double to the double-precision tensor cores. */
static inline bool lg_has_warp_products(const lg_gpu_model *gpu, linalg_dtype dtype) {
    return lg_is_narrow(dtype) ? gpu->kernel_architecture >= 80
                               : gpu->architecture == 90 && gpu->kernel_architecture == 90 && gpu->fp64_ratio == 2;
}

#endif
