// Element types, index arithmetic and launching, for every kernel.
#pragma once

#include "gpu/kernels/launcher.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

// Lets a kernel index its parameters where they are, without a copy in each thread.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#define LG_PARAMETER const __grid_constant__
#else
#define LG_PARAMETER const
#endif

#define LG_DEVICE __device__ __forceinline__

namespace lg {

constexpr int warp_size = 32;
constexpr unsigned whole_warp = 0xffffffffU;

extern __shared__ __align__(1024) char shared_memory[];

LG_DEVICE unsigned shared_address(const void *pointer) {
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

template <class T>
constexpr bool is_half = sizeof(T) == 2;

template <class T>
using compute_type = std::conditional_t<is_half<T>, float, T>;

// Calls `function` with a value of the element type that `dtype` names.
template <class Function>
cudaError_t with_element_type(linalg_dtype dtype, Function function) {
    switch (dtype) {
    case LINALG_F16: return function(__half{});
    case LINALG_BF16: return function(__nv_bfloat16{});
    case LINALG_F32: return function(float{});
    default: return function(double{});
    }
}

struct launch_shape {
    int64_t blocks;
    int threads;
    int shared_bytes = 0;
    int cluster = 1;
    bool early = false; // may start before the previous kernel ends, and calls await_previous_kernel()
};

template <class Parameters>
cudaError_t launch(void (*kernel)(Parameters), launch_shape shape, void *stream, const Parameters &parameters) {
    if (shape.shared_bytes > LG_DEFAULT_SHARED_BYTES) {
        // Always the same value, since another thread may be launching this kernel too.
        const cudaError_t error =
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, LG_HOPPER_SHARED_BYTES);
        if (error != cudaSuccess)
            return error;
    }
    cudaLaunchAttribute attributes[2] = {};
    cudaLaunchConfig_t config{
        dim3(static_cast<unsigned>(shape.blocks)), dim3(shape.threads), static_cast<size_t>(shape.shared_bytes),
        static_cast<cudaStream_t>(stream),         attributes,          0};
    if (shape.cluster > 1) {
        attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
        attributes[config.numAttrs++].val.clusterDim = {static_cast<unsigned>(shape.cluster), 1, 1};
    }
    if (shape.early) {
        attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
    }
    void *arguments[] = {const_cast<Parameters *>(&parameters)};
    return cudaLaunchKernelExC(&config, reinterpret_cast<const void *>(kernel), arguments);
}

// Returns `index` modulo the divisor, and leaves the quotient in it.
LG_DEVICE int take_remainder(unsigned &index, const lg_divisor &divisor) {
    const unsigned quotient = (__umulhi(index, divisor.multiplier) + index) >> divisor.shift;
    const unsigned remainder = index - quotient * divisor.value;
    index = quotient;
    return static_cast<int>(remainder);
}

// Stops the compiler from lifting a tile's worth of multiples of `value` out of a loop, and spilling them.
LG_DEVICE int64_t unhoisted(int64_t value) {
    asm volatile("" : "+l"(value));
    return value;
}

LG_DEVICE int over(int value, int power_of_two) {
    return value >> (31 - __clz(power_of_two));
}

template <class T>
LG_DEVICE T warp_sum(T value) {
#pragma unroll
    for (int distance = warp_size / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(whole_warp, value, distance);
    return value;
}

template <class T>
LG_DEVICE compute_type<T> load(const char *address) {
    return static_cast<compute_type<T>>(*reinterpret_cast<const T *>(address));
}

template <class T>
LG_DEVICE char *element_address(const lg_gemm &p, const lg_matrix &matrix, int64_t index, int64_t row, int64_t column,
                                int64_t element_bytes = sizeof(T)) {
    return matrix.data +
           (lg_batch_offset(&p.batch, &matrix, index) + lg_element_offset(&matrix, row, column)) * element_bytes;
}

// Turns a sum into an output, with one rounding. Outputs are T, or float when T is a half type.
template <class T, class Sum = compute_type<T>>
struct epilogue {
    Sum alpha, beta;
    bool widened;

    LG_DEVICE explicit epilogue(const lg_gemm &p)
        : alpha(static_cast<Sum>(p.alpha)), beta(static_cast<Sum>(p.beta)), widened(is_half<T> && p.output != p.input) {
    }

    LG_DEVICE int output_bytes() const {
        return widened ? sizeof(float) : sizeof(T);
    }

    LG_DEVICE void store(Sum sum, const char *c, char *d) const {
        sum *= alpha;
        if (beta != 0)
            sum = fma(beta, static_cast<Sum>(widened ? load<float>(c) : load<T>(c)), sum);
        if (widened)
            *reinterpret_cast<float *>(d) = static_cast<float>(sum);
        else
            *reinterpret_cast<T *>(d) = static_cast<T>(sum);
    }
};

} // namespace lg
