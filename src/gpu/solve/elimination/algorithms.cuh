// One team's Cholesky, LU and substitution. A thread keeps to its own rows, and everything moves four columns at a
// time: each 4 x 4 block that the team reads together meets four elements of every row, so shared memory keeps up.
#pragma once

#include "gpu/solve/common/team.cuh"
#include "gpu/solve/elimination/kernel.h"

namespace lg {

template <class T, int Size, int Rows>
struct eliminator : team<T, Size> {
    using base = team<T, Size>;
    using base::a, base::pitch, base::m, base::n, base::order, base::pivots, base::notes, base::rank;
    using base::width, base::warps, base::sync, base::magnitude_of, base::warp_largest;
    using typename base::bits;

    // A warp's best pivot.
    struct note {
        quad<T> values;
        bits key;
        int position, row;
    };
    static_assert(sizeof(note) <= LG_NOTE_REALS * sizeof(T));

    LG_DEVICE int row(int r) const {
        return rank + Size * r;
    }

    LG_DEVICE quad<T> &at(int line, int column) const {
        return *reinterpret_cast<quad<T> *>(a + line * pitch + column);
    }

    LG_DEVICE note &note_of(int turn, int warp) const {
        return *reinterpret_cast<note *>(notes + (turn * warps + warp) * LG_NOTE_REALS);
    }

    template <class Visit>
    LG_DEVICE void for_each_own_quad(Visit visit) const {
#pragma unroll 1
        for (int line = rank; line < m; line += Size)
#pragma unroll 2
            for (int column = 0; column < n; column += 4)
                visit(at(line, column));
    }

    LG_DEVICE T largest() const {
        bits key = 0;
        for_each_own_quad([&](quad<T> values) {
#pragma unroll
            for (const T value : values.at)
                key = max(key, magnitude_of(value));
        });
        return base::value_of(base::team_largest(key));
    }

    LG_DEVICE void multiply(T factor) const {
        for_each_own_quad([&](quad<T> &values) {
#pragma unroll
            for (T &value : values.at)
                value *= factor;
        });
    }

    LG_DEVICE void mirror_lower_triangle() const {
#pragma unroll 1
        for (int line = rank; line < n; line += Size)
            for (int column = 0; column < line; column++)
                a[column * pitch + line] = a[line * pitch + column];
        sync();
    }

    // sums[r] -= own[r] * others^T, over columns `first` to `last`.
    static LG_DEVICE void subtract_dots(quad<T> (&sums)[Rows], T *const (&own)[Rows], const bool (&active)[Rows],
                                        const T *const (&others)[4], int first, int last) {
#pragma unroll 2
        for (int column = first; column < last; column += 4) {
            quad<T> block[4];
#pragma unroll
            for (int s = 0; s < 4; s++)
                block[s] = *reinterpret_cast<const quad<T> *>(others[s] + column);
#pragma unroll
            for (int r = 0; r < Rows; r++) {
                if (!active[r])
                    continue;
                const quad<T> mine = *reinterpret_cast<const quad<T> *>(own[r] + column);
#pragma unroll
                for (int i = 0; i < 16; i++)
                    sums[r].at[i % 4] -= mine.at[i / 4] * block[i % 4].at[i / 4];
            }
        }
    }

    // Every thread factors the 4 x 4 corner for itself.
    static LG_DEVICE void factor_corner(quad<T> (&corner)[4], T (&inverses)[4], int first, int &first_bad,
                                        bool &infinite) {
#pragma unroll
        for (int s = 0; s < 4; s++) {
#pragma unroll
            for (int i = s; i < 4; i++)
#pragma unroll
                for (int t = 0; t < s; t++)
                    corner[i].at[s] -= corner[i].at[t] * corner[s].at[t];
            const T square = corner[s].at[s];
            first_bad = first_bad == 0 && !(square > 0) ? first + s + 1 : first_bad;
            infinite |= square == INFINITY;
            corner[s].at[s] = sqrt(square);
            inverses[s] = 1 / corner[s].at[s];
#pragma unroll
            for (int i = s + 1; i < 4; i++)
                corner[i].at[s] *= inverses[s];
        }
    }

