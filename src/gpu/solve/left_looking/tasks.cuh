// Tasks that wait for one another within a launch. A block takes its task by a ticket once it is running, and waits
// only for lower tickets. So the lowest unfinished task can always go on, however few blocks the GPU has room for.
#pragma once

#include "gpu/arch/sm90.cuh"
#include "gpu/solve/left_looking/kernels.h"

namespace lg {

constexpr int block_side = 8; // of the diagonal blocks that a thread solves with or factors

// Two neighbours, for one access.
template <class T>
struct alignas(2 * sizeof(T)) pair_of {
    T first, second;
};

#ifdef LG_HOPPER

// For one thread.
LG_DEVICE int take_ticket(int *counters) {
    return atomicAdd(counters, 1);
}

// A batch's matrices take turns, so that each gets its early tasks done first.
struct block_task {
    int matrix, number;

    LG_DEVICE block_task(int ticket, int64_t matrices)
        : matrix(ticket % static_cast<int>(matrices)), number(ticket / static_cast<int>(matrices)) {}
};

// For a block that has its task to itself.
LG_DEVICE block_task begin_task(int *counters, int64_t matrices, int &shared_ticket) {
    await_previous_kernel();
    if (threadIdx.x == 0)
        shared_ticket = take_ticket(counters);
    __syncthreads();
    return {shared_ticket, matrices};
}

// Waits until `available()` reaches `unit`, and returns how many units it has, or 32 if more. It is also a barrier.
template <class Available>
LG_DEVICE int await_work(Available available, int unit = 1) {
    int found = 0;
    while (threadIdx.x < warp_size && found < unit)
        found = __shfl_sync(whole_warp, available(), 0);
    return __syncthreads_count((static_cast<int>(threadIdx.x) + 1) * unit <= found);
}

// For any thread by itself.
LG_DEVICE void await_count(const int *counter, int count) {
    while (load_and_acquire(counter) < count) {
    }
}

// Counts once the whole block's stores are visible. It is also a barrier.
LG_DEVICE void announce(int *counter) {
    __syncthreads();
    if (threadIdx.x == 0)
        add_and_release(counter, 1);
}

// The last block to end clears the counters for the next launch.
LG_DEVICE void end_task(int *counters, int64_t progress_counters) {
    const bool is_last =
        threadIdx.x == 0 && count_arrival(reinterpret_cast<unsigned *>(counters + 1)) == static_cast<int>(gridDim.x);
    if (__syncthreads_or(is_last))
        for (int64_t i = threadIdx.x; i < LG_TASK_COUNTERS + progress_counters; i += blockDim.x)
            counters[i] = 0;
}

template <class T>
LG_DEVICE T *matrix_in(const lg_matrix &x, int64_t matrix) {
    return reinterpret_cast<T *>(x.data) + matrix * x.batch_strides[0];
}

LG_DEVICE bool is_row_major(const lg_matrix &x) {
    return lg_abs(x.column_stride) <= lg_abs(x.row_stride);
}

#endif

} // namespace lg
