#include "bench/evict.h"

static __global__ void read_everything(const uint4 *memory, int64_t count) {
    const int64_t index = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
    if (index < count)
        asm volatile("{ .reg .b32 x, y, z, w; ld.volatile.global.v4.b32 {x, y, z, w}, [%0]; }" ::"l"(memory + index));
}

int launch_eviction(char *memory, int64_t bytes) {
    constexpr int threads = 512;
    int64_t count = bytes / LG_CHUNK;
    void *arguments[] = {static_cast<void *>(&memory), &count};
    return cudaLaunchKernel(reinterpret_cast<const void *>(read_everything),
                            static_cast<unsigned>(lg_ceil_div(count, threads)), threads, arguments, 0, nullptr);
}
