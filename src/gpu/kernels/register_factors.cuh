// Cholesky and LU by a block. A warp holds every so many columns, and a lane every 32nd row. Each step needs one
// barrier: the warp that has the pivot's column writes it to shared memory, where it stays as part of the result.
#pragma once

#include "gpu/kernels/box.cuh"
#include "gpu/kernels/registers.h"
#include "gpu/kernels/team.cuh"

namespace lg {

template <class T, int Groups>
struct block_memory {
    static constexpr int side = Groups * LG_ROW_GROUP;
    static constexpr int pitch = side + LG_CHUNK / sizeof(T);

    T a[side][pitch];       // by columns, padded with zeros
    T multipliers[2][side]; // of one step and the next; zero in the rows that are finished
    divisor<T> diagonal[side + 1];
    int order[side], pivots[side], places[side];
    T notes[side / LG_WARP_COLUMNS], factor;
};

template <class T, int Groups>
struct factorer : team<T, 2 * Groups * warp_size> {
    using base = team<T, 2 * Groups * warp_size>;
    using base::m, base::n, base::rank, base::warps, base::sync, base::warp_largest;
    using typename base::bits;
    using memory = block_memory<T, Groups>;
    using columns = T[LG_WARP_COLUMNS][Groups];
    static constexpr bool moves_rows = true;

    memory &s;
    int lane, warp;

    LG_DEVICE factorer(memory &s, const lg_problem &p)
        : base{s.a[0], memory::pitch, static_cast<int>(p.m), static_cast<int>(p.n), s.order, s.pivots, s.notes,
               static_cast<int>(threadIdx.x)},
          s(s), lane(threadIdx.x % warp_size), warp(__shfl_sync(whole_warp, threadIdx.x / warp_size, 0)) {}

    // Eight lanes follow memory, and four go across it, which spreads a warp over the banks either way. `visit` gets
    // each element in shared memory, its place in `x`, and whether that exists and is in the band.
    template <class Visit>
    LG_DEVICE void for_each_element(const lg_matrix &x, int64_t matrix, lg_band band, Visit visit) const {
        const bool by_rows = lg_abs(x.column_stride) < lg_abs(x.row_stride);
        const int64_t step = 8 * (by_rows ? x.column_stride : x.row_stride);
#pragma unroll 1
        for (int line = rank / 8; line < memory::side; line += 4 * warps) {
            const int row = by_rows ? line : lane % 8;
            const int column = by_rows ? lane % 8 : line;
            const int length = line >= (by_rows ? m : n) ? 0 : by_rows ? n : m;
            const int lowest = line + max(by_rows ? band.lowest : -band.highest, -memory::side);
            const int highest = line + min(by_rows ? band.highest : -band.lowest, +memory::side);
            T *shared = &s.a[column][row];
            T *global = reinterpret_cast<T *>(x.data) + matrix * x.batch_strides[0] + lg_element_offset(&x, row, column);
#pragma unroll 4
            for (int i = lane % 8; i < memory::side; i += 8, global += step, shared += by_rows ? 8 * memory::pitch : 8)
                visit(shared, global, i < length, i >= lowest && i <= highest);
        }
    }

    // Complete after await_copies() and a barrier.
    LG_DEVICE void load(const lg_matrix &from, int64_t matrix, lg_band band) const {
        for_each_element(from, matrix, band, [](T *shared, T *global, bool exists, bool in_band) {
            if (exists && in_band)
                copy_soon<sizeof(T)>(reinterpret_cast<char *>(shared), reinterpret_cast<char *>(global));
            else
                *shared = 0;
        });
        commit_copies();
        if (rank < memory::side) {
            s.order[rank] = rank;
            s.places[rank] = rank < m ? rank : -1;
        }
    }

    LG_DEVICE void store(const lg_matrix &to, int64_t matrix, lg_band band, T factor) const {
        for_each_element(to, matrix, band, [=](const T *shared, T *global, bool exists, bool in_band) {
            if (exists)
                *global = (in_band ? *shared : 0) * factor;
        });
    }

    template <class Visit>
    LG_DEVICE void for_each_own_element(Visit visit) const {
#pragma unroll 2
        for (int column = warp; column < n; column += warps)
#pragma unroll
            for (int g = 0; g < Groups; g++)
                visit(lane + g * LG_ROW_GROUP, column);
    }

    LG_DEVICE T largest() const {
        bits key = 0;
        for_each_own_element([&](int row, int column) { key = max(key, base::magnitude_of(s.a[column][row])); });
        return base::value_of(base::team_largest(key));
    }

    LG_DEVICE void multiply(T factor) const {
        for_each_own_element([&](int row, int column) { s.a[column][row] *= factor; });
    }

    LG_DEVICE void mirror_lower_triangle() const {
        for_each_own_element([&](int row, int column) {
            if (row < column)
                s.a[column][row] = s.a[row][column];
        });
        sync();
    }

    // `finish` makes column k final. `subtract` takes its multiples from the columns that are left.
    template <class Finish, class Subtract>
    LG_DEVICE void eliminate(Finish finish, Subtract subtract) const {
        columns own;
#pragma unroll
        for (int i = 0; i < LG_WARP_COLUMNS * Groups; i++)
            own[i / Groups][i % Groups] = s.a[warp + i / Groups * warps][lane + i % Groups * LG_ROW_GROUP];
#pragma unroll 1
        for (int first = 0; first < n; first += warps) { // own[0] is column first + warp
#pragma unroll 1
            for (int k = first; k < min(first + warps, n); k++) {
                if (k == first + warp)
                    finish(own[0], k);
                sync();
                subtract(own, k, first);
            }
#pragma unroll
            for (int i = Groups; i < LG_WARP_COLUMNS * Groups; i++)
                own[i / Groups - 1][i % Groups] = own[i / Groups][i % Groups];
        }
    }

