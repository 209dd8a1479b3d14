// One tile of a product whose operands are in shared memory, in any layout. Rows and columns past the edge repeat the
// last one and are dropped at the end, so the loops over k test nothing.
#pragma once

#include "gpu/kernels/box.cuh"

namespace lg {

// A, or the transpose of B.
struct shared_operand {
    int origin, side_pitch, depth_pitch;
    int sides;

    LG_DEVICE int at(int side, int depth) const {
        return origin + min(side, sides - 1) * side_pitch + depth * depth_pitch;
    }
};

// Where a thread reads each of its lines of an operand.
template <int Lines>
struct line_places {
    int place[Lines];
    int depth_pitch;

    LG_DEVICE void aim(const shared_operand &x, int first_side, int side_step, int depth) {
        depth_pitch = x.depth_pitch;
#pragma unroll
        for (int i = 0; i < Lines; i++) {
            place[i] = x.at(first_side + i * side_step, depth);
            asm volatile("" : "+r"(place[i])); // or the compiler works it out again at every step
        }
    }

    LG_DEVICE const char *address(int line, int shift, int depth) const {
        return shared_memory + place[line] + (shift + depth * depth_pitch);
    }
};

LG_DEVICE shared_operand left_operand(const staged_box &a, int matrix) {
    return {a.at(0, 0, matrix), a.box.axis_pitch[0], a.box.axis_pitch[1], a.rows};
}

LG_DEVICE shared_operand right_operand(const staged_box &b, int matrix) {
    return {b.at(0, 0, matrix), b.box.axis_pitch[1], b.box.axis_pitch[0], b.columns};
}

// Which tile of how many, along one side.
struct tile_position {
    int index, count;
};

// A thread's tile. Its rows and columns interleave with its neighbours', so that they read neighbouring banks.
template <class T, int Rows, int Columns>
struct thread_product {
    using sum_type = compute_type<T>;
    static constexpr int threads = 1;
    tile_position row, column;
    sum_type sum[Rows][Columns] = {};

    line_places<Rows> a = {};
    line_places<Columns> b = {};

    LG_DEVICE void aim(const shared_operand &left, const shared_operand &right, int first_depth) {
        a.aim(left, row.index, row.count, first_depth);
        b.aim(right, column.index, column.count, first_depth);
    }

    // `length` terms, from `shift` bytes past where it was aimed.
    LG_DEVICE void accumulate(int shift, int length) {
#pragma unroll 2
        for (int depth = 0; depth < length; depth++) {
            sum_type a_value[Rows];
#pragma unroll
            for (int i = 0; i < Rows; i++)
                a_value[i] = load<T>(a.address(i, shift, depth));
#pragma unroll
            for (int j = 0; j < Columns; j++) {
                const sum_type b_value = load<T>(b.address(j, shift, depth));
#pragma unroll
                for (int i = 0; i < Rows; i++)
                    sum[i][j] += a_value[i] * b_value;
            }
        }
    }

    template <class Visit>
    LG_DEVICE void for_each_sum(Visit visit) {
#pragma unroll
        for (int j = 0; j < Columns; j++)
#pragma unroll
            for (int i = 0; i < Rows; i++)
                visit(row.index + i * row.count, column.index + j * column.count, sum[i][j]);
    }
};

// A 16 x 8 product on the tensor cores. A lane holds two parts of each of its lines: a `part` is a word of neighbouring
// halves or bytes, or one double. Float is widened to double, which makes its products exact.
template <class T>
struct tensor_step {
    static constexpr bool is_narrow = sizeof(T) < 4;
    using sum_type = std::conditional_t<is_narrow, compute_type<T>, double>;
    using part = std::conditional_t<is_narrow, uint32_t, double>;
    static constexpr int per_part = is_narrow ? 4 / sizeof(T) : 1;
    static constexpr int depth = 8 * per_part;

    // `left` elements remain along k; the rest count as zero. A `Packed` part is one aligned word.
    template <bool Packed>
    static LG_DEVICE part load_part(const char *address, int depth_pitch, int left) {
        using bits = std::conditional_t<is_byte<T>, uint8_t, uint16_t>;
        const auto element = [&](int i) -> uint32_t {
            return left > i ? *reinterpret_cast<const bits *>(address + i * depth_pitch) : 0;
        };
        if constexpr (!is_narrow)
            return left > 0 ? load<T>(address) : 0;
        else if constexpr (Packed)
            return *reinterpret_cast<const uint32_t *>(address);
        else if constexpr (is_half<T>)
            return __byte_perm(element(0), element(1), 0x5410);
        else
            return __byte_perm(__byte_perm(element(0), element(1), 0x40), __byte_perm(element(2), element(3), 0x40),
                               0x5410);
    }

