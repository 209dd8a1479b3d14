// cp.async, which copies from global to shared memory with no register in between. Older GPUs copy at once.
#pragma once

#include "gpu/runtime/kernel.cuh"

namespace lg {

template <int Bytes>
LG_DEVICE void copy_now(char *to, const char *from) {
    struct alignas(Bytes) word {
        std::conditional_t<Bytes == 1, uint8_t, std::conditional_t<Bytes == 2, uint16_t, uint32_t>>
            parts[(Bytes + 3) / 4];
    };
    *reinterpret_cast<word *>(to) = *reinterpret_cast<const word *>(from);
}

// Global to shared. Complete after commit_copies() and await_copies().
template <int Bytes>
LG_DEVICE void copy_soon(char *to, const char *from) {
#if __CUDA_ARCH__ >= 800
    if constexpr (Bytes == LG_CHUNK)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from) : "memory");
    else if constexpr (Bytes >= 4)
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(to)), "l"(from), "n"(Bytes)
                     : "memory");
    else
#endif
        copy_now<Bytes>(to, from);
}

// The same for an aligned word, which an operand may end within.
LG_DEVICE void copy_word_soon(char *to, const char *from, const char *end) {
    if (from + 4 <= end) {
        copy_soon<4>(to, from);
        return;
    }
#pragma unroll 1
    for (; from < end; from++, to++)
        *to = *from;
}

LG_DEVICE void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Until at most `Pending` of this thread's committed groups are still under way.
template <int Pending = 0>
LG_DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

} // namespace lg
