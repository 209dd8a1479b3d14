// Distributed shared memory (DSMEM): the blocks of a cluster send one another values, and signal an mbarrier. A cluster
// barrier would do too, but its memory fence costs more than the values take to arrive. A block must await() its own
// buffer before it ends.
#pragma once

#include "gpu/arch/sm90.cuh"

#ifdef LG_HOPPER
namespace lg {

struct dsmem_buffer {
    barrier filled;

    // All threads call these two: the first as early as they can, and the second before any send().
    LG_DEVICE void open(int bytes) const {
        if (threadIdx.x == 0) {
            filled.initialize(1);
            filled.arrive_expecting(bytes);
            publish_barriers();
        }
        __syncwarp();
        cluster_arrive();
    }

    static LG_DEVICE void await_all_open() {
        cluster_wait();
    }

    // To the place that `slot` is, in block `rank`.
    template <class T>
    LG_DEVICE void send(int rank, const T *slot, T value) const {
        const unsigned to = address_in_block(shared_address(slot), rank);
        const unsigned signal = address_in_block(filled.address, rank);
#define LG_SEND "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes"
        if constexpr (std::is_same_v<T, float>)
            asm volatile(LG_SEND ".f32 [%0], %2, [%1];" ::"r"(to), "r"(signal), "f"(value) : "memory");
        else if constexpr (std::is_same_v<T, double>)
            asm volatile(LG_SEND ".f64 [%0], %2, [%1];" ::"r"(to), "r"(signal), "d"(value) : "memory");
        else if constexpr (std::is_same_v<T, int>)
            asm volatile(LG_SEND ".s32 [%0], %2, [%1];" ::"r"(to), "r"(signal), "r"(value) : "memory");
        else
            asm volatile(LG_SEND ".v4.b32 [%0], {%2, %3, %4, %5}, [%1];" ::"r"(to), "r"(signal), "r"(value.x),
                         "r"(value.y), "r"(value.z), "r"(value.w)
                         : "memory");
#undef LG_SEND
    }

    LG_DEVICE void await() const {
        filled.wait(0);
    }

    // For a buffer that is filled again and again, and whose barrier was only initialized. `round` counts from 0, and a
    // block-wide barrier must part one round from the next.
    LG_DEVICE void await_round(bool is_first_thread, unsigned round, int bytes) const {
        if (is_first_thread)
            filled.arrive_expecting(bytes);
        filled.wait(round % 2);
    }
};

} // namespace lg
#endif