    // `Unsigned` has a bit for each of A and B whose bytes are.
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
        if constexpr (is_byte<T> && Unsigned == 0)
            LG_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", "r");
        if constexpr (is_byte<T> && Unsigned == 1)
            LG_MMA("m16n8k32.row.col.s32.u8.s8.s32", "+r", "r");
        if constexpr (is_byte<T> && Unsigned == 2)
            LG_MMA("m16n8k32.row.col.s32.s8.u8.s32", "+r", "r");
        if constexpr (is_byte<T> && Unsigned == 3)
            LG_MMA("m16n8k32.row.col.s32.u8.u8.s32", "+r", "r");
#endif
#if __CUDA_ARCH__ == 900
        if constexpr (!is_narrow)
            LG_MMA("m16n8k8.row.col.f64.f64.f64.f64", "+d", "d");
#endif
#undef LG_MMA
    }
};

LG_DEVICE int unsigned_inputs_of(const lg_problem &p) {
    return (p.input == LINALG_U8 ? 1 : 0) | (p.b_input == LINALG_U8 ? 2 : 0);
}

// A warp's tile, on the tensor cores. lg_has_warp_products() says where it may run.
template <class T, int Rows, int Columns>
struct warp_product {
    using step = tensor_step<T>;
    using sum_type = typename step::sum_type;
    using part = typename step::part;
    static constexpr int threads = warp_size;
    tile_position row, column;
    int unsigned_inputs = 0; // from unsigned_inputs_of()
    sum_type sum[Rows / 16][Columns / 8][4] = {};

    line_places<Rows / 8> a = {};
    line_places<Columns / 8> b = {};
    bool a_packed = false, b_packed = false;

    LG_DEVICE void aim(const shared_operand &left, const shared_operand &right, int first_depth) {
        const auto packed = [](const shared_operand &x) {
            return x.depth_pitch == sizeof(T) && (x.origin | x.side_pitch) % 4 == 0;
        };
        a.aim(left, row.index * Rows + lane_side(), 8, first_depth + lane_depth() * step::per_part);
        b.aim(right, column.index * Columns + lane_side(), 8, first_depth + lane_depth() * step::per_part);
        a_packed = packed(left);
        b_packed = packed(right);
    }

    // `length` terms, from `shift` bytes past where it was aimed.
    LG_DEVICE void accumulate(int shift, int length) {
        int depth = 0;
#pragma unroll 2
        for (; depth + step::depth <= length; depth += step::depth)
            accumulate_step<true>(shift, depth, length);
        if (depth < length)
            accumulate_step<false>(shift, depth, length);
    }

    template <int Length>
    LG_DEVICE void accumulate_unrolled(int shift) {
#pragma unroll
        for (int depth = 0; depth < Length; depth += step::depth)
            accumulate_step<true>(shift, depth, Length);
    }

    template <class Visit>
    LG_DEVICE void for_each_sum(Visit visit) {
#pragma unroll
        for (int j = 0; j < Columns / 8; j++)
#pragma unroll
            for (int i = 0; i < Rows / 16; i++)
#pragma unroll
                for (int part = 0; part < 4; part++)
                    visit(row.index * Rows + i * 16 + part / 2 * 8 + lane_side(),
                          column.index * Columns + j * 8 + lane_depth() * 2 + part % 2, sum[i][j][part]);
    }

private:
    static LG_DEVICE int lane_side() {
        return static_cast<int>(threadIdx.x) % warp_size / 4;
    }

    static LG_DEVICE int lane_depth() {
        return static_cast<int>(threadIdx.x) % 4;
    }

    template <bool Whole, bool Packed, int Lines>
    static LG_DEVICE void load_lines(const line_places<Lines> &x, int shift, int first, int length,
                                     part (&parts)[Lines][2]) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int depth = first + half * step::depth / 2;
            const int left = Whole ? step::per_part : length - depth - lane_depth() * step::per_part;
#pragma unroll
            for (int line = 0; line < Lines; line++)
                parts[line][half] =
                    step::template load_part<Packed>(x.address(line, shift, depth), x.depth_pitch, left);
        }
    }

    template <bool Whole>
    LG_DEVICE void accumulate_step(int shift, int first, int length) {
        part a_parts[Rows / 8][2];
        part b_parts[Columns / 8][2];
        const auto load_operand = [&](const auto &x, bool packed, auto &parts) {
            if (step::is_narrow && Whole && packed)
                load_lines<Whole, true>(x, shift, first, length, parts);
            else
                load_lines<Whole, false>(x, shift, first, length, parts);
        };
        load_operand(a, a_packed, a_parts);
        load_operand(b, b_packed, b_parts);
        if (!is_byte<T> || unsigned_inputs == 0)
            multiply_add<0>(a_parts, b_parts);
        else if (unsigned_inputs == 1)
            multiply_add<1>(a_parts, b_parts);
        else if (unsigned_inputs == 2)
            multiply_add<2>(a_parts, b_parts);
        else
            multiply_add<3>(a_parts, b_parts);
    }

    template <int Unsigned>
    LG_DEVICE void multiply_add(const part (&a_parts)[Rows / 8][2], const part (&b_parts)[Columns / 8][2]) {
#pragma unroll
        for (int i = 0; i < Rows / 16; i++)
#pragma unroll
            for (int j = 0; j < Columns / 8; j++)
                step::template multiply_add<Unsigned>(sum[i][j], a_parts[2 * i], a_parts[2 * i + 1], b_parts[j]);
    }
};

} // namespace lg
