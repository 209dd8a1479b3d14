/* What a GPU context holds of CUDA. Only the files that call the CUDA runtime include this. */
#ifndef LG_GPU_RUNTIME_STATE_H
#define LG_GPU_RUNTIME_STATE_H

#include "base/error.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/driver.h"

#include <cuda_runtime_api.h>

enum { LG_MOST_LARGE_KERNELS = 64 };

typedef struct {
    const lg_cuda_driver *driver;
    int device;            /* the driver's */
    void *primary_context; /* of CUDA */
    unsigned long long context_id;
    bool has_pushed;
    bool has_memory_pools;
    /* The shared scratch block is free once this event has passed. Waiting for an event, and not for the stream that
       used the block, lets the host destroy that stream. */
    cudaEvent_t scratch_free;
    unsigned long long shared_stream_id, home_stream_id;
    bool scratch_claimed;
    cudaStream_t side_streams[LG_SIDE_STREAMS];
    cudaEvent_t meeting;
    int shared_bytes;
    const void *large_kernels[LG_MOST_LARGE_KERNELS]; /* that have been allowed all the shared memory */
} lg_gpu_state;

#define LG_CUDA_TRY(call) LG_TRY(lg_cuda_status(call, #call))

linalg_status lg_driver_status(int result, const char *what);

/* The default allocator, whose `state` is an lg_gpu_state. */
void *lg_gpu_allocate(void *state, size_t bytes, void *stream);
void lg_gpu_release(void *state, void *memory, size_t bytes, void *stream);

#endif
