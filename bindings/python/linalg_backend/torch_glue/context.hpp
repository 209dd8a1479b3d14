// The library's context for a device of PyTorch's, with its caching allocator and its current stream.
#pragma once

#include <c10/core/Allocator.h>

#include <dlfcn.h>

#include <linalg/linalg.h>

namespace linalg_backend {

inline void *allocate_on_gpu(void *, size_t bytes, void *) try {
    return c10::GetAllocator(c10::kCUDA)->raw_allocate(bytes);
} catch (const c10::Error &) {
    return nullptr;
}

inline void release_on_gpu(void *, void *memory, size_t, void *) {
    c10::GetAllocator(c10::kCUDA)->raw_deallocate(memory);
}

// Looked up by name, so that this file needs no CUDA header.
inline int32_t (*find_stream)(int32_t device, void **stream);

inline void *current_stream(int device) {
    static const bool is_found =
        find_stream ||
        (find_stream = reinterpret_cast<decltype(find_stream)>(
             dlsym(dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD), "aoti_torch_get_current_cuda_stream")));
    void *stream = nullptr;
    TORCH_CHECK(is_found && find_stream(device, &stream) == 0, "linalg_backend could not find the current CUDA stream");
    return stream;
}

// Null if the library cannot serve the device. A failure that may pass, such as a lack of memory, holds for one call.
inline linalg_context *context_for(linalg_device device) {
    static const linalg_context_options on_gpu{sizeof on_gpu, {allocate_on_gpu, release_on_gpu, nullptr}, {}, 0, 0, 0,
                                               true};
    thread_local uint64_t unusable_gpus = 0;
    const uint64_t gpu = device.type == LINALG_CUDA ? uint64_t{1} << device.index % 64 : 0;
    linalg_context *ctx = nullptr;
    const linalg_status status =
        unusable_gpus & gpu ? LINALG_OK : linalg_thread_context(device, gpu ? &on_gpu : nullptr, &ctx);
    if (status != LINALG_OK && status != LINALG_OUT_OF_MEMORY && status != LINALG_DEVICE_ERROR) {
        unusable_gpus |= gpu;
        TORCH_WARN("linalg_backend leaves this device to PyTorch: ", linalg_last_error());
    }
    return ctx;
}

} // namespace linalg_backend
