// Element types, index arithmetic and launching, for every kernel.
#pragma once

#include "gpu/runtime/launcher.h"
#include "ops/gemm/epilogue.h"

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
constexpr bool is_16_bit = sizeof(T) == 2;

template <class T>
constexpr bool is_int8 = sizeof(T) == 1;

template <class T>
using plain_output = std::conditional_t<is_int8<T>, int, T>;

template <class T>
using compute_type = std::conditional_t<is_16_bit<T>, float, plain_output<T>>;

// Calls `function` with a value of the element type that `dtype` names.
template <class Function>
cudaError_t with_element_type(linalg_dtype dtype, Function function) {
    switch (dtype) {
    case LINALG_F16: return function(__half{});
    case LINALG_BF16: return function(__nv_bfloat16{});
    case LINALG_F32: return function(float{});
    case LINALG_F64: return function(double{});
    default: return cudaErrorInvalidValue;
    }
}

// The same, with one type for INT8 and UINT8.
template <class Function>
cudaError_t with_element_or_int8_type(linalg_dtype dtype, Function function) {
    return lg_is_int8(dtype) ? function(int8_t{}) : with_element_type(dtype, function);
}

struct launch_shape {
    int64_t blocks;
    int threads;
    int shared_bytes = 0;
    int cluster = 1;
};

// From Hopper on, programmatic dependent launch (PDL) starts a kernel early, which hides most of the launch. So each of
// its threads must call this before it touches global memory.
LG_DEVICE void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Calls call(kernel, configuration), once the kernel is allowed the shape.
template <class Call>
cudaError_t configure(const void *kernel, launch_shape shape, void *stream, Call call) {
    auto error =
        static_cast<cudaError_t>(shape.shared_bytes > LG_DEFAULT_SHARED_BYTES ? lg_allow_all_shared_memory(kernel) : 0);
    if (error == cudaSuccess && shape.cluster > LG_PORTABLE_CLUSTER)
        error = cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    cudaLaunchAttribute attributes[2] = {};
    cudaLaunchConfig_t config{
        dim3(static_cast<unsigned>(shape.blocks)), dim3(shape.threads), static_cast<size_t>(shape.shared_bytes),
        static_cast<cudaStream_t>(stream),         attributes,          0};
    if (shape.cluster > 1) {
        attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
        attributes[config.numAttrs++].val.clusterDim = {static_cast<unsigned>(shape.cluster), 1, 1};
    }
    if (lg_uses_pdl()) {
        attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
    }
    return error != cudaSuccess ? error : call(kernel, &config);
}

template <class Parameters>
cudaError_t launch(void (*kernel)(Parameters), launch_shape shape, void *stream, const Parameters &parameters) {
    void *arguments[] = {const_cast<Parameters *>(&parameters)};
    return configure(reinterpret_cast<const void *>(kernel), shape, stream, [&](const void *address, auto *config) {
        return cudaLaunchKernelExC(config, address, arguments);
    });
}

// That can be resident at once.
template <class Parameters>
cudaError_t count_clusters(void (*kernel)(Parameters), launch_shape shape, void *stream, int *clusters) {
    return configure(reinterpret_cast<const void *>(kernel), shape, stream, [&](const void *address, auto *config) {
        return cudaOccupancyMaxActiveClusters(clusters, address, config);
    });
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

// The bits of a chunk's word that lie before `byte`.
LG_DEVICE uint32_t bits_before(int byte, int word) {
    return __funnelshift_lc(~0U, 0, 8 * max(byte - 4 * word, 0));
}

template <class T>
LG_DEVICE void swap_if(bool wanted, T &x, T &y) {
    const T kept = x;
    x = wanted ? y : x;
    y = wanted ? kept : y;
}

// Over each aligned run of this many lanes, a power of two.
template <class T>
LG_DEVICE T sum_over(T value, int lanes) {
#pragma unroll 1
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(whole_warp, value, distance);
    return value;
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
LG_DEVICE char *element_address(const lg_gemm &p, const lg_matrix &matrix, int64_t index, int64_t row, int64_t column) {
    return matrix.data + (lg_batch_offset(&p.batch, &matrix, index) + lg_element_offset(&matrix, row, column)) *
                             static_cast<int64_t>(sizeof(T));
}

// Any epilogue, out of line. `to` may be in shared memory.
template <class Sum>
__device__ __noinline__ void finish_output(const lg_gemm &p, Sum sum, lg_place at, char *to) {
    if constexpr (std::is_same_v<Sum, int>)
        lg_finish_integer(&p, sum, at, to);
    else if (std::is_same_v<Sum, double> && p.input == LINALG_F64)
        lg_finish_double(&p, sum, at, to);
    else
        lg_finish_float(&p, static_cast<float>(sum), at, to);
}

// Stores outputs around one corner. The commonest case, with no epilogue, no C and plain outputs, is inline.
template <class T>
struct output_tile {
    const lg_gemm &p;
    lg_place corner;
    bool plain;
    int size;
    char *first;

    LG_DEVICE output_tile(const lg_gemm &p, lg_place corner)
        : p(p), corner(corner),
          plain(!lg_has_epilogue(&p) && p.beta == 0 && (is_int8<T> || (p.output == p.input && p.input == p.b_input))),
          size(lg_size_of(p.output)), first(p.d.data + lg_offset_at(&p, &p.d, corner) * size) {}

    template <class Sum>
    LG_DEVICE void store_to(char *to, int row, int column, Sum sum) const {
        if (plain)
            *reinterpret_cast<plain_output<T> *>(to) = static_cast<plain_output<T>>(static_cast<Sum>(p.alpha) * sum);
        else
            finish_output(p, sum, {corner.matrix, corner.row + row, corner.column + column}, to);
    }

    // Ignores those past the edge.
    template <class Sum>
    LG_DEVICE void store(int row, int column, Sum sum) const {
        if (corner.row + row < p.m && corner.column + column < p.n)
            store_to(first + lg_element_offset(&p.d, row, column) * size, row, column, sum);
    }
};

} // namespace lg