    // Returns the first pivot that is not positive, counted from 1, or 0.
    // NOLINTNEXTLINE(readability-function-cognitive-complexity): its loops are unrolled over registers
    LG_DEVICE int cholesky(bool &infinite) const {
        auto *shared_corner = reinterpret_cast<quad<T> *>(notes);
        int first_bad = 0;
#pragma unroll 1
        for (int k = 0; k < n; k += 4) {
            quad<T> sums[Rows] = {};
            T *own[Rows];
            bool active[Rows];
            bool any = false;
#pragma unroll
            for (int r = 0; r < Rows; r++) {
                own[r] = a + row(r) * pitch;
                active[r] = row(r) >= k && row(r) < (n + 3) / 4 * 4;
                any |= active[r];
                if (active[r])
                    sums[r] = at(row(r), k);
            }
            const T *const pivot_rows[] = {at(k, 0).at, at(k + 1, 0).at, at(k + 2, 0).at, at(k + 3, 0).at};
            subtract_dots(sums, own, active, pivot_rows, 0, any ? k : 0);
#pragma unroll
            for (int r = 0; r < Rows; r++)
                if (active[r] && row(r) < k + 4)
                    shared_corner[row(r) - k] = sums[r];
            sync();
            quad<T> corner[] = {shared_corner[0], shared_corner[1], shared_corner[2], shared_corner[3]};
            T inverses[4];
            factor_corner(corner, inverses, k, first_bad, infinite);
#pragma unroll
            for (int r = 0; r < Rows; r++) {
#pragma unroll
                for (int s = 0; s < 4; s++) {
#pragma unroll
                    for (int t = 0; t < s; t++)
                        sums[r].at[s] -= sums[r].at[t] * corner[s].at[t];
                    sums[r].at[s] = row(r) == k + s ? corner[s].at[s] : sums[r].at[s] * inverses[s];
                }
                if (active[r])
                    at(row(r), k) = sums[r];
            }
            sync();
        }
        return first_bad <= n ? first_bad : 0;
    }

    // The largest in column `s` of the panel, from place `k` on. A tie goes to the first place, as in LAPACK.
    LG_DEVICE note choose_pivot(const quad<T> (&panel)[Rows], const int (&position)[Rows], int k, int s) const {
        note best{panel[0], 0, INT32_MAX, 0};
#pragma unroll
        for (int r = 0; r < Rows; r++) {
            const bits key = position[r] >= k ? magnitude_of(panel[r].at[s]) + 1 : 0;
            if (key > best.key || (key == best.key && position[r] < best.position))
                best = {panel[r], key, position[r], row(r)};
        }
        if (Size == 1)
            return best;
        // The leading word nearly always decides.
        const auto leading = static_cast<unsigned>(best.key >> (8 * sizeof(bits) - 32));
        const bool offers = best.key != 0 || rank % warp_size == 0;
        bool wins = leading == warp_largest(leading) && offers;
        if (__popc(__ballot_sync(whole_warp, wins)) > warp_size / width) {
            wins = best.key == warp_largest(best.key) && offers;
            const unsigned earliness = wins ? INT32_MAX - static_cast<unsigned>(best.position) : 0;
            wins &= earliness == warp_largest(earliness);
        }
        if (wins)
            note_of(s % 2, rank / warp_size) = best;
        sync();
        int winner = 0;
        if constexpr (warps > 1) {
            best.key = 0;
#pragma unroll
            for (int warp = 0; warp < warps; warp++) {
                const note &other = note_of(s % 2, warp);
                if (other.key > best.key || (other.key == best.key && other.position < best.position)) {
                    best.key = other.key;
                    best.position = other.position;
                    winner = warp;
                }
            }
        }
        return note_of(s % 2, winner);
    }

