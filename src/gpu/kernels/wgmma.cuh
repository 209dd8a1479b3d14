// The warpgroup's asynchronous product: 64 rows by 32 bytes of depth, both operands from shared memory.
#pragma once

#include "gpu/kernels/hopper.cuh"

#ifdef LG_HOPPER
namespace lg {

// Where an operand is, as wgmma reads it. All three are in bytes.
struct operand_descriptor {
    uint64_t bits;

    LG_DEVICE operand_descriptor(unsigned address, int leading_offset, int stride_offset, bool swizzled)
        : bits((address & 0x3ffff) >> 4 | static_cast<uint64_t>(leading_offset >> 4) << 16 |
               static_cast<uint64_t>(stride_offset >> 4) << 32 | static_cast<uint64_t>(swizzled) << 62) {}

    LG_DEVICE operand_descriptor operator+(int bytes) const {
        operand_descriptor moved = *this;
        moved.bits = (bits & ~0xffffffffULL) | (static_cast<unsigned>(bits) + (bytes >> 4));
        return moved;
    }
};

LG_DEVICE void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

LG_DEVICE void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending>
LG_DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving uses of an accumulator across this point.
template <int Count>
LG_DEVICE void pin(float (&sums)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++)
        asm volatile("" : "+f"(sums[i])::"memory");
}

// The instruction names each register of the accumulator. They come after the three other operands.
#define LG_NAMES_16 "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18"
#define LG_NAMES_32 LG_NAMES_16 ", %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define LG_NAMES_64                                                                                                    \
    LG_NAMES_32 ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50"                     \
                ", %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define LG_SUMS_4(kind, i) kind(sums[i]), kind(sums[(i) + 1]), kind(sums[(i) + 2]), kind(sums[(i) + 3])
#define LG_SUMS_16(kind, i)                                                                                            \
    LG_SUMS_4(kind, i), LG_SUMS_4(kind, (i) + 4), LG_SUMS_4(kind, (i) + 8), LG_SUMS_4(kind, (i) + 12)
#define LG_SUMS_32(kind, i) LG_SUMS_16(kind, i), LG_SUMS_16(kind, (i) + 16)
#define LG_SUMS_64(kind, i) LG_SUMS_32(kind, i), LG_SUMS_32(kind, (i) + 32)

// sums = a * b, plus the old sums if `accumulate`.
LG_DEVICE void wgmma(float (&sums)[64], operand_descriptor a, operand_descriptor b, int accumulate) {
    asm volatile(
        "{ .reg .pred p; setp.ne.s32 p, %2, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" LG_NAMES_64
        "}, %0, %1, p, 1, 1, 0, 0; }"
        : "+l"(a.bits), "+l"(b.bits), "+r"(accumulate), LG_SUMS_64("+f", 0));
}

} // namespace lg
#endif
