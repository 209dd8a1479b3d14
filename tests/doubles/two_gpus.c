/* Stands in for CUDA's driver and runtime on a machine with two H100s. Like the real runtime, it makes a context on GPU
   0 for any call that finds none current. Kernels are counted, not run. */
#pragma GCC visibility push(default)
#include "two_gpus.h"

#include <cuda_runtime_api.h>
#include <stdint.h>
#include <stdlib.h>

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier,misc-unused-parameters,readability-non-const-parameter,readability-inconsistent-declaration-parameter-name)
two_gpus_record two_gpus;
static _Thread_local gpu_record *stack[8];
static _Thread_local int depth;

int current_gpu(void) {
    return stack[depth] ? (int)(stack[depth] - two_gpus.gpu) : -1;
}

cudaError_t cudaSetDevice(int device) {
    stack[depth] = &two_gpus.gpu[device];
    stack[depth]->has_context = true;
    return cudaSuccess;
}

static gpu_record *in_use(void) {
    if (!stack[depth])
        cudaSetDevice(0);
    return stack[depth];
}

#define CALL(name, effect, ...)                                                                                        \
    int name(__VA_ARGS__) {                                                                                            \
        effect;                                                                                                        \
        return 0;                                                                                                      \
    }
CALL(cuDeviceGet, *device = index, int *device, int index)
CALL(cuDevicePrimaryCtxRetain, (*context = &two_gpus.gpu[device])->has_context = true, gpu_record **context, int device)
CALL(cuDevicePrimaryCtxRelease_v2, , int device)
CALL(cuCtxGetCurrent, *context = stack[depth], gpu_record **context)
CALL(cuCtxGetDevice, *device = current_gpu(), int *device)
CALL(cuCtxGetId, *id = (unsigned)current_gpu(), void *context, unsigned long long *id)
CALL(cuCtxPushCurrent_v2, stack[++depth] = context, gpu_record *context)
CALL(cuCtxPopCurrent_v2, *context = stack[depth--], gpu_record **context)
CALL(__cudaInitModule, , void)
CALL(__cudaRegisterFatBinary, , void)
CALL(__cudaRegisterFatBinaryEnd, , void)
CALL(__cudaUnregisterFatBinary, , void)
CALL(__cudaRegisterFunction, , void)
CALL(__cudaRegisterVar, , void)
CALL(__cudaGetKernel, , void)
CALL(__cudaLaunchKernel, , void)
CALL(__cudaPopCallConfiguration, , void)

int cuTensorMapEncodeTiled(void) {
    return !stack[depth];
}

#undef CALL
#define CALL(name, effect, ...)                                                                                        \
    cudaError_t name(__VA_ARGS__) {                                                                                    \
        effect;                                                                                                        \
        return cudaSuccess;                                                                                            \
    }
CALL(cudaDriverGetVersion, *version = CUDART_VERSION, int *version)
CALL(cudaGetDeviceCount, *count = 2, int *count)
CALL(cudaGetLastError, , void)
CALL(cudaThreadExchangeStreamCaptureMode, , enum cudaStreamCaptureMode *mode)
CALL(cudaDeviceSynchronize, in_use()->waits++, void)
CALL(cudaGetSymbolAddress, *address = in_use(), void **address, const void *symbol)
CALL(cudaFuncSetAttribute, in_use(), const void *kernel, enum cudaFuncAttribute attribute, int value)
CALL(cudaOccupancyMaxActiveClusters, in_use();
     *clusters = !two_gpus.refuses_clusters, int *clusters, const void *kernel, const cudaLaunchConfig_t *config)
CALL(cudaEventCreateWithFlags, *event = (cudaEvent_t)in_use(), cudaEvent_t *event, unsigned flags)
CALL(cudaEventRecord, in_use(), cudaEvent_t event, cudaStream_t stream)
CALL(cudaEventSynchronize, in_use(), cudaEvent_t event)
CALL(cudaEventDestroy, in_use(), cudaEvent_t event)
CALL(cudaStreamCreateWithFlags, *stream = (cudaStream_t)in_use(), cudaStream_t *stream, unsigned flags)
CALL(cudaStreamDestroy, in_use(), cudaStream_t stream)
CALL(cudaStreamGetId, *id = (uintptr_t)stream, cudaStream_t stream, unsigned long long *id)
CALL(cudaStreamIsCapturing, *status = cudaStreamCaptureStatusNone, cudaStream_t stream,
     enum cudaStreamCaptureStatus *status)
CALL(cudaStreamSynchronize, in_use(), cudaStream_t stream)
CALL(cudaStreamWaitEvent, in_use(), cudaStream_t stream, cudaEvent_t event, unsigned flags)
CALL(cudaMalloc, in_use()->allocations++; *memory = aligned_alloc(256, 256), void **memory, size_t bytes)
CALL(cudaMallocAsync, cudaMalloc(memory, bytes), void **memory, size_t bytes, cudaStream_t stream)
CALL(cudaFree, in_use()->frees++; free(memory), void *memory)
CALL(cudaFreeAsync, cudaFree(memory), void *memory, cudaStream_t stream)
CALL(cudaMemcpy2DAsync, in_use(), void *to, size_t to_pitch, const void *from, size_t pitch, size_t width,
     size_t height, enum cudaMemcpyKind kind, cudaStream_t stream)
CALL(cudaMemsetAsync, in_use(), void *memory, int value, size_t bytes, cudaStream_t stream)
CALL(cudaLaunchKernel, in_use()->launches++, const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
     cudaStream_t stream)

const char *cudaGetErrorString(cudaError_t error) {
    return "the double refused";
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    *properties = (struct cudaDeviceProp){.name = "H100",
                                          .major = 9,
                                          .multiProcessorCount = 132,
                                          .sharedMemPerBlockOptin = (size_t)227 * 1024,
                                          .memoryBusWidth = 5120,
                                          .memoryPoolsSupported = 1};
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    *value = attribute == cudaDevAttrSingleToDoublePrecisionPerfRatio ? 2 : 2000000;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
    in_use();
    *attributes = (struct cudaFuncAttributes){.ptxVersion = 90, .maxThreadsPerBlock = 64};
    return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel, void **arguments) {
    if (two_gpus.refuses_clusters && config->numAttrs > 0 &&
        config->attrs[0].id == cudaLaunchAttributeClusterDimension) {
        two_gpus.refusals++;
        return cudaErrorInvalidClusterSize;
    }
    in_use()->launches++;
    return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier,misc-unused-parameters,readability-non-const-parameter,readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
