// wgmma, a warpgroup's asynchronous product: 64 rows by 32 bytes of k. B comes from shared memory, and A from there or
// from registers.
#pragma once

#include "gpu/arch/sm90.cuh"

#ifdef LG_HOPPER
namespace lg {

enum class swizzle { none, by_128_bytes, by_64_bytes };

// Where an operand is, as wgmma reads it, in bytes.
struct operand_descriptor {
    uint64_t bits;

    LG_DEVICE operand_descriptor(unsigned address, int leading_offset, int stride_offset, swizzle mode)
        : bits((address & 0x3ffff) >> 4 | static_cast<uint64_t>(leading_offset >> 4) << 16 |
               static_cast<uint64_t>(stride_offset >> 4) << 32 | static_cast<uint64_t>(mode) << 62) {}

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
template <class Sum, int Count>
LG_DEVICE void pin(Sum (&sums)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++)
        if constexpr (std::is_same_v<Sum, float>)
            asm volatile("" : "+f"(sums[i])::"memory");
        else
            asm volatile("" : "+r"(sums[i])::"memory");
}

// The instruction names each register of the accumulator.
// clang-format off
#define LG_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define LG_NAMES_32 LG_NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define LG_NAMES_64 LG_NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
    ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define LG_NAMES_128 LG_NAMES_64 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
    ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95" \
    ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
    ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define LG_SUMS_4(kind, i) kind(sums[i]), kind(sums[(i) + 1]), kind(sums[(i) + 2]), kind(sums[(i) + 3])
#define LG_SUMS_8(kind, i) LG_SUMS_4(kind, i), LG_SUMS_4(kind, (i) + 4)
#define LG_SUMS_16(kind, i) LG_SUMS_8(kind, i), LG_SUMS_8(kind, (i) + 8)
#define LG_SUMS_32(kind, i) LG_SUMS_16(kind, i), LG_SUMS_16(kind, (i) + 16)
#define LG_SUMS_64(kind, i) LG_SUMS_32(kind, i), LG_SUMS_32(kind, (i) + 32)
#define LG_SUMS_128(kind, i) LG_SUMS_64(kind, i), LG_SUMS_64(kind, (i) + 64)

// Every form passes the same eight inputs after the sums: four for A, then B, `accumulate`, and the two transposes.
#define LG_ISSUE(count, kind, shape_and_types, a, b, accumulating, rest, ...) \
    asm volatile("{ .reg .pred p; setp.ne.s32 p, " accumulating ", 0; wgmma.mma_async.sync.aligned.m64n" \
                 shape_and_types " {" LG_NAMES_##count "}, " a ", " b ", p" rest "; }" \
                 : LG_SUMS_##count(kind, 0) \
                 : __VA_ARGS__, "l"(right.bits), "r"(accumulate), "n"(int{TransposedA}), "n"(int{TransposedB}))
#define LG_DESCRIBED "l"(left.bits), "n"(0), "n"(0), "n"(0)
#define LG_IN_REGISTERS "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3])

// `transposes` are for FP16 and BF16 only.
#define LG_ISSUE_FOR_TYPES(n, count, a, b, accumulating, transposes, ...) \
    if constexpr (std::is_same_v<A, __half>) \
        LG_ISSUE(count, "+f", #n "k16.f32.f16.f16", a, b, accumulating, ", 1, 1, " transposes, __VA_ARGS__); \
    else if constexpr (std::is_same_v<A, __nv_bfloat16>) \
        LG_ISSUE(count, "+f", #n "k16.f32.bf16.bf16", a, b, accumulating, ", 1, 1, " transposes, __VA_ARGS__); \
    else if constexpr (std::is_signed_v<A> && std::is_signed_v<B>) \
        LG_ISSUE(count, "+r", #n "k32.s32.s8.s8", a, b, accumulating, "", __VA_ARGS__); \
    else if constexpr (std::is_signed_v<A>) \
        LG_ISSUE(count, "+r", #n "k32.s32.s8.u8", a, b, accumulating, "", __VA_ARGS__); \
    else if constexpr (std::is_signed_v<B>) \
        LG_ISSUE(count, "+r", #n "k32.s32.u8.s8", a, b, accumulating, "", __VA_ARGS__); \
    else \
        LG_ISSUE(count, "+r", #n "k32.s32.u8.u8", a, b, accumulating, "", __VA_ARGS__)

// sums = left * right, plus the old sums if `accumulate`. A transposed operand is MN-major.
#define LG_WGMMA(n, count, a0, a1, a2, a3, b, accumulating, ta, tb) \
    template <class A, class B = A, bool TransposedA = false, bool TransposedB = false, class Sum> \
    LG_DEVICE void wgmma(Sum (&sums)[count], operand_descriptor left, operand_descriptor right, int accumulate) { \
        LG_ISSUE_FOR_TYPES(n, count, a0, b, accumulating, ta ", " tb, LG_DESCRIBED); \
    } \
    template <class A, class B, bool TransposedB, bool TransposedA = false, class Sum> \
    LG_DEVICE void wgmma(Sum (&sums)[count], const uint32_t (&left)[4], operand_descriptor right, int accumulate) { \
        LG_ISSUE_FOR_TYPES(n, count, "{" a0 ", " a1 ", " a2 ", " a3 "}", b, accumulating, tb, LG_IN_REGISTERS); \
    }

LG_WGMMA(32, 16, "%16", "%17", "%18", "%19", "%20", "%21", "%22", "%23")
LG_WGMMA(64, 32, "%32", "%33", "%34", "%35", "%36", "%37", "%38", "%39")
LG_WGMMA(128, 64, "%64", "%65", "%66", "%67", "%68", "%69", "%70", "%71")
LG_WGMMA(256, 128, "%128", "%129", "%130", "%131", "%132", "%133", "%134", "%135")
// clang-format on

} // namespace lg
#endif
