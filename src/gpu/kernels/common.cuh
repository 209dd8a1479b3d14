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

template <class Parameters>
cudaError_t launch(void (*kernel)(Parameters), dim3 grid, dim3 block, int shared_bytes, void *stream,
                   const Parameters &parameters) {
    void *arguments[] = {const_cast<Parameters *>(&parameters)};
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, static_cast<cudaStream_t>(stream));
}

// Returns `index` modulo the divisor, and leaves the quotient in it.
LG_DEVICE int take_remainder(unsigned &index, const lg_divisor &divisor) {
    const unsigned quotient = (__umulhi(index, divisor.multiplier) + index) >> divisor.shift;
    const unsigned remainder = index - quotient * divisor.value;
    index = quotient;
    return static_cast<int>(remainder);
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
