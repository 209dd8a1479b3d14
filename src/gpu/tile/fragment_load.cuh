// Loads the fragments that fragment_load.h describes. A whole warp calls each function.
#pragma once

#include "gpu/runtime/kernel.cuh"
#include "gpu/tile/fragment_load.h"

#include <algorithm>

namespace lg {

constexpr int chunk_words = LG_CHUNK / 4;
using chunk = uint32_t[chunk_words];

// `Size` is an element's. fetch() only starts the loads, so that those of several fragments overlap.
template <int Size, int Lines>
class fragment_load {
public:
    static constexpr int depth = LG_CHUNK / Size;

    // `lines_left` and `depth_left` count from `first`, and may be negative.
    LG_DEVICE void fetch(const lg_fragment_source &x, const char *first, int lines_left, int depth_left) {
        const bool along = x.runs == LG_K_MAJOR;
        const int count = min(lines_left, depth_left) <= 0 ? 0
                          : along                          ? min(lines_left, Lines)
                                                           : min(depth_left, depth);
        const bool overshoots = count > 0 && advanced(first, count - 1, x.run_stride) > x.last_run;
        runs = __any_sync(whole_warp, overshoots) ? LG_STRIDED : x.runs;
        first_bit = 8 * static_cast<unsigned>(reinterpret_cast<uintptr_t>(first));
        if (runs == LG_K_MAJOR)
            fetch_runs<Lines, LG_CHUNK>(x, first, count);
        else if (runs == LG_MN_MAJOR)
            fetch_runs<depth, across_bytes>(x, first, count);
        else
            fetch_elements(x, first, lines_left, depth_left);
    }

    // A row that does not exist holds anything, and so does one past its k until it is clipped.
    LG_DEVICE void unpack(const lg_fragment_source &x, chunk (&lines)[Lines]) const {
        if (runs == LG_MN_MAJOR)
            fill(lines, [&](int line, int word) { return gathered(x, line, word); });
        else if (runs == LG_K_MAJOR && Size < 4 && !x.aligned)
            fill(lines, [&](int line, int word) { return word_of<LG_CHUNK>(x, line, word); });
        else
            fill(lines, [&](int line, int word) { return words[line * words_in<LG_CHUNK> + word]; });
    }

    static LG_DEVICE void clip(chunk (&lines)[Lines], int depth_left) {
        fill(lines,
             [&](int line, int word) { return lines[line][word] & bits_before(min(depth_left, depth) * Size, word); });
    }

private:
    static constexpr int across_bytes = Lines * Size;
    static constexpr int period = Size < 4 ? 4 / Size : 1; // runs this far apart have the same place in a word

    template <int Bytes>
    static constexpr int words_in = LG_WORDS_IN_RUN(Bytes, Size);

    uint32_t words[std::max(Lines * words_in<LG_CHUNK>, depth *words_in<across_bytes>)];
    lg_major runs;
    unsigned first_bit;

    template <class Word>
    static LG_DEVICE void fill(chunk (&lines)[Lines], Word word_at) {
#pragma unroll
        for (int i = 0; i < Lines * chunk_words; i++)
            lines[i / chunk_words][i % chunk_words] = word_at(i / chunk_words, i % chunk_words);
    }

    static LG_DEVICE const char *advanced(const char *address, int steps, int stride) {
        return address + static_cast<int64_t>(steps) * stride;
    }

