// A ring of stages in shared memory, which producer threads fill and whole warpgroups consume. The blocks of a
// cluster fill one another's stages, so a stage is free only when every consumer of the cluster has released it.
#pragma once

#include "gpu/arch/sm90.cuh"

namespace lg {

// The stages, which start shared memory and so are aligned as swizzled layouts need, and two barriers for each.
__host__ __device__ constexpr int pipeline_bytes(int stages, int stage_bytes) {
    return stages * (stage_bytes + 16);
}

#ifdef LG_HOPPER
template <int Stages, int StageBytes>
struct pipeline {
    unsigned base;
    int cluster;
    int stage = 0;
    int parity = 0;

    // Called by all the threads of the cluster.
    LG_DEVICE pipeline(int producers, int consumers, int cluster)
        : base(shared_address(shared_memory)), cluster(cluster) {
        if (threadIdx.x < Stages) {
            full(threadIdx.x).initialize(producers);
            empty(threadIdx.x).initialize(consumers * cluster);
            publish_barriers();
        }
        __syncthreads();
        asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
        cluster_wait();
    }

    LG_DEVICE unsigned memory() const {
        return base + stage * StageBytes;
    }

    LG_DEVICE void advance() {
        if (++stage == Stages) {
            stage = 0;
            parity ^= 1;
        }
    }

    // The producer's side. Returns the barrier that the stage's copies must signal.
    LG_DEVICE barrier await_empty() const {
        empty(stage).wait(parity ^ 1);
        return full(stage);
    }

    // The block must outlive the other blocks' last releases.
    LG_DEVICE void drain() {
        for (int i = 0; i < Stages && cluster > 1; i++, advance())
            empty(stage).wait(parity ^ 1);
    }

    // The consumers' side.
    LG_DEVICE void await_filled() const {
        full(stage).wait(parity);
    }

    LG_DEVICE void release(int stages_back) const {
        const int thread = static_cast<int>(threadIdx.x) % warpgroup_size;
        if (thread < cluster)
            empty(stage >= stages_back ? stage - stages_back : stage - stages_back + Stages).arrive_in_block(thread);
    }

private:
    LG_DEVICE barrier full(int index) const {
        return {base + Stages * StageBytes + index * 16};
    }

    LG_DEVICE barrier empty(int index) const {
        return {full(index).address + 8};
    }
};
#endif

} // namespace lg
