#include "occupier.h"

namespace {

enum { leave, timed_out, first_block };

__global__ void hold(volatile int *flags) {
    constexpr long long patience = 8'000'000'000; // in cycles
    flags[first_block + blockIdx.x] = 1;
    for (const long long start = clock64(); !flags[leave];)
        if (clock64() - start > patience)
            flags[timed_out] = flags[leave] = 1;
}

} // namespace

// A block that takes all the shared memory has a multiprocessor to itself.
int occupy(occupier *o, int multiprocessors, void *stream) {
    void *memory = nullptr;
    const size_t bytes = (first_block + multiprocessors) * sizeof(int);
    if (const cudaError_t error = cudaHostAlloc(&memory, bytes, cudaHostAllocMapped))
        return error;
    *o = {static_cast<int *>(memset(memory, 0, bytes)), stream};
    cudaFuncSetAttribute(hold, cudaFuncAttributeMaxDynamicSharedMemorySize, LG_HOPPER_SHARED_BYTES);
    void *arguments[] = {static_cast<void *>(&memory)};
    const cudaError_t error = cudaLaunchKernel(reinterpret_cast<const void *>(hold), multiprocessors, 1, arguments,
                                               LG_HOPPER_SHARED_BYTES, static_cast<cudaStream_t>(stream));
    for (int block = 0; error == cudaSuccess && block < multiprocessors;)
        block += o->flags[first_block + block];
    return error;
}

int vacate(occupier *o) {
    const bool was_there = !o->flags[timed_out];
    o->flags[leave] = 1;
    cudaStreamSynchronize(static_cast<cudaStream_t>(o->stream));
    cudaFreeHost(const_cast<int *>(o->flags));
    return was_there;
}
