// Thin, named wrappers of Hopper's mbarrier, TMA and cluster instructions. Kernels that use them have empty bodies on
// other architectures.
#pragma once

#include "gpu/runtime/kernel.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define LG_HOPPER

namespace lg {

constexpr int warpgroup_size = 128;

LG_DEVICE int cluster_rank() {
    int rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

// With no memory fence.
LG_DEVICE void cluster_arrive() {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

LG_DEVICE void cluster_wait() {
    asm volatile("barrier.cluster.wait;" ::: "memory");
}

// Also orders the blocks' accesses to global memory.
LG_DEVICE void cluster_sync() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// The same place in the shared memory of another block of the cluster.
LG_DEVICE unsigned address_in_block(unsigned address, int rank) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}

// True in one lane of a converged warp.
LG_DEVICE bool elect_one() {
    int elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.s32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

// The shuffle tells the compiler that the whole warp agrees.
LG_DEVICE int warp_index() {
    return __shfl_sync(whole_warp, static_cast<int>(threadIdx.x) / warp_size, 0);
}

// The compiler reads a special register again at each use, which takes as long as several dependent instructions.
// Adding this zero, which it cannot see through, keeps the value in a register.
LG_DEVICE unsigned opaque_zero() {
    return __shfl_xor_sync(whole_warp, threadIdx.x ^ 1, 1) ^ threadIdx.x;
}

LG_DEVICE int thread_index() {
    return static_cast<int>(threadIdx.x + opaque_zero());
}

template <class Memory>
LG_DEVICE Memory &shared_memory_as() {
    void *memory = __cvta_shared_to_generic(shared_address(shared_memory) + opaque_zero());
    return *static_cast<Memory *>(__builtin_assume_aligned(memory, LG_CHUNK));
}

// A named barrier, for so many threads in whole warps. Number 0 is the block's own.
LG_DEVICE void sync_some(int number, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// The same for those that need not wait.
LG_DEVICE void arrive_at(int number, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// A barrier for one warpgroup, which tells whether `vote` held in any of its threads.
LG_DEVICE bool any_in_warpgroup(int warpgroup, bool vote) {
    int any;
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %2, 0; bar.red.or.pred p, %1, 128, p; selp.s32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"(warpgroup + 1), "r"(static_cast<int>(vote))
                 : "memory");
    return any;
}

// Which output of a warpgroup's tile a thread's sum number `i` is.
LG_DEVICE int sum_row(int thread, int i) {
    return thread % warpgroup_size / warp_size * 16 + thread % warp_size / 4 + i / 2 % 2 * 8;
}

LG_DEVICE int sum_column(int thread, int i) {
    return thread % 4 * 2 + i / 4 * 8 + i % 2;
}

// Returns how many have arrived now. Each sees what the earlier ones had written.
LG_DEVICE int count_arrival(unsigned *counter) {
    int earlier;
    asm volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;" : "=r"(earlier) : "l"(counter) : "memory");
    return earlier + 1;
}

// Whoever acquires the new value sees what this block wrote before its last barrier.
LG_DEVICE void add_and_release(int *counter, int amount) {
    asm volatile("red.release.gpu.global.add.s32 [%0], %1;" ::"l"(counter), "r"(amount) : "memory");
}

LG_DEVICE int load_and_acquire(const int *counter) {
    int value;
    asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
    return value;
}

// For a word that carries its own meaning, and orders nothing else.
LG_DEVICE void store_relaxed(long long *word, long long value) {
    asm volatile("st.relaxed.gpu.global.b64 [%0], %1;" ::"l"(word), "l"(value));
}

LG_DEVICE long long load_relaxed(const long long *word) {
    long long value;
    asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(value) : "l"(word));
    return value;
}

// Past L1, for data that another multiprocessor wrote.
LG_DEVICE uint4 load_from_l2(const uint4 *address) {
    uint4 value;
    asm volatile("ld.global.cg.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
                 : "l"(address));
    return value;
}

LG_DEVICE void prefetch(const void *address) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

LG_DEVICE void prefetch_to_l2(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <int Registers>
LG_DEVICE void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
LG_DEVICE void grow_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

// An mbarrier, by its address in shared memory.
struct barrier {
    unsigned address;

    LG_DEVICE void initialize(int arrivals) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
    }

    LG_DEVICE void arrive_expecting(int bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
    }

    LG_DEVICE void arrive_in_block(int rank) const {
        asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address_in_block(address, rank)) : "memory");
    }

    LG_DEVICE void wait(int parity) const {
        asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
                     "@!done bra again; }" ::"r"(address),
                     "r"(parity)
                     : "memory");
    }
};

LG_DEVICE void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// A bulk copy of contiguous bytes, multicast to the same address in each of the first `blocks` of the cluster.
LG_DEVICE void bulk_copy(unsigned to, const void *from, int bytes, barrier done, int blocks = 1) {
    if (blocks == 1)
        asm volatile(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
            "l"(from), "r"(bytes), "r"(done.address)
            : "memory");
    else
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                     " [%0], [%1], %2, [%3], %4;" ::"r"(to),
                     "l"(from), "r"(bytes), "r"(done.address), "h"(static_cast<uint16_t>((1 << blocks) - 1))
                     : "memory");
}

// A TMA load of the tile at these coordinates, from the innermost out. What lies outside the tensor arrives as zeros.
LG_DEVICE void tensor_copy(unsigned to, const void *map, int x, int y, int z, barrier done, int blocks) {
#define LG_TENSOR_COPY "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
    if (blocks == 1)
        asm volatile(LG_TENSOR_COPY " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to), "l"(map), "r"(x), "r"(y), "r"(z),
                     "r"(done.address)
                     : "memory");
    else
        asm volatile(LG_TENSOR_COPY ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to), "l"(map),
                     "r"(x), "r"(y), "r"(z), "r"(done.address), "h"(static_cast<uint16_t>((1 << blocks) - 1))
                     : "memory");
#undef LG_TENSOR_COPY
}

LG_DEVICE void prefetch_map(const void *map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

} // namespace lg
#endif
