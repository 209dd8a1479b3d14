#include "gpu/device.h"

#include "core/error.h"
#include "gpu/driver.h"
#include "gpu/kernels/probe.h"
#include "gpu/kernels/scalars.h"
#include "gpu/models.h"
#include "gpu/vendor/spare_handles.h"

#include <cuda_runtime_api.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_LARGE_KERNELS = 64 };

typedef struct {
    lg_cublas cublas;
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
    const void *large_kernels[MOST_LARGE_KERNELS]; /* that have been allowed all the shared memory */
} gpu_state;

static _Thread_local gpu_state *entered;
static _Thread_local bool launches_overlap;

#define CUDA_TRY(call) LG_TRY(lg_cuda_status(call, #call))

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

static linalg_status driver_status(int result, const char *what) {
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

static void *allocate(void *state, size_t bytes, void *stream) {
    void *memory = NULL;
    const bool pools = ((const gpu_state *)state)->has_memory_pools;
    const cudaError_t error = pools ? cudaMallocAsync(&memory, bytes, stream) : cudaMalloc(&memory, bytes);
    return lg_cuda_status(error, "allocating scratch memory") == LINALG_OK ? memory : NULL;
}

static void release(void *state, void *memory, size_t bytes, void *stream) {
    (void)bytes;
    const bool pools = ((const gpu_state *)state)->has_memory_pools;
    const cudaError_t error = pools ? cudaFreeAsync(memory, stream) : cudaFree(memory);
    lg_cuda_status(error, "freeing scratch memory");
}

static linalg_status check_device_exists(int index) {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        return LG_FAIL(LINALG_NO_DRIVER, "no NVIDIA driver is installed: libcuda.so.1 could not be loaded");
    int count = 0;
    const cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaErrorInsufficientDriver)
        return LG_FAIL(LINALG_NO_DRIVER, "the NVIDIA driver is for CUDA %d.%d; expected one for CUDA %d or later",
                       driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    if (error != cudaSuccess && error != cudaErrorNoDevice)
        return LG_FAIL(LINALG_NO_DRIVER, "the NVIDIA driver could not be started: %s", cudaGetErrorString(error));
    if (count > 0 && !lg_process_driver())
        return LG_FAIL(LINALG_NO_DRIVER, "the NVIDIA driver lacks calls that CUDA 12.0 has");
    if (index >= count)
        return LG_FAIL(LINALG_NO_DEVICE, "device.index is %d, but %d CUDA devices are visible", index, count);
    return LINALG_OK;
}

static linalg_status describe_gpu(int index, lg_gpu_model *model, bool *has_memory_pools) {
    struct cudaDeviceProp properties;
    int kilohertz = 0;
    int memory_kilohertz = 0;
    int fp64_ratio = 0;
    CUDA_TRY(cudaDeviceGetAttribute(&fp64_ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, index));
    CUDA_TRY(cudaGetDeviceProperties(&properties, index));
    CUDA_TRY(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, index));
    CUDA_TRY(cudaDeviceGetAttribute(&memory_kilohertz, cudaDevAttrMemoryClockRate, index));
    *has_memory_pools = properties.memoryPoolsSupported;
    *model = (lg_gpu_model){.architecture = properties.major * 10 + properties.minor,
                            .multiprocessors = properties.multiProcessorCount,
                            .shared_bytes = (int)properties.sharedMemPerBlockOptin,
                            .bandwidth = 2e3 * memory_kilohertz * properties.memoryBusWidth / CHAR_BIT,
                            .clock = 1e3 * kilohertz,
                            .fp64_ratio = lg_fp64_ratio_of(properties.name, fp64_ratio)};
    snprintf(model->name, sizeof model->name, "%.*s", (int)sizeof model->name - 1, properties.name);

    const int error = lg_probe_kernels(&model->kernel_architecture, &model->hopper_kernels);
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction) {
        cudaGetLastError();
        return LG_FAIL(LINALG_UNSUPPORTED, "this linalg has no kernels for the %s; expected %d in %s", model->name,
                       model->architecture, "CMAKE_CUDA_ARCHITECTURES");
    }
    return lg_cuda_status(error, "loading the kernels");
}

