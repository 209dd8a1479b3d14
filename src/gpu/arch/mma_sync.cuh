// mma.sync, the warp-wide tensor-core instruction, in one shape for each dtype.
#pragma once

#include "gpu/runtime/kernel.cuh"

namespace lg {

// A 16 x 8 product. A lane holds two registers of each of its rows of A and columns of B: a `part` is a word of
// neighbouring 16-bit or 8-bit elements, or one double. Float is widened to double, which makes its products exact.
template <class T>
struct mma_step {
    static constexpr bool is_narrow = sizeof(T) < 4;
    using sum_type = std::conditional_t<is_narrow, compute_type<T>, double>;
    using part = std::conditional_t<is_narrow, uint32_t, double>;
    static constexpr int per_part = is_narrow ? 4 / sizeof(T) : 1;
    static constexpr int depth = 8 * per_part;

    // `Unsigned` has a bit for each of A and B that is UINT8.
    template <int Unsigned>
    static LG_DEVICE void multiply_add(sum_type (&sum)[4], const part (&top)[2], const part (&bottom)[2],
                                       const part (&b)[2]) {
#define LG_MMA(shape_and_types, sum_kind, part_kind)                                                                   \
    asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"         \
        : sum_kind(sum[0]), sum_kind(sum[1]), sum_kind(sum[2]), sum_kind(sum[3])                                       \
        : part_kind(top[0]), part_kind(bottom[0]), part_kind(top[1]), part_kind(bottom[1]), part_kind(b[0]),           \
          part_kind(b[1]))
#if __CUDA_ARCH__ >= 800
        if constexpr (std::is_same_v<T, __half>)
            LG_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", "r");
        if constexpr (std::is_same_v<T, __nv_bfloat16>)
            LG_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f", "r");
        if constexpr (is_int8<T> && Unsigned == 0)
            LG_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", "r");
        if constexpr (is_int8<T> && Unsigned == 1)
            LG_MMA("m16n8k32.row.col.s32.u8.s8.s32", "+r", "r");
        if constexpr (is_int8<T> && Unsigned == 2)
            LG_MMA("m16n8k32.row.col.s32.s8.u8.s32", "+r", "r");
        if constexpr (is_int8<T> && Unsigned == 3)
            LG_MMA("m16n8k32.row.col.s32.u8.u8.s32", "+r", "r");
#endif
#if __CUDA_ARCH__ == 900
        if constexpr (!is_narrow)
            LG_MMA("m16n8k8.row.col.f64.f64.f64.f64", "+d", "d");
#endif
#undef LG_MMA
    }

    // A tile of such products. `unsigned_inputs` is from lg_unsigned_inputs().
    template <int Rows, int Columns>
    static LG_DEVICE void multiply_tile(sum_type (&sum)[Rows][Columns][4], const part (&a)[2 * Rows][2],
                                        const part (&b)[Columns][2], int unsigned_inputs) {
        const auto multiply = [&](auto signs) {
#pragma unroll
            for (int i = 0; i < Rows; i++)
#pragma unroll
                for (int j = 0; j < Columns; j++)
                    multiply_add<decltype(signs)::value>(sum[i][j], a[2 * i], a[2 * i + 1], b[j]);
        };
        if (!is_int8<T> || unsigned_inputs == 0)
            multiply(std::integral_constant<int, 0>{});
        else if (unsigned_inputs == 1)
            multiply(std::integral_constant<int, 1>{});
        else if (unsigned_inputs == 2)
            multiply(std::integral_constant<int, 2>{});
        else
            multiply(std::integral_constant<int, 3>{});
    }
};

// The lane's place in a fragment: its row of A or column of B, and its registers along k.
LG_DEVICE int lane_side() {
    return static_cast<int>(threadIdx.x) % warp_size / 4;
}

LG_DEVICE int lane_depth() {
    return static_cast<int>(threadIdx.x) % 4;
}

} // namespace lg