    // Rows stay where they are, and only their places change. Returns the first zero pivot, counted from 1, or 0.
    // NOLINTNEXTLINE(readability-function-cognitive-complexity): its loops are unrolled over registers
    LG_DEVICE int lu() const {
        const int steps = min(m, n);
        int position[Rows];
        int first_zero = 0;
#pragma unroll
        for (int r = 0; r < Rows; r++)
            position[r] = row(r) < m ? row(r) : -1;
#pragma unroll 1
        for (int first = 0; first < steps; first += 4) {
            quad<T> panel[Rows] = {};
            quad<T> corner[4] = {};
            int chosen[] = {first, first + 1, first + 2, first + 3};
#pragma unroll
            for (int r = 0; r < Rows; r++)
                if (position[r] >= first)
                    panel[r] = at(row(r), first);
#pragma unroll
            for (int s = 0; s < 4; s++) {
                const int k = first + s;
                if (k >= steps)
                    break;
                const note pivot = choose_pivot(panel, position, k, s);
                corner[s] = pivot.values;
                chosen[s] = pivot.row;
                first_zero = first_zero == 0 && pivot.values.at[s] == 0 ? k + 1 : first_zero;
                if (rank == 0)
                    pivots[k] = pivot.position;
                eliminate_in_panel(panel, position, pivot, k, s);
            }
#pragma unroll
            for (int r = 0; r < Rows; r++)
                if (position[r] >= first)
                    at(row(r), first) = panel[r];
            if (first + 4 < n)
                update_rest(panel, position, corner, chosen, first + 4);
        }
#pragma unroll
        for (int r = 0; r < Rows; r++)
            if (position[r] >= 0)
                order[position[r]] = row(r);
        sync();
        return first_zero;
    }

    LG_DEVICE void eliminate_in_panel(quad<T> (&panel)[Rows], int (&position)[Rows], const note &pivot, int k,
                                      int s) const {
        const T value = pivot.values.at[s] == 0 ? 1 : pivot.values.at[s];
        const auto by = divisor<T>::of(value);
#pragma unroll
        for (int r = 0; r < Rows; r++) {
            position[r] = row(r) == pivot.row ? k : position[r] == k ? pivot.position : position[r];
            if (position[r] <= k)
                continue;
            panel[r].at[s] = by.exactly(panel[r].at[s], value);
#pragma unroll
            for (int t = s + 1; t < 4; t++)
                panel[r].at[t] -= panel[r].at[s] * pivot.values.at[t];
        }
    }

    // Finishes the four pivot rows from column `first` on, and subtracts them from the rows that are left.
    LG_DEVICE void update_rest(const quad<T> (&panel)[Rows], const int (&position)[Rows], const quad<T> (&corner)[4],
                               const int (&chosen)[4], int first) const {
#pragma unroll 1
        for (int column = first + rank; column < n; column += Size) {
            T values[4];
#pragma unroll
            for (int s = 0; s < 4; s++) {
                values[s] = a[chosen[s] * pitch + column];
#pragma unroll
                for (int t = 0; t < s; t++)
                    values[s] -= corner[s].at[t] * values[t];
            }
#pragma unroll
            for (int s = 1; s < 4; s++)
                a[chosen[s] * pitch + column] = values[s];
        }
        sync();
#pragma unroll 1
        for (int column = first; column < n; column += 4) {
            const quad<T> block[] = {at(chosen[0], column), at(chosen[1], column), at(chosen[2], column),
                                     at(chosen[3], column)};
            quad<T> mine[Rows];
#pragma unroll
            for (int r = 0; r < Rows; r++)
                if (position[r] >= first)
                    mine[r] = at(row(r), column);
#pragma unroll
            for (int r = 0; r < Rows; r++) {
                if (position[r] < first)
                    continue;
#pragma unroll
                for (int i = 0; i < 16; i++)
                    mine[r].at[i % 4] -= panel[r].at[i / 4] * block[i / 4].at[i % 4];
                at(row(r), column) = mine[r];
            }
        }
    }