static linalg_status open_current_device(linalg_context *ctx, const lg_cublas_library *library, int version_cap) {
    gpu_state *state = ctx->backend_state;
    lg_gpu_model model;
    LG_TRY(describe_gpu(ctx->device.index, &model, &state->has_memory_pools));
    ctx->target = lg_gpu_target(&model, (int)lg_min(library->version, version_cap ? version_cap : INT_MAX));
    ctx->target.abilities |= lg_overrides_in_environment();
    state->shared_bytes = model.shared_bytes;
    CUDA_TRY(cudaEventCreateWithFlags(&state->scratch_free, cudaEventDisableTiming));
    CUDA_TRY(cudaEventCreateWithFlags(&state->meeting, cudaEventDisableTiming));
    LG_TRY(driver_status(state->driver->get_context_id(NULL, &state->context_id), "cuCtxGetId"));
    if (!lg_adopt_handles(&state->cublas, state->context_id))
        LG_TRY(lg_cublas_open(&state->cublas, library));
    return LG_LAUNCH(lg_find_unit_scalars, &state->cublas.unit_scalars);
}

linalg_status lg_gpu_open(linalg_context *ctx, const linalg_context_options *options) {
    if (options->max_cuda_version != 0 && options->max_cuda_version < LG_OLDEST_CUDA)
        return LG_FAIL(LINALG_INVALID_ARGUMENT,
                       "options.max_cuda_version is %d; expected 0, or LINALG_CUDA_VERSION(7, 0) or later",
                       options->max_cuda_version);
    const lg_cublas_library *library = NULL;
    LG_TRY(check_device_exists(ctx->device.index));
    LG_TRY(lg_process_cublas(&library));
    gpu_state *state = ctx->backend_state = calloc(1, sizeof(gpu_state));
    if (!state)
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate a context");
    if (!options->allocator.allocate)
        ctx->allocator = (linalg_allocator){allocate, release, state};
    state->driver = lg_process_driver();
    LG_TRY(driver_status(state->driver->get_device(&state->device, ctx->device.index), "cuDeviceGet"));
    LG_TRY(driver_status(state->driver->retain_primary_context(&state->primary_context, state->device),
                         "cuDevicePrimaryCtxRetain"));

    LG_TRY(lg_gpu_enter(ctx));
    const int capture_mode = lg_relax_capture();
    const linalg_status status = open_current_device(ctx, library, options->max_cuda_version);
    lg_restore_capture(capture_mode);
    const linalg_status left = lg_gpu_leave(ctx);
    return status != LINALG_OK ? status : left;
}

/* Without a wait for the device or a use of the default stream, either of which would end another thread's capture. */
static void release_quietly(linalg_context *ctx, gpu_state *state) {
    cudaStream_t own = NULL;
    if (ctx->scratch.blocks[LG_SHARED_BLOCK].memory) {
        cudaEventSynchronize(state->scratch_free);
        if (ctx->allocator.allocate == allocate &&
            cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking) == cudaSuccess)
            ctx->stream = own;
    }
    lg_scratch_release(ctx);
    if (own)
        cudaStreamDestroy(own);
    lg_leave_handles(&state->cublas, state->context_id);
}

static void close_current_device(linalg_context *ctx, gpu_state *state) {
    const int capture_mode = lg_relax_capture();
    ctx->stream = NULL; /* the host may have destroyed its stream already */
    if (ctx->ends_with_thread || !state->cublas.handle) {
        release_quietly(ctx, state);
    } else {
        cudaDeviceSynchronize(); /* as cublasDestroy would; no event guards the home block */
        lg_scratch_release(ctx);
        lg_cublas_close(&state->cublas);
    }
    if (state->scratch_free)
        cudaEventDestroy(state->scratch_free);
    if (state->meeting)
        cudaEventDestroy(state->meeting);
    for (int i = 1; i < LG_SIDE_STREAMS && state->side_streams[i]; i++)
        cudaStreamDestroy(state->side_streams[i]);
    lg_restore_capture(capture_mode);
}

void lg_gpu_close(linalg_context *ctx) {
    gpu_state *state = ctx->backend_state;
    if (state && state->primary_context && lg_gpu_enter(ctx) == LINALG_OK) {
        close_current_device(ctx, state);
        lg_gpu_leave(ctx);
    }
    if (state && state->primary_context)
        state->driver->release_primary_context(state->device);
    free(state);
}

/* Through the driver: the runtime could put back only a device, and would make a context on it. A context of the host's
   own on our device stays current. */
