/* The current device, streams and scratch memory around each call. */
#include "gpu/runtime/device.h"
#include "gpu/runtime/launcher.h"
#include "gpu/runtime/state.h"
#include "runtime/context.h"

#include <limits.h>

static _Thread_local lg_gpu_state *entered;
static _Thread_local bool uses_pdl;

linalg_status lg_cuda_status(int error, const char *what) {
    if (error == cudaSuccess)
        return LINALG_OK;
    cudaGetLastError(); /* or the host's next check would report it again */
    /* A slice of a GPU may have no room for a cluster. The launch has then done nothing, and another route can. */
    const bool is_refusal = error == cudaErrorInvalidClusterSize || error == cudaErrorLaunchOutOfResources ||
                            error == cudaErrorInvalidConfiguration;
    return LG_FAIL(error == cudaErrorMemoryAllocation ? LINALG_OUT_OF_MEMORY
                   : is_refusal                       ? LINALG_UNSUPPORTED
                                                      : LINALG_DEVICE_ERROR,
                   "%s failed: %s", what, cudaGetErrorString((cudaError_t)error));
}

linalg_status lg_driver_status(int result, const char *what) {
    enum { OUT_OF_MEMORY = 2 };
    return result == 0 ? LINALG_OK
                       : LG_FAIL(result == OUT_OF_MEMORY ? LINALG_OUT_OF_MEMORY : LINALG_DEVICE_ERROR,
                                 "%s failed with the driver's status %d", what, result);
}

int lg_relax_capture(void) {
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    return (int)mode;
}

void lg_restore_capture(int mode) {
    cudaThreadExchangeStreamCaptureMode(&(enum cudaStreamCaptureMode){(enum cudaStreamCaptureMode)mode});
}

void *lg_gpu_allocate(void *state, size_t bytes, void *stream) {
    void *memory = NULL;
    const bool pools = ((const lg_gpu_state *)state)->has_memory_pools;
    const cudaError_t error = pools ? cudaMallocAsync(&memory, bytes, stream) : cudaMalloc(&memory, bytes);
    return lg_cuda_status(error, "allocating scratch memory") == LINALG_OK ? memory : NULL;
}

void lg_gpu_release(void *state, void *memory, size_t bytes, void *stream) {
    (void)bytes;
    const bool pools = ((const lg_gpu_state *)state)->has_memory_pools;
    const cudaError_t error = pools ? cudaFreeAsync(memory, stream) : cudaFree(memory);
    lg_cuda_status(error, "freeing scratch memory");
}

/* Through the driver: the runtime could put back only a device, and would make a context on it. A context of the host's
   own on our device stays current. */
linalg_status lg_gpu_enter(linalg_context *ctx) {
    lg_gpu_state *state = entered = ctx->backend_state;
    uses_pdl = ctx->target.gpu.kernel_architecture >= 90;
    void *current = NULL;
    int device = state->device;
    LG_TRY(lg_driver_status(state->driver->get_current_context(&current), "cuCtxGetCurrent"));
    if (current && current != state->primary_context)
        LG_TRY(lg_driver_status(state->driver->get_current_device(&device), "cuCtxGetDevice"));
    state->has_pushed = !current || device != state->device;
    return state->has_pushed ? lg_driver_status(state->driver->push_context(state->primary_context), "cuCtxPushCurrent")
                             : LINALG_OK;
}

linalg_status lg_gpu_leave(linalg_context *ctx) {
    lg_gpu_state *state = ctx->backend_state;
    const cudaError_t recorded =
        state->scratch_claimed ? cudaEventRecord(state->scratch_free, ctx->stream) : cudaSuccess;
    state->scratch_claimed = false;
    if (state->has_pushed)
        LG_TRY(lg_driver_status(state->driver->pop_context(&(void *){NULL}), "cuCtxPopCurrent"));
    return lg_cuda_status(recorded, "cudaEventRecord");
}

linalg_status lg_gpu_wait(linalg_context *ctx) {
    LG_TRY(lg_gpu_enter(ctx));
    const cudaError_t waited = cudaStreamSynchronize(ctx->stream);
    LG_TRY(lg_gpu_leave(ctx));
    return lg_cuda_status(waited, "cudaStreamSynchronize");
}