    // `pivot_row` gives the element of the pivot's row in own column c.
    template <class Row>
    LG_DEVICE void subtract_multiples(columns &own, const T *multipliers, int first, Row pivot_row) const {
        T mine[Groups];
#pragma unroll
        for (int g = 0; g < Groups; g++)
            mine[g] = multipliers[lane + g * LG_ROW_GROUP];
#pragma unroll
        for (int c = 0; c < LG_WARP_COLUMNS; c += 4) {
            if (c > 0 && first + c * warps >= n)
                break;
            const T row[] = {pivot_row(c), pivot_row(c + 1), pivot_row(c + 2), pivot_row(c + 3)};
#pragma unroll
            for (int i = 0; i < 4 * Groups; i++)
                own[c + i / Groups][i % Groups] -= mine[i % Groups] * row[i / Groups];
        }
    }

    // Returns the first pivot that is not positive, counted from 1, or 0.
    LG_DEVICE int cholesky(bool &infinite) const {
        const auto finish = [&](const T(&column)[Groups], int k) {
            T square = column[0];
#pragma unroll
            for (int g = 1; g < Groups; g++)
                square = k >= g * LG_ROW_GROUP ? column[g] : square;
            square = __shfl_sync(whole_warp, square, k);
            const T inverse = rsqrt(square);
#pragma unroll
            for (int g = 0; g < Groups; g++)
                s.a[k][lane + g * LG_ROW_GROUP] = lane + g * LG_ROW_GROUP == k ? square : column[g] * inverse;
        };
        eliminate(finish, [&](columns &own, int k, int first) {
            const T *row = &s.a[k][first + warp];
            subtract_multiples(own, s.a[k], first, [&](int c) { return row[c * warps]; });
        });
        infinite = __syncthreads_or(rank < n && s.a[rank][rank] == INFINITY);
        if (rank < n) // the roots have waited until now, so that no step waits for one
            s.a[rank][rank] = sqrt(s.a[rank][rank]);
        return base::first_on_diagonal([](T value) { return !(value > 0); });
    }

    // Rows stay where they are, and only their places change. A tie goes to the first place, as in LAPACK.
    LG_DEVICE void pivot_on(T (&column)[Groups], int k) const {
        int places[Groups];
        bits keys[Groups];
        bits top = 0;
#pragma unroll
        for (int g = 0; g < Groups; g++) {
            places[g] = s.places[lane + g * LG_ROW_GROUP];
            keys[g] = places[g] >= k ? base::magnitude_of(column[g]) + 1 : 0;
            top = max(top, keys[g]);
        }
        top = warp_largest(top);
        const T magnitude = top == 1 ? 1 : base::value_of(top - 1);
        const auto by = divisor<T>::of(magnitude);
        unsigned best = 0; // its earliness, row and sign
#pragma unroll
        for (int g = 0; g < Groups; g++)
            best = max(best, keys[g] != top ? 0U : (256 - places[g]) << 9 | (lane + g * LG_ROW_GROUP) << 1 | (column[g] < 0));
        best = warp_largest(best);
        const int place = 256 - static_cast<int>(best >> 9);
        const int pivot_row = static_cast<int>(best >> 1 & 255);
#pragma unroll
        for (int g = 0; g < Groups; g++) {
            const int row = lane + g * LG_ROW_GROUP;
            const bool is_left = places[g] >= k && row != pivot_row;
            const T quotient = by.exactly(column[g], magnitude);
            column[g] = !is_left ? column[g] : best & 1 ? -quotient : quotient;
            s.multipliers[k % 2][row] = is_left ? column[g] : 0;
            s.places[row] = row == pivot_row ? k : places[g] == k ? place : places[g];
        }
        if (lane == 0) {
            s.order[k] = pivot_row;
            s.pivots[k] = place;
        }
    }

    // A branch for each group, since registers cannot be indexed.
    template <int Group = 0>
    LG_DEVICE void subtract_row(columns &own, int k, int first, int row) const {
        if (Group + 1 == Groups || row < (Group + 1) * LG_ROW_GROUP)
            subtract_multiples(own, s.multipliers[k % 2], first,
                               [&](int c) { return __shfl_sync(whole_warp, own[c][Group], row); });
        else if constexpr (Group + 1 < Groups)
            subtract_row<Group + 1>(own, k, first, row);
    }

    // Returns the first zero pivot, counted from 1, or 0.
    LG_DEVICE int lu() const {
        const auto finish = [&](T(&column)[Groups], int k) {
            if (k < m)
                pivot_on(column, k);
#pragma unroll
            for (int g = 0; g < Groups; g++)
                s.a[k][lane + g * LG_ROW_GROUP] = column[g];
        };
        eliminate(finish, [&](columns &own, int k, int first) {
            if (k < m)
                subtract_row(own, k, first, s.order[k]);
        });
        int places[Groups];
#pragma unroll
        for (int g = 0; g < Groups; g++)
            places[g] = s.places[lane + g * LG_ROW_GROUP];
#pragma unroll 2
        for (int column = warp; column < n; column += warps) {
            T values[Groups];
#pragma unroll
            for (int g = 0; g < Groups; g++)
                values[g] = s.a[column][lane + g * LG_ROW_GROUP];
            __syncwarp();
#pragma unroll
            for (int g = 0; g < Groups; g++)
                if (places[g] >= 0)
                    s.a[column][places[g]] = values[g];
        }
        sync();
        return base::first_zero_on_diagonal();
    }
};

} // namespace lg
