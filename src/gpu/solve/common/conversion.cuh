// FP16 and BF16 for the solvers, which compute in float, and learn the stored dtype only at run time.
#pragma once

#include "gpu/arch/cp_async.cuh"

namespace lg {

LG_DEVICE float widened(linalg_dtype dtype, uint16_t bits) {
    return dtype == LINALG_F16 ? __half2float(__ushort_as_half(bits)) : lg_bf16_to_float(bits);
}

LG_DEVICE uint16_t narrowed(linalg_dtype dtype, float value) {
    return dtype == LINALG_F16 ? __half_as_ushort(__float2half(value)) : __nv_bfloat16_raw(__float2bfloat16(value)).x;
}

LG_DEVICE int place_in_word(const void *address) {
    return static_cast<int>(reinterpret_cast<uintptr_t>(address) % 4);
}

// A 16-bit element comes to its float's place within its whole word, since cp.async fetches nothing smaller.
LG_DEVICE void copy_16_bits_soon(void *to, const void *from, const char *end) {
    copy_word_soon(static_cast<char *>(to), static_cast<const char *>(from) - place_in_word(from), end);
}

// By the same thread, after await_copies().
LG_DEVICE void widen_copied(linalg_dtype dtype, void *to, const void *from) {
    *static_cast<float *>(to) = widened(dtype, __float_as_uint(*static_cast<float *>(to)) >> 8 * place_in_word(from));
}

// An element of global memory, which for FP16 and BF16 is its bits.
template <class T, class Stored>
LG_DEVICE T read_element(linalg_dtype dtype, const Stored *from) {
    if constexpr (is_16_bit<Stored>)
        return widened(dtype, *from);
    else
        return *from;
}

template <class T, class Stored>
LG_DEVICE void write_element(linalg_dtype dtype, Stored *to, T value) {
    if constexpr (is_16_bit<Stored>)
        *to = narrowed(dtype, value);
    else
        *to = value;
}

} // namespace lg