linalg_status lg_gpu_read(linalg_context *ctx, void *to, const void *from, int64_t bytes, int64_t apart,
                          int64_t count) {
    LG_CUDA_TRY(cudaMemcpy2DAsync(to, (size_t)bytes, from, (size_t)apart, (size_t)bytes, (size_t)count,
                                  cudaMemcpyDeviceToHost, ctx->stream));
    return lg_cuda_status(cudaStreamSynchronize(ctx->stream), "cudaStreamSynchronize");
}

linalg_status lg_gpu_fork(linalg_context *ctx, int count, void **streams) {
    lg_gpu_state *state = ctx->backend_state;
    streams[0] = ctx->stream;
    if (count > 1)
        LG_CUDA_TRY(cudaEventRecord(state->meeting, ctx->stream));
    for (int i = 1; i < count; i++) {
        if (!state->side_streams[i])
            LG_CUDA_TRY(cudaStreamCreateWithFlags(&state->side_streams[i], cudaStreamNonBlocking));
        LG_CUDA_TRY(cudaStreamWaitEvent(state->side_streams[i], state->meeting, 0));
        streams[i] = state->side_streams[i];
    }
    return LINALG_OK;
}

linalg_status lg_gpu_join(linalg_context *ctx, int count) {
    lg_gpu_state *state = ctx->backend_state;
    for (int i = 1; i < count; i++) {
        LG_CUDA_TRY(cudaEventRecord(state->meeting, state->side_streams[i]));
        LG_CUDA_TRY(cudaStreamWaitEvent(ctx->stream, state->meeting, 0));
    }
    return LINALG_OK;
}

int lg_uses_pdl(void) {
    return uses_pdl;
}

int lg_allow_all_shared_memory(const void *kernel) {
    const void **known = entered->large_kernels;
    while (*known && *known != kernel && known + 1 < entered->large_kernels + LG_MOST_LARGE_KERNELS)
        known++;
    if (*known == kernel)
        return cudaSuccess;
    struct cudaFuncAttributes attributes;
    cudaError_t error = cudaFuncGetAttributes(&attributes, kernel);
    if (error == cudaSuccess) /* always the same value, since another thread may be launching the kernel */
        error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     entered->shared_bytes - (int)attributes.sharedSizeBytes);
    if (error == cudaSuccess)
        *known = kernel;
    return (int)error;
}

linalg_status lg_gpu_claim_scratch(linalg_context *ctx, int64_t bytes, lg_block_kind *kind) {
    lg_gpu_state *state = ctx->backend_state;
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    if (ctx->stream) /* the default stream is never captured, and never replaced */
        LG_CUDA_TRY(cudaStreamIsCapturing(ctx->stream, &capture));
    if (capture != cudaStreamCaptureStatusNone) { /* a graph outlives the call, and kept blocks may move */
        *kind = LG_OWN_BLOCK;
        if (ctx->allocator.allocate == lg_gpu_allocate && !state->has_memory_pools)
            return LG_FAIL(LINALG_OUT_OF_MEMORY, "this device cannot allocate scratch memory during a graph capture");
        return LINALG_OK;
    }

    /* Handles are reused, and one of them means a different stream in each thread. */
    unsigned long long stream_id = ULLONG_MAX;
    if (ctx->stream)
        LG_CUDA_TRY(cudaStreamGetId(ctx->stream, &stream_id));
    if (!ctx->scratch.blocks[LG_HOME_BLOCK].memory)
        state->home_stream_id = stream_id;
    /* Freeing the home block takes a wait for the whole device, which the end of a thread must not make. */
    const bool is_home = stream_id == state->home_stream_id && !ctx->ends_with_thread;
    *kind = is_home && bytes <= ctx->scratch_caps.home ? LG_HOME_BLOCK : LG_SHARED_BLOCK;
    if (*kind == LG_HOME_BLOCK)
        return LINALG_OK;

    if (ctx->scratch.blocks[LG_SHARED_BLOCK].memory && stream_id != state->shared_stream_id)
        LG_CUDA_TRY(cudaStreamWaitEvent(ctx->stream, state->scratch_free, 0));
    state->shared_stream_id = stream_id;
    state->scratch_claimed = true;
    return LINALG_OK;
}