    // Predicated by hand: the compiler would branch, and then wait for the loads to move their results.
    template <int Bytes, int AtOnce>
    static LG_DEVICE void load_words(uint32_t *to, const char *from, bool exists) {
#define LG_LOAD_IF(load, condition) "{ .reg .pred p; setp.ne.u32 p, " condition ", 0; @p ld.global." load "; }"
        const unsigned wanted = exists;
#pragma unroll
        for (int word = 0; word < Bytes / 4; word++)
            to[word] = 0;
#pragma unroll
        for (int byte = 0; byte < Bytes; byte += AtOnce >= LG_CHUNK ? LG_CHUNK : AtOnce == 8 ? 8 : 4) {
            uint32_t *w = to + byte / 4;
            if constexpr (AtOnce >= LG_CHUNK)
                asm volatile(LG_LOAD_IF("v4.u32 {%0, %1, %2, %3}, [%4]", "%5")
                             : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
                             : "l"(from + byte), "r"(wanted));
            else if constexpr (AtOnce == 8)
                asm volatile(LG_LOAD_IF("v2.u32 {%0, %1}, [%2]", "%3")
                             : "+r"(w[0]), "+r"(w[1])
                             : "l"(from + byte), "r"(wanted));
            else
                asm volatile(LG_LOAD_IF("u32 %0, [%1]", "%2") : "+r"(w[0]) : "l"(from + byte), "r"(wanted));
        }
#undef LG_LOAD_IF
    }

    template <int Runs, int Bytes>
    LG_DEVICE void fetch_runs(const lg_fragment_source &x, const char *first, int count) {
        constexpr int pitch = words_in<Bytes>;
        const int stride = count > 0 ? x.run_stride : 0; // which keeps it in a register
        if (Bytes >= 4 && x.aligned) {
#pragma unroll
            for (int r = 0; r < Runs; r++) {
                words[r * pitch + pitch - 1] = 0;
                load_words<Bytes, Bytes>(words + r * pitch, advanced(first, r, stride), r < count);
            }
            return;
        }
#pragma unroll
        for (int r = 0; r < Runs; r++) {
            const char *like = advanced(first, r % period, stride);
            like -= Size < 4 ? reinterpret_cast<uintptr_t>(like) % 4 : 0;
            load_words<4 * pitch, Size>(words + r * pitch, advanced(like, r - r % period, stride), r < count);
        }
    }

    // Into the places that a K-major operand's runs would have.
    LG_DEVICE void fetch_elements(const lg_fragment_source &x, const char *first, int lines_left, int depth_left) {
        using element = std::conditional_t<Size == 1, uint8_t, std::conditional_t<Size == 2, uint16_t, uint32_t>>;
#pragma unroll
        for (int line = 0; line < Lines; line++, first += x.line_stride) {
            uint32_t *to = words + line * words_in<LG_CHUNK>;
            const char *from = first;
            const int count = line < lines_left ? depth_left : 0;
#pragma unroll
            for (int word = 0; word < words_in<LG_CHUNK>; word++)
                to[word] = 0;
#pragma unroll
            for (int i = 0; i < depth; i++, from += x.depth_stride)
                if constexpr (Size == 8)
                    load_words<Size, Size>(to + 2 * i, from, i < count);
                else
                    to[i * Size / 4] |= (i < count ? *reinterpret_cast<const element *>(from) : 0U) << i * Size % 4 * 8;
        }
    }

    template <int Bytes>
    LG_DEVICE uint32_t word_of(const lg_fragment_source &x, int run, int word) const {
        const uint32_t *from = words + run * words_in<Bytes> + word;
        return Size >= 4 ? from[0]
                         : __funnelshift_r(from[0], word + 1 < words_in<Bytes> ? from[1] : 0,
                                           first_bit + 8 * (run % period) * static_cast<unsigned>(x.run_stride));
    }

    // From an MN-major operand's runs. Neighbouring rows share the first round of permutations.
    LG_DEVICE uint32_t gathered(const lg_fragment_source &x, int line, int word) const {
        const auto holder = [&](int run) {
            return word_of<across_bytes>(x, run, line * Size / 4 + (Size == 8 ? word % 2 : 0));
        };
        const unsigned halves = line % 2 ? 0x7632 : 0x5410;
        const unsigned pairs = line / 2 % 2 ? 0x7362 : 0x5140;
        if constexpr (Size >= 4)
            return holder(word * 4 / Size);
        else if constexpr (Size == 2)
            return __byte_perm(holder(2 * word), holder(2 * word + 1), halves);
        else
            return __byte_perm(__byte_perm(holder(4 * word), holder(4 * word + 1), pairs),
                               __byte_perm(holder(4 * word + 2), holder(4 * word + 3), pairs), halves);
    }
};

} // namespace lg
