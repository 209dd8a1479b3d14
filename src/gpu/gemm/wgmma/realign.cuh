// Takes an A that is misaligned, or is INT8 and MN-major, without a copy in global memory. TMA cannot load those, so
// spare warps fetch the aligned chunks that hold it, and the consumers pick their fragments out of them.
#pragma once

#include "gpu/arch/sm90.cuh"
#include "gpu/gemm/wgmma/kernel.h"

#ifdef LG_HOPPER
namespace lg {

constexpr int realigning_threads = 2 * warp_size;

// A stage of A: `Rows` K-major rows, or if `Transposed` a column for each k.
template <int Rows, bool Transposed, int Size>
struct raw_stage {
    static constexpr int depth = LG_WGMMA_STEP_BYTES / Size;
    static constexpr int lines = Transposed ? depth : Rows;
    static constexpr int line_bytes = (Transposed ? Rows : depth) * Size;
    static constexpr int pitch = line_bytes + LG_CHUNK;
    static constexpr int period = LG_CHUNK / Size; // rows or columns this far apart, and all stages, are shifted alike

    // Fetches only the chunks that hold some of the matrix. Nothing from `end` on is read.
    static LG_DEVICE void fetch(const char *first, int64_t line_stride, int rows_left, int depth_left, const char *end,
                                unsigned stage, barrier filled) {
        const int thread = threadIdx.x % realigning_threads;
        const int lines_left = rows_left > 0 ? min(Transposed ? depth_left : rows_left, lines) : 0;
        const int bytes = min(Size * (Transposed ? rows_left : depth_left), line_bytes);
        const auto fetch_chunks = [&](int line, int start, auto line_step) {
            const char *from = first + line * line_stride;
            const int shift = reinterpret_cast<uintptr_t>(from) % LG_CHUNK;
            const int count = start < shift + bytes ? lines_left - line : 0;
            const int64_t step = unhoisted(line_step.value * line_stride);
            from += start - shift;
#pragma unroll
            for (int i = 0; i < lines; i += line_step.value, from += step)
                if (i < count)
                    copy_chunk(stage + (line + i) * pitch + start, from);
        };
        if (first + (lines_left - 1) * line_stride + bytes + LG_CHUNK > end) {
            fetch_up_to(end, first, line_stride, lines_left, bytes, stage);
        } else {
#pragma unroll
            for (int start = 0; start < line_bytes; start += 8 * LG_CHUNK)
#pragma unroll
                for (int line = 0; line < period; line += 8)
                    fetch_chunks(line + thread / 8, start + thread % 8 * LG_CHUNK,
                                 std::integral_constant<int, period>{});
            if (line_bytes >= 8 * LG_CHUNK)
                fetch_chunks(thread, line_bytes, std::integral_constant<int, realigning_threads>{});
        }
        asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(filled.address) : "memory");
    }

    static LG_DEVICE void copy_chunk(unsigned to, const char *from) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
    }

    // For the stage that holds the operand's last chunk, which may be only partly its own.
    static LG_DEVICE void fetch_up_to(const char *end, const char *first, int64_t line_stride, int lines_left,
                                      int bytes, unsigned stage) {
#pragma unroll 1
        for (int at = threadIdx.x % realigning_threads * LG_CHUNK; at < lines_left * pitch;
             at += realigning_threads * LG_CHUNK) {
            const char *line = first + at / pitch * line_stride;
            const char *from = line - reinterpret_cast<uintptr_t>(line) % LG_CHUNK + at % pitch;
            if (from < line + bytes && from + LG_CHUNK <= end)
                copy_chunk(stage + at, from);
#pragma unroll 1
            for (int byte = 0; from + LG_CHUNK > end && from + byte < line + bytes; byte++)
                asm volatile("st.shared.u8 [%0], %1;" ::"r"(stage + at + byte), "r"(int{from[byte]}) : "memory");
        }
        __threadfence_block();
    }

    // A fragment is a word of one row: neighbouring elements, or if `Transposed` an element from each of several
    // columns.
    struct reader {
        static constexpr int count = Transposed ? 4 / Size : 2;
        int place[count]; // in a stage, of this thread's first element in each of those columns, or in each of its two
                          // rows

        LG_DEVICE reader(const char *first, int64_t line_stride, int consumer) {
#pragma unroll
            for (int i = 0; i < count; i++) {
                const int row = consumer * 64 + sum_row(threadIdx.x, Transposed ? 0 : 2 * i);
                const int k = first_byte() / Size + (Transposed ? i : 0);
                const int line = Transposed ? k : row;
                place[i] = line * pitch + (reinterpret_cast<uintptr_t>(first) + line * line_stride) % LG_CHUNK +
                           Size * (Transposed ? row : k);
            }
        }

        // What a stage holds past the last row only reaches outputs that do not exist. Past k it has to be zeroed.
        LG_DEVICE void load(const char *stage, int depth_left, uint32_t (&fragments)[4][4]) const {
#pragma unroll
            for (int i = 0; i < 16; i++)
                fragments[i / 4][i % 4] = fragment(stage, i % 2, i / 2);
            if (depth_left >= depth)
                return;
#pragma unroll
            for (int i = 0; i < 16; i++) {
                fragments[i / 4][i % 4] &= bits_before(depth_left * Size - first_byte(), i / 2 * LG_CHUNK / 4);
            }
        }

    private:
        static LG_DEVICE int first_byte() {
            return threadIdx.x % 4 * 4;
        }

        // Of the upper or the lower of its rows, in one of a stage's chunks along k.
        LG_DEVICE uint32_t fragment(const char *stage, int lower, int chunk) const {
            using element = std::conditional_t<Size == 1, uint8_t, uint16_t>;
            const auto across = [&](int i) -> uint32_t {
                return *reinterpret_cast<const element *>(stage + place[i] + chunk * period * pitch + lower * 8 * Size);
            };
            if constexpr (!Transposed) {
                const auto *words = reinterpret_cast<const uint32_t *>(stage + (place[lower] & ~3) + chunk * LG_CHUNK);
                return __funnelshift_r(words[0], words[1], 8 * place[lower]);
            } else if constexpr (Size == 2) {
                return __byte_perm(across(0), across(1), 0x5410);
            } else {
                return __byte_perm(__byte_perm(across(0), across(1), 0x40), __byte_perm(across(2), across(3), 0x40),
                                   0x5410);
            }
        }
    };
};

} // namespace lg
#endif
