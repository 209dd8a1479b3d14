// A multistage main loop: cp.async loads the next stages of A and B while the warps multiply the current one.
#pragma once

#include "gpu/tile/main_loop.h"
#include "gpu/tile/tile_product.cuh"

namespace lg {

// Where a block's tile is, and which part of k it sums.
struct tile_span {
    int64_t matrix, row, column;
    int64_t first_depth, last_depth;
};

// Out of line, so that the common path stays short: a cold call pays for every instruction that it fetches.
template <int ElementBytes>
__device__ __noinline__ void fetch_any_tile(const lg_shared_tile &tile, char *global, int rows, int columns,
                                            int region) {
    staged_tile(tile, global, rows, columns, 1, region).fetch<ElementBytes>();
}

// One operand's tiles along k. Where they are whole chunks, each thread's share is a simple progression.
template <class T, bool IsA>
struct tile_loader {
    static constexpr int most_chunks = 4;
    const lg_shared_tile &tile;
    char *global; // of the next tile
    int64_t step_bytes;
    int sides, depth;

    int chunks = -1; // of this thread in a tile of full depth; -1 if there is no simple way
    int shared_start = 0, shared_step = 0;
    int64_t global_start = 0, global_step = 0;

    LG_DEVICE tile_loader(const lg_shared_tile &tile, char *global, int64_t depth_stride, int sides, int depth)
        : tile(tile), global(global), step_bytes(depth_stride * depth * static_cast<int64_t>(sizeof(T))), sides(sides),
          depth(depth) {
        const staged_tile full(tile, global, IsA ? sides : depth, IsA ? depth : sides, 1);
        const int run_bytes = full.count(0) * sizeof(T);
        const bool one_run = !tile.axes[1];
        if (tile.method < LG_ALIGNED || run_bytes % LG_CHUNK != 0 || (!one_run && tile.units.value > blockDim.x))
            return;
        unsigned line = threadIdx.x;
        unsigned lines_at_once = blockDim.x;
        int start = 0;
        if (!one_run) {
            start = take_remainder(line, tile.units) * LG_CHUNK;
            take_remainder(lines_at_once, tile.units);
        }
        const unsigned lines = one_run ? run_bytes / LG_CHUNK : full.count(1);
        const int pitch = one_run ? LG_CHUNK : tile.pitch[1];
        const int64_t stride = one_run ? LG_CHUNK : tile.stride[1];
        if (lines > most_chunks * lines_at_once)
            return;
        chunks = line < min(lines, lines_at_once) && start < run_bytes ? 1 : 0;
#pragma unroll
        for (int i = 1; i < most_chunks; i++)
            chunks += chunks > 0 && line + i * lines_at_once < lines;
        shared_start = tile.offset + line * pitch + start;
        shared_step = lines_at_once * pitch;
        global_start = line * stride + start;
        global_step = lines_at_once * stride;
    }

    LG_DEVICE void fetch_next(int region, int depth_left) {
        if (chunks >= 0 && depth_left >= depth) {
            const char *from = global + global_start;
            char *to = shared_memory + region + shared_start;
#pragma unroll
            for (int i = 0; i < most_chunks; i++, from += global_step, to += shared_step)
                if (i < chunks)
                    copy_soon<LG_CHUNK>(to, from);
        } else {
            const int present = min(depth, depth_left);
            fetch_any_tile<sizeof(T)>(tile, global, IsA ? sides : present, IsA ? present : sides, region);
        }
        global += step_bytes;
    }

    // A stage is a whole number of chunks deep, so every tile has the first one's place within a chunk.
    LG_DEVICE shared_operand operand() const {
        const staged_tile first(tile, global, sides, sides, 1);
        return IsA ? left_operand(first, 0) : right_operand(first, 0);
    }
};

// Adds the span, which is under 2^31 deep, to `product`. The block's warps share each stage's depth in `parts`, of
// which this warp takes `part`. All the block's threads call it, and shared memory is free again when it returns.
// `Share` is the depth of a part, where that is known.
template <class T, int Share = 0, int Stages = LG_MAIN_LOOP_STAGES, class Product>
LG_DEVICE void run_main_loop(const lg_gemm &p, const lg_main_loop &stream, const tile_span &span, int part, int parts,
                             Product &product) {
    tile_loader<T, true> a(stream.a, element_address<T>(p, p.a, span.matrix, span.row, span.first_depth),
                           p.a.column_stride, static_cast<int>(lg_min(stream.rows, p.m - span.row)), stream.depth);
    tile_loader<T, false> b(stream.b, element_address<T>(p, p.b, span.matrix, span.first_depth, span.column),
                            p.b.row_stride, static_cast<int>(lg_min(stream.columns, p.n - span.column)), stream.depth);
    const int share = over(stream.depth, parts);
    const int length = static_cast<int>(span.last_depth - span.first_depth);
    const int ring_bytes = Stages * stream.stage_bytes;
    int unfetched = length;
    int filling = 0;
    const auto fetch = [&] {
        if (unfetched > 0) {
            a.fetch_next(filling, unfetched);
            b.fetch_next(filling, unfetched);
        }
        commit_copies();
        unfetched -= stream.depth;
        filling = filling + stream.stage_bytes == ring_bytes ? 0 : filling + stream.stage_bytes;
    };

    const shared_operand left = a.operand();
    const shared_operand right = b.operand();
#pragma unroll 1
    for (int stage = 1; stage < Stages; stage++)
        fetch();
    product.aim(left, right, part * share);
#pragma unroll 1
    for (int remaining = length; remaining > 0; remaining -= stream.depth) {
        await_copies<Stages - 2>();
        __syncthreads();
        fetch();
        // The ring has come round: the stage to fill next is the one to read now.
        if constexpr (Share > 0)
            if (remaining >= stream.depth) {
                product.template accumulate_unrolled<Share>(filling);
                continue;
            }
        product.accumulate(filling, min(share, remaining - part * share));
    }
    __syncthreads();
}

} // namespace lg
