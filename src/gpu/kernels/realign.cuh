// Half operands whose lines start anywhere, without a copy in global memory. The copy engine cannot take them, so spare
// warps fetch the aligned chunks that hold each line, and the consumers pick their fragments out of those.
#pragma once

#include "gpu/kernels/hopper.cuh"
#include "gpu/kernels/wgmma_tiles.h"

#ifdef LG_HOPPER
namespace lg {

constexpr int realigning_threads = 2 * warp_size;

// A stage of A: `Rows` lines along k, or if `Transposed` a line of rows for each k.
template <int Rows, bool Transposed>
struct raw_stage {
    static constexpr int depth = LG_WGMMA_STEP_BYTES / 2;
    static constexpr int lines = Transposed ? depth : Rows;
    static constexpr int line_bytes = (Transposed ? Rows : depth) * 2;
    static constexpr int pitch = line_bytes + LG_CHUNK;

    // Whatever lies past the matrix's edges arrives as zeros, and is not read.
    static LG_DEVICE void fetch(const char *first, int64_t line_stride, int rows_left, int depth_left, int thread,
                                unsigned stage, barrier filled) {
        constexpr int chunks = pitch / LG_CHUNK;
        constexpr int lines_at_once = realigning_threads / chunks;
        const int line = thread / chunks;
        const int start = thread % chunks * LG_CHUNK;
        const int lines_left = (Transposed ? depth_left : rows_left) - line;
        const int bytes_left = 2 * (Transposed ? min(rows_left, Rows) : min(depth_left, depth)) - start;
        uintptr_t from = reinterpret_cast<uintptr_t>(first) + line * line_stride + start;
        const int64_t step = unhoisted(lines_at_once * line_stride);
        stage += line * pitch + start;
        if (line < lines_at_once) {
#pragma unroll
            for (int i = 0; i < lines; i += lines_at_once, from += step) {
                const int bytes =
                    i < lines_left ? max(min(bytes_left + static_cast<int>(from % LG_CHUNK), LG_CHUNK), 0) : 0;
                if (i + lines_at_once <= lines || line + i < lines)
                    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(stage + i * pitch),
                                 "l"(from / LG_CHUNK * LG_CHUNK), "r"(bytes)
                                 : "memory");
            }
        }
        asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(filled.address) : "memory");
    }

    // Where in a stage this thread's first pair of halves is. Lines 8 apart, and all stages, are shifted alike.
    struct reader {
        int place[2];

        LG_DEVICE reader(const char *first, int64_t line_stride, int consumer) {
            const int row = consumer * 64 + sum_row(threadIdx.x, 0);
#pragma unroll
            for (int i = 0; i < 2; i++) {
                const int k = sum_column(threadIdx.x, i);
                const int line = Transposed ? k : row;
                place[i] = line * pitch + (reinterpret_cast<uintptr_t>(first) + line * line_stride) % LG_CHUNK +
                           2 * (Transposed ? row : k);
            }
        }

        LG_DEVICE void load(const char *stage, uint32_t (&fragments)[depth / 16][4]) const {
#pragma unroll
            for (int i = 0; i < depth / 4; i++) {
                const int row = i % 2 * 8;
                const int k = i / 2 * 8;
                const char *pair = stage + (Transposed ? k * pitch + 2 * row : row * pitch + 2 * k);
                fragments[i / 4][i % 4] = __byte_perm(*reinterpret_cast<const uint16_t *>(pair + place[0]),
                                                      *reinterpret_cast<const uint16_t *>(pair + place[1]), 0x5410);
            }
        }
    };
};

} // namespace lg
#endif