linalg_status lg_gpu_enter(linalg_context *ctx) {
    gpu_state *state = entered = ctx->backend_state;
    launches_overlap = ctx->target.gpu.kernel_architecture >= 90;
    void *current = NULL;
    int device = state->device;
    LG_TRY(driver_status(state->driver->get_current_context(&current), "cuCtxGetCurrent"));
    if (current && current != state->primary_context)
        LG_TRY(driver_status(state->driver->get_current_device(&device), "cuCtxGetDevice"));
    state->has_pushed = !current || device != state->device;
    return state->has_pushed ? driver_status(state->driver->push_context(state->primary_context), "cuCtxPushCurrent")
                             : LINALG_OK;
}

linalg_status lg_gpu_leave(linalg_context *ctx) {
    gpu_state *state = ctx->backend_state;
    const cudaError_t recorded =
        state->scratch_claimed ? cudaEventRecord(state->scratch_free, ctx->stream) : cudaSuccess;
    state->scratch_claimed = false;
    if (state->has_pushed)
        LG_TRY(driver_status(state->driver->pop_context(&(void *){NULL}), "cuCtxPopCurrent"));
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
    CUDA_TRY(cudaMemcpy2DAsync(to, (size_t)bytes, from, (size_t)apart, (size_t)bytes, (size_t)count,
                               cudaMemcpyDeviceToHost, ctx->stream));
    return lg_cuda_status(cudaStreamSynchronize(ctx->stream), "cudaStreamSynchronize");
}

linalg_status lg_gpu_fork(linalg_context *ctx, int count, void **streams) {
    gpu_state *state = ctx->backend_state;
    streams[0] = ctx->stream;
    if (count > 1)
        CUDA_TRY(cudaEventRecord(state->meeting, ctx->stream));
    for (int i = 1; i < count; i++) {
        if (!state->side_streams[i])
            CUDA_TRY(cudaStreamCreateWithFlags(&state->side_streams[i], cudaStreamNonBlocking));
        CUDA_TRY(cudaStreamWaitEvent(state->side_streams[i], state->meeting, 0));
        streams[i] = state->side_streams[i];
    }
    return LINALG_OK;
}

linalg_status lg_gpu_join(linalg_context *ctx, int count) {
    gpu_state *state = ctx->backend_state;
    for (int i = 1; i < count; i++) {
        CUDA_TRY(cudaEventRecord(state->meeting, state->side_streams[i]));
        CUDA_TRY(cudaStreamWaitEvent(ctx->stream, state->meeting, 0));
    }
    return LINALG_OK;
}

int lg_launches_overlap(void) {
    return launches_overlap;
}

int lg_allow_all_shared_memory(const void *kernel) {
    const void **known = entered->large_kernels;
    while (*known && *known != kernel && known + 1 < entered->large_kernels + MOST_LARGE_KERNELS)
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
    gpu_state *state = ctx->backend_state;
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    if (ctx->stream) /* the default stream is never captured, and never replaced */
        CUDA_TRY(cudaStreamIsCapturing(ctx->stream, &capture));
    if (capture != cudaStreamCaptureStatusNone) { /* a graph outlives the call, and kept blocks may move */
        *kind = LG_OWN_BLOCK;
        if (ctx->allocator.allocate == allocate && !state->has_memory_pools)
            return LG_FAIL(LINALG_OUT_OF_MEMORY, "this device cannot allocate scratch memory during a graph capture");
        return LINALG_OK;
    }

    /* Handles are reused, and one of them means a different stream in each thread. */
    unsigned long long stream_id = ULLONG_MAX;
    if (ctx->stream)
        CUDA_TRY(cudaStreamGetId(ctx->stream, &stream_id));
    if (!ctx->scratch.blocks[LG_HOME_BLOCK].memory)
        state->home_stream_id = stream_id;
    /* Freeing the home block takes a wait for the whole device, which the end of a thread must not make. */
    const bool is_home = stream_id == state->home_stream_id && !ctx->ends_with_thread;
    *kind = is_home && bytes <= ctx->scratch_caps.home ? LG_HOME_BLOCK : LG_SHARED_BLOCK;
    if (*kind == LG_HOME_BLOCK)
        return LINALG_OK;

    if (ctx->scratch.blocks[LG_SHARED_BLOCK].memory && stream_id != state->shared_stream_id)
        CUDA_TRY(cudaStreamWaitEvent(ctx->stream, state->scratch_free, 0));
    state->shared_stream_id = stream_id;
    state->scratch_claimed = true;
    return LINALG_OK;
}
