// Substitution by one warp, which waits for no other. A thread holds a 4 x 4 block of the right-hand sides in each
// group of rows. Eight lanes share each column, and pass its finished elements around by shuffles.
#pragma once

#include "gpu/solve/registers/factorization.cuh"

namespace lg {

template <class T, int Groups>
struct substituter {
    using memory = block_memory<T, Groups>;

    const memory &s;
    int n, first_row, columns; // this thread's first row in each group, and how many of its columns exist
    int64_t first_column;
    T x[Groups][4][4];

    LG_DEVICE substituter(const memory &s, int n, int64_t warps_column, int64_t last_column)
        : s(s), n(n), first_row(threadIdx.x % 8 * 4), first_column(warps_column + threadIdx.x % warp_size / 8 * 4) {
        columns = static_cast<int>(lg_min(last_column - first_column, 4));
    }

    template <bool Loads>
    static LG_DEVICE void move_quad(T *global, T &first, T &second, T &third, T &fourth) {
        quad<T> values{{first, second, third, fourth}};
        Loads ? values = *reinterpret_cast<const quad<T> *>(global) : *reinterpret_cast<quad<T> *>(global) = values;
        first = values.at[0], second = values.at[1], third = values.at[2], fourth = values.at[3];
    }

    // Row i is the matrix's row order[i] if they are `swapped`. Elements above the band's `highest` are left out.
    template <bool Loads, class Stored>
    LG_DEVICE void move(linalg_dtype dtype, const lg_matrix &y, int64_t matrix, bool swapped, int highest = INT32_MAX) {
        Stored *const corner =
            reinterpret_cast<Stored *>(y.data) + matrix * y.batch_strides[0] + first_column * y.column_stride;
        if constexpr (!is_16_bit<Stored>)
            if (columns == 4 && highest == INT32_MAX && move_quads<Loads>(corner, y, swapped))
                return;
        const int shift = static_cast<int>(lg_min(highest - first_column + 1, memory::side));
#pragma unroll
        for (int i = 0; i < 4 * Groups; i++) {
            const int count = row_of(i) < n ? min(columns, highest == INT32_MAX ? 4 : row_of(i) + shift) : 0;
            Stored *global = corner + row_in_memory(i, swapped) * y.row_stride;
#pragma unroll
            for (int c = 0; c < 4; c++, global += y.column_stride)
                if (T &mine = x[i / 4][i % 4][c]; Loads)
                    mine = c < count ? read_element<T>(dtype, global) : mine;
                else if (c < count)
                    write_element(dtype, global, mine);
        }
    }

    // Returns whether the layout allows it.
    template <bool Loads>
    LG_DEVICE bool move_quads(T *corner, const lg_matrix &y, bool swapped) {
        const auto is_aligned = [&](int64_t stride) {
            return (reinterpret_cast<uintptr_t>(corner) | stride * sizeof(T)) % LG_CHUNK == 0;
        };
        if (y.column_stride == 1 && is_aligned(y.row_stride)) {
#pragma unroll
            for (int i = 0; i < 4 * Groups; i++)
                if (T(&v)[4] = x[i / 4][i % 4]; row_of(i) < n)
                    move_quad<Loads>(corner + row_in_memory(i, swapped) * y.row_stride, v[0], v[1], v[2], v[3]);
            return true;
        }
        if (y.row_stride != 1 || swapped || n % 4 != 0 || !is_aligned(y.column_stride))
            return false;
#pragma unroll
        for (int i = 0; i < 4 * Groups; i++)
            if (T(&v)[4][4] = x[i / 4]; row_of(i) < n)
                move_quad<Loads>(corner + row_of(i / 4 * 4) + i % 4 * y.column_stride, v[0][i % 4], v[1][i % 4],
                                 v[2][i % 4], v[3][i % 4]);
        return true;
    }

    LG_DEVICE int row_in_memory(int i, bool swapped) const {
        return swapped ? s.order[row_of(i)] : row_of(i);
    }

    LG_DEVICE int row_of(int i) const {
        return i / 4 * LG_ROW_GROUP + first_row + i % 4;
    }

    // The identity with its rows swapped, or zeros.
    LG_DEVICE void start(bool as_identity) {
#pragma unroll
        for (int i = 0; i < 4 * Groups; i++) {
            const int one = as_identity ? s.order[row_of(i)] - static_cast<int>(first_column) : -1;
#pragma unroll
            for (int c = 0; c < 4; c++)
                x[i / 4][i % 4][c] = one == c;
        }
    }

    LG_DEVICE void multiply(T factor) {
#pragma unroll
        for (int i = 0; i < 16 * Groups; i++)
            x[i / 16][i / 4 % 4][i % 4] *= factor;
    }

    // Finishes row k, which is row `q` of the block that lane `owner` has in group `g`, and applies it to the others.
    template <bool Upper, bool Multiplies>
    LG_DEVICE void step(int g, int owner, int q, int k, divisor<T> diagonal) {
        const int lead = first_row - 4 * owner;
        T given[4];
#pragma unroll
        for (int c = 0; c < 4; c++) {
            const T value = __shfl_sync(whole_warp, x[g][q][c], owner, 8);
            const T finished = Multiplies ? value * diagonal.inverse : diagonal.roughly(value);
            given[c] = Multiplies ? -value : finished;
            x[g][q][c] = lead == 0 ? finished : x[g][q][c];
        }
#pragma unroll
        for (int h = 0; h < Groups; h++) {
            if (Upper ? h > g : h < g)
                continue;
            const quad<T> factors = *reinterpret_cast<const quad<T> *>(&s.a[k][h * LG_ROW_GROUP + first_row]);
#pragma unroll
            for (int i = 0; i < 16; i++)
                if (h != g || (Upper ? lead + i / 4 < q : lead + i / 4 > q))
                    x[h][i / 4][i % 4] -= factors.at[i / 4] * given[i % 4];
        }
    }

    // s.diagonal holds what each row is multiplied by, and after them a one.
    template <bool Upper, bool Multiplies>
    LG_DEVICE void substitute(bool unit_diagonal) {
        constexpr bool descends = Upper != Multiplies;
#pragma unroll
        for (int groups_done = 0; groups_done < Groups; groups_done++) {
            const int g = descends ? Groups - 1 - groups_done : groups_done;
            const int owners = min((n - g * LG_ROW_GROUP + 3) / 4, 8);
#pragma unroll 1
            for (int owners_done = 0; owners_done < owners; owners_done++) {
                const int owner = descends ? owners - 1 - owners_done : owners_done;
#pragma unroll
                for (int done = 0; done < 4; done++) {
                    const int q = descends ? 3 - done : done;
                    const int k = g * LG_ROW_GROUP + 4 * owner + q;
                    if (g + 1 < Groups || k < n)
                        step<Upper, Multiplies>(g, owner, q, k, s.diagonal[unit_diagonal ? memory::side : k]);
                }
            }
        }
    }
};

} // namespace lg
