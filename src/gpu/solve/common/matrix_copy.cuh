// Moves the matrices of all a block's teams between global and shared memory at once, so that even the smallest go at
// memory speed.
#pragma once

#include "gpu/solve/common/conversion.cuh"
#include "gpu/solve/common/matrix_copy.h"

namespace lg {

template <class T>
struct alignas(LG_CHUNK) chunk_of {
    static constexpr int length = LG_CHUNK / sizeof(T);
    T at[length];
};

template <class T, bool InShared>
struct copies {
    linalg_dtype dtype;
    T *memory;       // the first team's
    const T *header; // where its factors are, and `order_at` elements further its order
    int team_reals, order_at;
    int64_t first_matrix;
    int matrices;

    // Complete after await_copies() and a barrier. FP16 and BF16 are widened by a second pass.
    LG_DEVICE void load(const lg_matrix_copy &s, int64_t first_line, int lines) const {
#pragma unroll 1
        for (int pass = 0; pass <= (InShared && is_widened()); pass++) {
            if (pass > 0)
                await_copies();
            load_in_pass(pass, s, first_line, lines);
            commit_copies();
        }
    }

    LG_DEVICE void store(const lg_matrix_copy &s, int64_t first_line, int lines) const {
        for_each_unit(s, first_line, [&](int line, int element, char *to, int64_t apart, int matrix) {
            const bool kept = lg_in_band(s.band, line, element);
            if (line >= lines || element >= s.length || (!kept && s.leaves_rest))
                return;
#pragma unroll 2
            for (; matrix < matrices; matrix += s.groups, to += apart) {
                const T *mine = header + matrix * team_reals;
                const int source = s.sorted ? reinterpret_cast<const int *>(mine + order_at)[line] : line;
                const T *from = memory + matrix * team_reals + s.first + source * s.pitch + element;
                const T factor = mine[s.factor];
                if (s.by_chunks) {
                    chunk_of<T> values = *reinterpret_cast<const chunk_of<T> *>(from);
#pragma unroll
                    for (int i = 0; i < chunk_of<T>::length; i++)
                        values.at[i] = (element + i - line <= s.band.highest ? values.at[i] : 0) * factor;
                    *reinterpret_cast<chunk_of<T> *>(to) = values;
                } else {
                    put(to, (kept ? *from : 0) * factor);
                }
            }
        });
    }

private:
    LG_DEVICE bool is_widened() const {
        return std::is_same_v<T, float> && dtype != LINALG_F32;
    }

    LG_DEVICE void load_in_pass(int pass, const lg_matrix_copy &s, int64_t first_line, int lines) const {
        for_each_unit(s, first_line, [&](int line, int element, char *from, int64_t apart, int matrix) {
            const int last = element + (s.by_chunks ? chunk_of<T>::length - 1 : 0);
            const bool read =
                line < lines && element < s.length && last - line >= s.band.lowest && element - line <= s.band.highest;
            T *to = memory + matrix * team_reals + s.first + line * s.pitch + element;
            const auto repeat = [&](auto move) {
#pragma unroll 2
                for (; matrix < matrices; matrix += s.groups, from += apart, to += s.groups * team_reals)
                    move();
            };
            if (!read)
                repeat([&] {
                    for (int i = 0; i <= last - element; i++)
                        to[i] = line == element + i && line >= lines;
                });
            else if (!InShared)
                repeat([&] {
                    *to = is_widened() ? widened(dtype, *reinterpret_cast<const uint16_t *>(from))
                                       : *reinterpret_cast<const T *>(from);
                });
            else if (is_widened() && pass == 0)
                repeat([&] { copy_16_bits_soon(to, from, s.end); });
            else if (is_widened())
                repeat([&] { widen_copied(dtype, to, from); });
            else if (s.by_chunks)
                repeat([&] { copy_soon<LG_CHUNK>(reinterpret_cast<char *>(to), from); });
            else
                repeat([&] { copy_soon<sizeof(T)>(reinterpret_cast<char *>(to), from); });
        });
    }

    LG_DEVICE void put(char *to, T value) const {
        if (!is_widened())
            *reinterpret_cast<T *>(to) = value;
        else
            *reinterpret_cast<uint16_t *>(to) = narrowed(dtype, value);
    }

    // A thread finds its place in a matrix once, and moves that place of many. When it transposes, it takes four
    // elements of each row, which spreads a warp over the banks.
    template <class Visit>
    LG_DEVICE void for_each_unit(const lg_matrix_copy &s, int64_t first_line, Visit visit) const {
        const int size = is_widened() ? 2 : sizeof(T);
        unsigned group = threadIdx.x;
        const int first = take_remainder(group, s.units);
        char *corner = s.data + ((first_matrix + group) * s.matrix_stride + first_line * s.line_stride) * size;
#pragma unroll 1
        for (unsigned unit = first; unit < s.units.value && static_cast<int>(group) < s.groups; unit += blockDim.x) {
            unsigned outer = s.across ? unit / 4 : unit;
            const int inner = take_remainder(outer, s.inner);
            const int line = s.across ? inner : outer;
            const int element = s.across ? 4 * outer + unit % 4 : s.by_chunks ? inner * chunk_of<T>::length : inner;
            if (line < s.padded_lines && element < s.padded_length)
                visit(line, element, corner + (line * s.line_stride + element * s.element_stride) * size,
                      s.groups * s.matrix_stride * size, group);
        }
    }
};

} // namespace lg
