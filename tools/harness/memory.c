#include "harness/memory.h"

#include "base/error.h"
#include "gpu/runtime/device.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef LINALG_WITH_CUDA
#include <cuda_runtime_api.h>
#define CUDA_CALL(call) lg_cuda_status(call, #call)
#else
#define CUDA_CALL(call) lg_cuda_status(1, #call)
#endif

linalg_status memory_allocate(linalg_device device, int64_t bytes, char **memory) {
    const size_t size = (size_t)lg_max(bytes, 1);
    void *allocated = NULL;
    if (device.type == LINALG_CUDA) {
        LG_TRY(CUDA_CALL(cudaSetDevice(device.index)));
        LG_TRY(CUDA_CALL(cudaMalloc(&allocated, size)));
    } else if (bytes / sysconf(_SC_PAGESIZE) > sysconf(_SC_PHYS_PAGES) || posix_memalign(&allocated, 256, size) != 0) {
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate %" PRId64 " bytes for an operand", bytes);
    }
    *memory = allocated;
    return LINALG_OK;
}

void memory_free(linalg_device device, char *memory) {
    if (device.type == LINALG_CPU)
        free(memory);
    else if (memory)
        CUDA_CALL(cudaFree(memory));
}

linalg_status memory_copy(linalg_device device, void *to, const void *from, int64_t bytes) {
    if (device.type == LINALG_CUDA)
        return CUDA_CALL(cudaMemcpy(to, from, (size_t)bytes, cudaMemcpyDefault));
    memcpy(to, from, (size_t)bytes);
    return LINALG_OK;
}

linalg_status device_wait(linalg_device device) {
    return device.type == LINALG_CUDA ? CUDA_CALL(cudaDeviceSynchronize()) : LINALG_OK;
}