    // `sums` hold x less the rest of the product, or for a multiplication only the negative of that rest.
    template <bool Upper>
    static LG_DEVICE void finish_corner(quad<T> (&sums)[Rows], const quad<T> (&x)[Rows], const quad<T> (&corner)[4],
                                        sweep how) {
#pragma unroll
        for (int done = 0; done < 4; done++) {
            const int s = Upper ? 3 - done : done;
            const T diagonal = how.unit_diagonal ? 1 : corner[s].at[s];
#pragma unroll
            for (int i = 0; i < Rows * done; i++) {
                const int t = Upper ? 3 - i / Rows : i / Rows;
                sums[i % Rows].at[s] -= corner[s].at[t] * (how.multiplies ? +x[i % Rows].at[t] : +sums[i % Rows].at[t]);
            }
            if (how.multiplies) {
#pragma unroll
                for (int r = 0; r < Rows; r++)
                    sums[r].at[s] = diagonal * x[r].at[s] - sums[r].at[s];
            } else if (!how.unit_diagonal) {
                const auto by = divisor<T>::of(diagonal);
#pragma unroll
                for (int r = 0; r < Rows; r++)
                    sums[r].at[s] = by.roughly(sums[r].at[s]);
            }
        }
    }

    // Each thread takes its own right-hand sides, and waits for no other.
    LG_DEVICE void substitute(T *x, int lines, sweep how) const {
        const int padded = (n + 3) / 4 * 4;
        T *own[Rows];
        bool active[Rows];
#pragma unroll
        for (int r = 0; r < Rows; r++) {
            own[r] = x + row(r) * pitch;
            active[r] = row(r) < lines;
        }
#pragma unroll 1
        for (int done = 0; done < padded && active[0]; done += 4) {
            const int k = how.upper != how.multiplies ? padded - 4 - done : done;
            const int4 places = *reinterpret_cast<const int4 *>(order + k);
            const T *const rows[] = {at(places.x, 0).at, at(places.y, 0).at, at(places.z, 0).at, at(places.w, 0).at};
            quad<T> given[Rows] = {};
            quad<T> sums[Rows];
#pragma unroll
            for (int r = 0; r < Rows; r++) {
                if (active[r])
                    given[r] = *reinterpret_cast<quad<T> *>(own[r] + k);
                sums[r] = how.multiplies ? quad<T>{} : given[r];
            }
            subtract_dots(sums, own, active, rows, how.upper ? k + 4 : 0, how.upper ? padded : k);
            const quad<T> corner[] = {at(places.x, k), at(places.y, k), at(places.z, k), at(places.w, k)};
            how.upper ? finish_corner<true>(sums, given, corner, how) : finish_corner<false>(sums, given, corner, how);
#pragma unroll
            for (int r = 0; r < Rows; r++)
                if (active[r])
                    *reinterpret_cast<quad<T> *>(own[r] + k) = sums[r];
        }
    }

    LG_DEVICE void swap_elements(T *x, int lines, bool backwards) const {
#pragma unroll 1
        for (int line = rank; line < lines; line += Size)
            for (int done = 0; done < n; done++) {
                T *own = x + line * pitch;
                const int k = backwards ? n - 1 - done : done;
                const T kept = own[k];
                own[k] = own[pivots[k]];
                own[pivots[k]] = kept;
            }
    }

    // Columns of the identity from `first_line` on, whose elements have been swapped `swaps` times.
    LG_DEVICE void set_identity(T *x, int first_line, int lines, int swaps) const {
#pragma unroll 1
        for (int line = rank; line < lines; line += Size) {
            const int place = base::place_after(swaps, first_line + line);
            for (int column = 0; column < n; column += 4)
                *reinterpret_cast<quad<T> *>(x + line * pitch + column) = {};
            x[line * pitch + place] = 1;
        }
    }

    // Once A is factored.
    LG_DEVICE void solve(const lg_solver &p, T *x, int first_line, int lines) const {
        const bool pivoted = !lg_is(&p, LG_TRIANGULAR | LG_FROM_CHOLESKY);
        const bool turned = p.triangle.transpose; // A was loaded as its transpose
        if (lg_is(&p, LG_INVERSES))
            set_identity(x, first_line, lines, pivoted ? n : 0);
#pragma unroll 1
        for (int turn = 0; turn <= 2; turn++) {
            if (pivoted && !lg_is(&p, LG_INVERSES) && turn == (turned ? 2 : 0))
                swap_elements(x, lines, turned);
            if (turn < sweep_count(p))
                substitute(x, lines, sweep_of(p, turn));
        }
    }
};

} // namespace lg
