// Hands a warpgroup's finished tile to the copy engine, so that the next tile starts while it drains. Lines of any
// alignment go this way: each is staged at its own offset within a chunk, and only its ragged ends are stored by hand.
#pragma once

#include "gpu/kernels/hopper.cuh"

namespace lg {

__host__ __device__ constexpr int staged_line_bytes(int line_bytes) {
    return line_bytes + LG_CHUNK;
}

#ifdef LG_HOPPER
template <class T, int Lines, int Length>
struct line_store {
    static constexpr int pitch = staged_line_bytes(Length * sizeof(T));
    char *staging;
    char *first; // the tile's first element in global memory
    int64_t line_stride, element_stride;
    int lines, length; // that exist

    // Comes before a barrier of the warpgroup, and that before the first use of line().
    static LG_DEVICE void await_free() {
        asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    }

    LG_DEVICE T *line(int index) const {
        return reinterpret_cast<T *>(staging + index * pitch + reinterpret_cast<uintptr_t>(global(index)) % LG_CHUNK);
    }

    // Returns whether `vote` held in any thread, since it passes a barrier anyway.
    LG_DEVICE bool flush(int warpgroup, bool vote = false) const {
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        vote = any_in_warpgroup(warpgroup, vote);
        // Each warp starts its copies one at a time, so all four take a share.
        constexpr int per_warp = Lines / 4;
        const int lane = threadIdx.x % warp_size;
        for (int i = lane; i < per_warp; i += warp_size) {
            const int index = threadIdx.x % warpgroup_size / warp_size * per_warp + i;
            if (index < lines && length > 0)
                store_line(global(index), line(index));
        }
        asm volatile("cp.async.bulk.commit_group;" ::: "memory");
        return vote;
    }

private:
    LG_DEVICE T *global(int index) const {
        return reinterpret_cast<T *>(first) + index * line_stride;
    }

    LG_DEVICE void store_line(T *to, const T *from) const {
        constexpr int per_chunk = LG_CHUNK / sizeof(T);
        const int to_chunk = -reinterpret_cast<uintptr_t>(to) % LG_CHUNK / sizeof(T);
        const int head = element_stride == 1 ? min(to_chunk, length) : length;
        const int body = (length - head) / per_chunk * per_chunk;
        if (body > 0)
            asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to + head),
                         "r"(shared_address(from + head)), "r"(body * static_cast<int>(sizeof(T)))
                         : "memory");
#pragma unroll 1
        for (int i = 0; i < length - body; i++) {
            const int element = i < head ? i : i + body;
            to[element * element_stride] = from[element];
        }
    }
};
#endif

} // namespace lg
