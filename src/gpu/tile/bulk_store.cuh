// Asynchronous stores of finished tiles. A consumer warpgroup leaves each in shared memory and goes on to the next,
// while a spare warp issues a TMA bulk copy for each row or column of it (a `line`). Any alignment goes this way: each
// is staged at its own offset within a 16-byte chunk, and only its ragged ends are stored by hand.
#pragma once

#include "gpu/arch/sm90.cuh"

namespace lg {

struct store_order {
    char *first;                         // the tile's first element in global memory
    int64_t line_stride, element_stride; // in bytes
    int pitch, element_bytes;
    int lines, length; // that exist; a null `first` ends the warp
};

__host__ __device__ constexpr int staged_line_bytes(int line_bytes) {
    return line_bytes + LG_CHUNK;
}

// The shared memory of one line_store, whose order comes first.
constexpr int store_order_bytes = 3 * LG_CHUNK;
static_assert(sizeof(store_order) <= store_order_bytes);

#ifdef LG_HOPPER
struct line_store {
    char *memory;
    int consumer;

    // The consumer's side: acquire(), write each line(), then submit().
    LG_DEVICE void acquire() const {
        meet_at(free_barrier());
    }

    // Rows 16 apart have the same offset within a chunk, and so have rows 8 apart unless the elements are 8-bit.
    LG_DEVICE char *line(const store_order &order, int index) const {
        const unsigned address =
            reinterpret_cast<uintptr_t>(order.first) + index * static_cast<unsigned>(order.line_stride);
        return memory + store_order_bytes + index * order.pitch + address % LG_CHUNK;
    }

    LG_DEVICE void submit(const store_order &order) const {
        if (threadIdx.x % warpgroup_size == 0)
            *reinterpret_cast<store_order *>(memory) = order;
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        meet_at(full_barrier());
    }

    LG_DEVICE void close() const {
        acquire();
        submit({});
    }

    // The spare warp's side. A bulk copy costs more than a short row does by hand.
    template <bool ExpectShortLines>
    LG_DEVICE void serve() const {
        for (;;) {
            meet_at(free_barrier());
            meet_at(full_barrier());
            const store_order &order = *reinterpret_cast<const store_order *>(memory);
            if (!order.first)
                return;
            const bool elected = elect_one();
            if (ExpectShortLines && order.length * order.element_bytes <= short_line_chunks * LG_CHUNK)
                store_bodies(order);
            else if (elected)
                start_bodies(order);
#pragma unroll 1
            for (int index = threadIdx.x % warp_size; index < order.lines; index += warp_size)
                store_ends(order, order.first + index * order.line_stride, line(order, index));
            if (elected)
                asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
            __syncwarp();
        }
    }

private:
    static constexpr int short_line_chunks = 8;

    // The warpgroups' own barriers come before these.
    LG_DEVICE int free_barrier() const {
        return 3 + consumer;
    }

    LG_DEVICE int full_barrier() const {
        return 5 + consumer;
    }

    static LG_DEVICE void meet_at(int id) {
        asm volatile("bar.sync %0, %1;" ::"r"(id), "n"(warpgroup_size + warp_size) : "memory");
    }

    // A row's whole chunks, in bytes.
    struct line_body {
        int head, body;
    };

    static LG_DEVICE line_body body_of(int bytes, bool contiguous, const char *line) {
        const int to_chunk = -reinterpret_cast<uintptr_t>(line) % LG_CHUNK;
        const int head = contiguous ? min(to_chunk, bytes) : bytes;
        return {head, (bytes - head) & -LG_CHUNK};
    }

    // In one thread: a warp would issue its lanes' copies one by one anyway. Rows a period apart are aligned alike,
    // which keeps the inner loop short.
    LG_DEVICE void start_bodies(const store_order &order) const {
        const int period = over(LG_CHUNK, lg_alignment(order.line_stride, LG_CHUNK));
        const int lines = order.element_stride == order.element_bytes ? order.lines : 0;
        const int64_t stride = order.line_stride * period;
        const int pitch = order.pitch * period;
#pragma unroll 1
        for (int first = 0; first < min(period, lines); first++) {
            char *to = order.first + first * order.line_stride;
            const auto [head, body] = body_of(max(order.length, 0) * order.element_bytes, true, to);
            unsigned from = shared_address(line(order, first) + head);
            to += head;
#pragma unroll 4
            for (int index = body > 0 ? first : lines; index < lines; index += period, to += stride, from += pitch)
                asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from),
                             "r"(body));
        }
    }

    template <class Word>
    static LG_DEVICE void store_word(char *to, const char *from, int byte, bool wanted) {
        __builtin_assume(__isGlobal(to));
        if (wanted)
            *reinterpret_cast<Word *>(to + byte) = *reinterpret_cast<const Word *>(from + byte);
    }

    // A lane's rows are 16 apart, and so are aligned alike.
    LG_DEVICE void store_bodies(const store_order &order) const {
        const int lane = threadIdx.x % warp_size;
        const int lines = order.element_stride == order.element_bytes ? order.lines : 0;
        const int64_t stride = order.line_stride * LG_CHUNK;
        const int pitch = order.pitch * LG_CHUNK;
#pragma unroll 1
        for (int first = lane / short_line_chunks; first < LG_CHUNK; first += warp_size / short_line_chunks) {
            char *to = order.first + first * order.line_stride;
            const char *from = line(order, first);
            const auto [head, body] = body_of(max(order.length, 0) * order.element_bytes, true, to);
            const int start = lane % short_line_chunks * LG_CHUNK;
#pragma unroll 1
            for (int index = start < body ? first : lines; index < lines;
                 index += 4 * LG_CHUNK, to += 4 * stride, from += 4 * pitch)
#pragma unroll
                for (int i = 0; i < 4; i++)
                    store_word<uint4>(to + i * stride, from + i * pitch, head + start, index + i * LG_CHUNK < lines);
        }
    }

    static LG_DEVICE void store_ends(const store_order &order, char *to, const char *from) {
        const int size = order.element_bytes;
        const int bytes = max(order.length, 0) * size;
        const auto [head, body] = body_of(bytes, order.element_stride == size, to);
        if (body > 0) { // each end is at most one word of each size
            const int tail = bytes - head - body;
            store_word<uint8_t>(to, from, 0, head & 1);
            store_word<uint16_t>(to, from, head & 1, head & 2);
            store_word<uint32_t>(to, from, head & 3, head & 4);
            store_word<uint2>(to, from, head & 7, head & 8);
            store_word<uint2>(to, from, head + body, tail & 8);
            store_word<uint32_t>(to, from, head + body + (tail & 8), tail & 4);
            store_word<uint16_t>(to, from, head + body + (tail & 12), tail & 2);
            store_word<uint8_t>(to, from, head + body + (tail & 14), tail & 1);
            return;
        }
#pragma unroll 1
        for (int byte = 0; byte < bytes; byte += size) {
            char *element = to + over(byte, size) * order.element_stride;
            if (size == 4)
                *reinterpret_cast<uint32_t *>(element) = *reinterpret_cast<const uint32_t *>(from + byte);
            else if (size == 2)
                *reinterpret_cast<uint16_t *>(element) = *reinterpret_cast<const uint16_t *>(from + byte);
            else
                *element = from[byte];
        }
    }
};
#endif

} // namespace lg
