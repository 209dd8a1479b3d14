/* Opens and closes a context on a GPU, with its cuBLAS handle. */
#include "gpu/runtime/state.h"

#include "gpu/runtime/models.h"
#include "gpu/runtime/probe.h"
#include "gpu/runtime/versions.h"
#include "gpu/vendor/scalars_kernel.h"
#include "gpu/vendor/spare_handles.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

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
    LG_CUDA_TRY(cudaDeviceGetAttribute(&fp64_ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, index));
    LG_CUDA_TRY(cudaGetDeviceProperties(&properties, index));
    LG_CUDA_TRY(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, index));
    LG_CUDA_TRY(cudaDeviceGetAttribute(&memory_kilohertz, cudaDevAttrMemoryClockRate, index));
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
    lg_gpu_state *state = ctx->backend_state;
    lg_gpu_model model;
    LG_TRY(describe_gpu(ctx->device.index, &model, &state->has_memory_pools));
    ctx->target = lg_gpu_target(&model, (int)lg_min(library->version, version_cap ? version_cap : INT_MAX));
    ctx->target.abilities |= lg_overrides_in_environment();
    state->shared_bytes = model.shared_bytes;
    LG_CUDA_TRY(cudaEventCreateWithFlags(&state->scratch_free, cudaEventDisableTiming));
    LG_CUDA_TRY(cudaEventCreateWithFlags(&state->meeting, cudaEventDisableTiming));
    LG_TRY(lg_driver_status(state->driver->get_context_id(NULL, &state->context_id), "cuCtxGetId"));
    if (!lg_adopt_handles(lg_cublas_of(ctx), state->context_id))
        LG_TRY(lg_cublas_open(lg_cublas_of(ctx), library));
    return LG_LAUNCH(lg_find_unit_scalars, &lg_cublas_of(ctx)->unit_scalars);
}

linalg_status lg_gpu_open(linalg_context *ctx, const linalg_context_options *options) {
    if (options->max_cuda_version != 0 && options->max_cuda_version < LG_OLDEST_CUDA)
        return LG_FAIL(LINALG_INVALID_ARGUMENT,
                       "options.max_cuda_version is %d; expected 0, or LINALG_CUDA_VERSION(7, 0) or later",
                       options->max_cuda_version);
    const lg_cublas_library *library = NULL;
    LG_TRY(check_device_exists(ctx->device.index));
    LG_TRY(lg_process_cublas(&library));
    lg_gpu_state *state = ctx->backend_state = calloc(1, sizeof(lg_gpu_state));
    ctx->vendor_state = calloc(1, sizeof(lg_cublas));
    if (!state || !ctx->vendor_state)
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate a context");
    if (!options->allocator.allocate)
        ctx->allocator = (linalg_allocator){lg_gpu_allocate, lg_gpu_release, state};
    state->driver = lg_process_driver();
    LG_TRY(lg_driver_status(state->driver->get_device(&state->device, ctx->device.index), "cuDeviceGet"));
    LG_TRY(lg_driver_status(state->driver->retain_primary_context(&state->primary_context, state->device),
                            "cuDevicePrimaryCtxRetain"));

    LG_TRY(lg_gpu_enter(ctx));
    const int capture_mode = lg_relax_capture();
    const linalg_status status = open_current_device(ctx, library, options->max_cuda_version);
    lg_restore_capture(capture_mode);
    const linalg_status left = lg_gpu_leave(ctx);
    return status != LINALG_OK ? status : left;
}

/* Without a wait for the device or a use of the default stream, either of which would end another thread's capture. */
static void release_quietly(linalg_context *ctx, lg_gpu_state *state) {
    cudaStream_t own = NULL;
    if (ctx->scratch.blocks[LG_SHARED_BLOCK].memory) {
        cudaEventSynchronize(state->scratch_free);
        if (ctx->allocator.allocate == lg_gpu_allocate &&
            cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking) == cudaSuccess)
            ctx->stream = own;
    }
    lg_scratch_release(ctx);
    if (own)
        cudaStreamDestroy(own);
    lg_leave_handles(lg_cublas_of(ctx), state->context_id);
}

static void close_current_device(linalg_context *ctx, lg_gpu_state *state) {
    const int capture_mode = lg_relax_capture();
    ctx->stream = NULL; /* the host may have destroyed its stream already */
    if (ctx->ends_with_thread || !lg_cublas_of(ctx)->handle) {
        release_quietly(ctx, state);
    } else {
        cudaDeviceSynchronize(); /* as cublasDestroy would; no event guards the home block */
        lg_scratch_release(ctx);
        lg_cublas_close(lg_cublas_of(ctx));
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
    lg_gpu_state *state = ctx->backend_state;
    if (state && state->primary_context && lg_gpu_enter(ctx) == LINALG_OK) {
        close_current_device(ctx, state);
        lg_gpu_leave(ctx);
    }
    if (state && state->primary_context)
        state->driver->release_primary_context(state->device);
    free(state);
    free(ctx->vendor_state);
}
