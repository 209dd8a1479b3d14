// Cholesky and LU by a block. A warp holds every so many columns, and a lane every 32nd row. The warp that has the
// next pivot's column finishes that first, and writes it to shared memory, where it stays as part of the result.
#pragma once

#include "gpu/solve/common/conversion.cuh"
#include "gpu/solve/common/team.cuh"
#include "gpu/solve/registers/kernel.h"
#include "ops/solve/passes.h"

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
struct factorer : team<T, 2 * Groups * warp_size, true> {
    using base = team<T, 2 * Groups * warp_size, true>;
    using base::m, base::n, base::rank, base::warps, base::sync, base::warp_largest;
    using typename base::bits;
    using memory = block_memory<T, Groups>;
    using columns = T[LG_WARP_COLUMNS][Groups];

    memory &s;
    int lane, warp;

    LG_DEVICE factorer(memory &s, const lg_solver &p)
        : base{s.a[0],   memory::pitch, static_cast<int>(p.m),        static_cast<int>(p.n), s.order,
               s.pivots, s.notes,       static_cast<int>(threadIdx.x)},
          s(s), lane(threadIdx.x % warp_size), warp(__shfl_sync(whole_warp, threadIdx.x / warp_size, 0)) {}

    // Eight lanes follow memory, and four go across it, which spreads a warp over the banks either way. `visit` gets
    // each element in shared memory, its place in `x`, and whether that exists and is in the band.
    template <class Stored, class Visit>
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
            Stored *global =
                reinterpret_cast<Stored *>(x.data) + matrix * x.batch_strides[0] + lg_element_offset(&x, row, column);
#pragma unroll 4
            for (int i = lane % 8; i < memory::side; i += 8, global += step, shared += by_rows ? 8 * memory::pitch : 8)
                visit(shared, global, i < length, i >= lowest && i <= highest);
        }
    }

    // Complete after await_copies() and a barrier.
    template <class Stored>
    LG_DEVICE void load(linalg_dtype dtype, const lg_matrix &from, const char *end, int64_t matrix,
                        lg_band band) const {
        for_each_element<Stored>(from, matrix, band, [=](T *shared, Stored *global, bool exists, bool in_band) {
            if (!exists || !in_band)
                *shared = 0;
            else if (is_16_bit<Stored>)
                copy_16_bits_soon(shared, global, end);
            else
                copy_soon<sizeof(T)>(reinterpret_cast<char *>(shared), reinterpret_cast<char *>(global));
        });
        commit_copies();
        if constexpr (is_16_bit<Stored>) {
            await_copies();
            for_each_element<Stored>(from, matrix, band, [=](T *shared, Stored *global, bool, bool) {
                widen_copied(dtype, shared, global);
            });
        }
        if (rank < memory::side) {
            s.order[rank] = rank;
            s.places[rank] = rank < m ? rank : -1;
        }
    }

    template <class Stored>
    LG_DEVICE void store(linalg_dtype dtype, const lg_matrix &to, int64_t matrix, lg_band band, T factor) const {
        for_each_element<Stored>(to, matrix, band, [=](const T *shared, Stored *global, bool exists, bool in_band) {
            if (exists)
                write_element(dtype, global, (in_band ? *shared : 0) * factor);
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

    template <int Barrier>
    static LG_DEVICE void meet_at(bool waits) {
        if (waits)
            asm volatile("bar.sync %0, %1;" ::"n"(Barrier), "n"(base::size) : "memory");
        else
            asm volatile("bar.arrive %0, %1;" ::"n"(Barrier), "n"(base::size) : "memory");
    }

    // The warp that has finished column k does not wait for the others to come for it.
    static LG_DEVICE void hand_on(int k, bool waits) {
        k % 2 ? meet_at<2>(waits) : meet_at<1>(waits);
    }

    // With the multiples of step k. `pivot_row` gives that row's element in own column c.
    template <class Row>
    LG_DEVICE void subtract_from_rest(columns &own, const T (&multiples)[Groups], int first, Row pivot_row) const {
#pragma unroll
        for (int c = 1; c < LG_WARP_COLUMNS; c += 3) {
            if (first + c * warps >= n)
                break;
            const T row[] = {pivot_row(c), pivot_row(c + 1), pivot_row(c + 2)};
#pragma unroll
            for (int i = 0; i < 3 * Groups; i++)
                own[c + i / Groups][i % Groups] -= multiples[i % Groups] * row[i / Groups];
        }
    }

    // A branch for each group, since registers cannot be indexed.
    template <int Group = 0>
    LG_DEVICE void subtract_row(columns &own, const T (&multiples)[Groups], int first, int row) const {
        if (Group + 1 == Groups || row < (Group + 1) * LG_ROW_GROUP)
            subtract_from_rest(own, multiples, first,
                               [&](int c) { return __shfl_sync(whole_warp, own[c][Group], row); });
        else if constexpr (Group + 1 < Groups)
            subtract_row<Group + 1>(own, multiples, first, row);
    }

    static LG_DEVICE T element_of(const T (&column)[Groups], int row) {
        T mine = column[0];
#pragma unroll
        for (int g = 1; g < Groups; g++)
            mine = row >= g * LG_ROW_GROUP ? column[g] : mine;
        return __shfl_sync(whole_warp, mine, row);
    }

    // Cholesky's roots wait until the end, so that no step waits for one.
    template <bool Pivots>
    LG_DEVICE void finish(T (&column)[Groups], int k) const {
        const T square = Pivots ? 1 : element_of(column, k);
        const T factor = Pivots ? 1 : rsqrt(square);
        if (Pivots && k < m)
            pivot_on(column, k);
#pragma unroll
        for (int g = 0; g < Groups; g++)
            s.a[k][lane + g * LG_ROW_GROUP] = !Pivots && lane + g * LG_ROW_GROUP == k ? square : column[g] * factor;
        __syncwarp();
    }

    // Turn k subtracts column k - 1, and finishes column k. In each round, own[0] is column first + warp.
    template <bool Pivots>
    // NOLINTNEXTLINE(readability-function-cognitive-complexity): its loops are unrolled over registers
    LG_DEVICE void eliminate() const {
        columns own;
#pragma unroll
        for (int i = 0; i < LG_WARP_COLUMNS * Groups; i++)
            own[i / Groups][i % Groups] = s.a[warp + i / Groups * warps][lane + i % Groups * LG_ROW_GROUP];
#pragma unroll 1
        for (int first = 0; first < n; first += warps) {
#pragma unroll 1
            for (int k = first; k < min(first + warps, n); k++) {
                const bool subtracts = k > 0 && k <= m;
                const int before = max(k - 1, 0);
                const T *source = Pivots ? s.multipliers[before % 2] : s.a[before];
                const int row = Pivots && subtracts ? s.order[before] : 0;
                const T leading = Pivots ? element_of(own[0], row) : subtracts ? source[first + warp] : 0;
                T multiples[Groups];
#pragma unroll
                for (int g = 0; g < Groups; g++) {
                    multiples[g] = subtracts ? source[lane + g * LG_ROW_GROUP] : 0;
                    own[0][g] = subtracts ? fma(-multiples[g], leading, own[0][g]) : own[0][g];
                }
                if (k == first + warp) {
                    finish<Pivots>(own[0], k);
                    hand_on(k, false);
                }
                if (subtracts && Pivots)
                    subtract_row(own, multiples, first, row);
                else if (subtracts)
                    subtract_from_rest(own, multiples, first, [&](int c) {
                        // A column past the side would be read from the one that is being finished.
                        return first + c * warps < memory::side ? source[first + warp + c * warps] : 0;
                    });
                if (k != first + warp)
                    hand_on(k, true);
            }
#pragma unroll
            for (int i = Groups; i < LG_WARP_COLUMNS * Groups; i++)
                own[i / Groups - 1][i % Groups] = own[i / Groups][i % Groups];
        }
    }

    // Returns the first pivot that is not positive, counted from 1, or 0.
    LG_DEVICE int cholesky(bool &infinite) const {
        eliminate<false>();
        infinite = __syncthreads_or(rank < n && s.a[rank][rank] == INFINITY);
        if (rank < n)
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
            best = max(best,
                       keys[g] != top ? 0U : (256 - places[g]) << 9 | (lane + g * LG_ROW_GROUP) << 1 | (column[g] < 0));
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

    // Returns the first zero pivot, counted from 1, or 0.
    LG_DEVICE int lu() const {
        eliminate<true>();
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
