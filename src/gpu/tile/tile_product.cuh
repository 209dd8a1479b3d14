// One tile of a product whose operands are in shared memory, in any layout. Rows and columns past the edge repeat the
// last one and are dropped at the end, so the loops over k test nothing.
#pragma once

#include "gpu/arch/mma_sync.cuh"
#include "gpu/tile/shared_tile.cuh"

namespace lg {

// A, or the transpose of B.
struct shared_operand {
    int origin, side_pitch, depth_pitch;
    int sides;

    LG_DEVICE int at(int side, int depth) const {
        return origin + min(side, sides - 1) * side_pitch + depth * depth_pitch;
    }
};

// Where a thread reads each of its rows of A or columns of B.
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

LG_DEVICE shared_operand left_operand(const staged_tile &a, int matrix) {
    return {a.at(0, 0, matrix), a.tile.axis_pitch[0], a.tile.axis_pitch[1], a.rows};
}

LG_DEVICE shared_operand right_operand(const staged_tile &b, int matrix) {
    return {b.at(0, 0, matrix), b.tile.axis_pitch[1], b.tile.axis_pitch[0], b.columns};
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

// A warp's tile, on the tensor cores. lg_has_warp_products() says where it may run.
template <class T, int Rows, int Columns>
struct warp_product {
    using step = mma_step<T>;
    using sum_type = typename step::sum_type;
    using part = typename step::part;
    static constexpr int threads = warp_size;
    tile_position row, column;
    int unsigned_inputs = 0; // from lg_unsigned_inputs()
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
    // `left` elements remain along k; the rest count as zero. A `Packed` part is one aligned word.
    template <bool Packed>
    static LG_DEVICE part load_part(const char *address, int depth_pitch, int left) {
        using bits = std::conditional_t<is_int8<T>, uint8_t, uint16_t>;
        const auto element = [&](int i) -> uint32_t {
            return left > i ? *reinterpret_cast<const bits *>(address + i * depth_pitch) : 0;
        };
        if constexpr (!step::is_narrow)
            return left > 0 ? load<T>(address) : 0;
        else if constexpr (Packed)
            return *reinterpret_cast<const uint32_t *>(address);
        else if constexpr (is_16_bit<T>)
            return __byte_perm(element(0), element(1), 0x5410);
        else
            return __byte_perm(__byte_perm(element(0), element(1), 0x40), __byte_perm(element(2), element(3), 0x40),
                               0x5410);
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
                parts[line][half] = load_part<Packed>(x.address(line, shift, depth), x.depth_pitch, left);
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
        step::multiply_tile(sum, a_parts, b_parts, unsigned_inputs);
    }
};

} // namespace lg
