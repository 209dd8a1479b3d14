// The switch's call on a double of a machine with two GPUs. The double stands in for PyTorch's device guard, allocator
// and streams, and for a library that takes scratch memory, as a real call does.
#include "torch_glue/call.hpp"

#include <c10/core/impl/FakeGuardImpl.h>

namespace {

using gpus = c10::impl::FakeGuardImpl<c10::kCUDA>;

struct record {
    int scratch_gpu = -1, stream_gpu = -1, context_gpu = -1, current_afterwards = -1;
};

record seen;
linalg_allocator librarys_allocator;
float memory[1];

struct recording_allocator final : c10::Allocator {
    c10::DataPtr allocate(size_t) override {
        seen.scratch_gpu = gpus::getDeviceIndex();
        return {memory, memory, raw_deleter(), gpus().getDevice()};
    }
    c10::DeleterFnPtr raw_deleter() const override {
        return [](void *) {};
    }
    void copy_data(void *, const void *, size_t) const override {}
};

at::Tensor matrix_on(c10::DeviceIndex gpu) {
    c10::Storage storage(c10::Storage::use_byte_size_t(), sizeof memory, c10::DataPtr(memory, {c10::kCUDA, gpu}));
    at::Tensor x = at::detail::make_tensor<c10::TensorImpl>(
        std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CUDA), caffe2::TypeMeta::Make<float>());
    x.unsafeGetTensorImpl()->set_sizes_contiguous({1, 1});
    return x;
}

} // namespace

linalg_status linalg_thread_context(linalg_device device, const linalg_context_options *options, linalg_context **ctx) {
    seen.context_gpu = device.index;
    librarys_allocator = options->allocator;
    *ctx = reinterpret_cast<linalg_context *>(memory);
    return LINALG_OK;
}

linalg_status linalg_call_route(linalg_context *, const linalg_call *, linalg_route *route) {
    *route = {"slices", false, LINALG_ROUTE_SPECIALIZED};
    return LINALG_OK;
}

linalg_status linalg_context_set_stream(linalg_context *, void *) {
    return LINALG_OK;
}

linalg_status linalg_run(linalg_context *, const linalg_call *) {
    return librarys_allocator.allocate(nullptr, 1, nullptr) ? LINALG_OK : LINALG_OUT_OF_MEMORY;
}

const char *linalg_context_last_route(const linalg_context *) {
    return "slices";
}

extern "C" __attribute__((visibility("default"))) bool multiply_on_second_gpu(record *result) {
    static gpus guard;
    static recording_allocator allocator;
    c10::impl::device_guard_impl_registry[static_cast<size_t>(c10::kCUDA)] = &guard;
    c10::SetAllocator(c10::kCUDA, &allocator, UINT8_MAX);
    linalg_backend::find_stream = [](int32_t gpu, void **) { return seen.stream_gpu = gpu, 0; };
    const c10::IValue arguments[] = {matrix_on(1), matrix_on(1), matrix_on(1)};
    bool is_served = false;
    {
        linalg_backend::call c(arguments, c10::ArrayRef<c10::IValue>(arguments).slice(2));
        c.request = {sizeof c.request, LINALG_GEMM, c.input(0), c.input(1)};
        c.request.out = c.output(LINALG_OUT, linalg_backend::order::by_rows);
        is_served = c.multiply();
    }
    seen.current_afterwards = gpus::getDeviceIndex();
    *result = seen;
    return is_served;
}
