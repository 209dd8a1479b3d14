// One call of a PyTorch operator: its tensors as the library's, whether to serve it, and its outputs' memory.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DeviceGuard.h>

#include <dlfcn.h>

#include <linalg/linalg.h>

namespace linalg_backend {

enum class mode { off, where_faster, always };

inline mode current_mode = mode::off;
inline bool onednn_has_f16, onednn_has_bf16;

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

inline linalg_tensor transposed(linalg_tensor x) {
    if (x.ndim >= 2) {
        std::swap(x.shape[x.ndim - 1], x.shape[x.ndim - 2]);
        std::swap(x.strides[x.ndim - 1], x.strides[x.ndim - 2]);
    }
    return x;
}

enum class order { by_rows, by_columns };

// One call of an operator. Outputs are first only described, so that a call that is declined has allocated nothing.
class call {
public:
    const char *route = "torch";
    c10::SmallVector<at::Tensor, 3> outputs;

    // `given` are the caller's outputs, if the overload has them.
    call(c10::ArrayRef<c10::IValue> arguments, c10::ArrayRef<c10::IValue> given)
        : arguments(arguments), given(given), first(arguments[0].toTensor()) {}

    const c10::IValue &operator[](int index) const {
        return arguments[index];
    }

    // Null for a tensor that is more than its memory says, such as a negated view.
    linalg_tensor *input(int index) {
        return describe(arguments[index].toTensor());
    }

    linalg_tensor *output(c10::IntArrayRef batch, c10::IntArrayRef shape, order layout, bool integers = false) {
        c10::SmallVector<int64_t, LINALG_MAX_DIMS> sizes(batch.begin(), batch.end());
        sizes.append(shape.begin(), shape.end());
        const linalg_dtype dtype = integers ? LINALG_I32 : views[0].dtype;
        const at::Tensor *callers = given.empty() ? nullptr : &given[output_count].toTensor();
        const bool fits = callers && callers->sizes() == c10::IntArrayRef(sizes);
        linalg_tensor *view = callers ? describe(*callers) : &views[view_count++];
        sound = sound && view && sizes.size() <= LINALG_MAX_DIMS &&
                (!callers || (view->dtype == dtype && (fits || callers->numel() == 0)));
        if (sound && !fits) {
            const bool turned = layout == order::by_columns && shape.size() == 2;
            if (turned)
                std::swap(sizes.back(), sizes[sizes.size() - 2]);
            *view = linalg_dense(nullptr, views[0].device, dtype, static_cast<int>(sizes.size()), sizes.data());
            *view = turned ? transposed(*view) : *view;
        }
        described[output_count++] = {view, fits};
        return view;
    }

    // Such as the eigenvectors when only the values are wanted.
    void unwanted_output() {
        output({}, {0}, order::by_rows);
    }

    bool multiply(const linalg_tensor *a, const linalg_tensor *b, const linalg_tensor *c, const linalg_tensor *d,
                  const linalg_gemm_options &options) {
        linalg_route planned;
        return open() && linalg_gemm_route(ctx, a, b, c, d, &options, &planned) == LINALG_OK &&
               wanted(planned, false) && allocate() && served(linalg_gemm_ex(ctx, a, b, c, d, &options));
    }

    // `bind` fills in the call's tensors. It runs again once the outputs have memory.
    template <class Bind>
    bool solve(linalg_operator op, Bind bind) {
        linalg_call solver{sizeof solver, op};
        linalg_route planned;
        if (!sound || views[0].dtype > LINALG_F64 || first.numel() == 0 || writes_to_an_input())
            return false;
        bind(solver);
        if (!open() || linalg_call_route(ctx, &solver, &planned) != LINALG_OK ||
            !wanted(planned, op >= LINALG_QR && first.numel() > first.size(-1) * first.size(-2)) || !allocate())
            return false;
        bind(solver);
        // The original knows best what a failure should return or raise. On a GPU, only those that wait anyway can ask
        // it.
        const bool asks = !on_gpu() || op == LINALG_SYEVD || op == LINALG_GESVD;
        const at::Tensor info = !asks || op == LINALG_TRSM ? at::Tensor()
                                : solver.info              ? outputs.back()
                                                           : info_for(solver);
        const linalg_tensor *own_info = info.defined() ? describe(info) : nullptr;
        solver.info = own_info ? own_info : solver.info;
        solver.lapack_info = !asks;
        if (served(linalg_run(ctx, &solver)) && !(info.defined() && has_failure(info)))
            return true;
        route = "torch";
        return false;
    }

    bool on_gpu() const {
        return first.is_cuda();
    }

private:
    struct output_view {
        linalg_tensor *view;
        bool has_memory;
    };

    c10::ArrayRef<c10::IValue> arguments, given;
    const at::Tensor &first;
    linalg_context *ctx = nullptr;
    c10::OptionalDeviceGuard guard; // the caching allocator serves the current device
    linalg_tensor views[8];
    output_view described[3];
    int view_count = 0, output_count = 0;
    bool sound = true;

    linalg_tensor *describe(const at::Tensor &x) {
        using key = c10::DispatchKey;
        static const c10::DispatchKeySet plain{
            key::CPU,         key::CUDA,        key::AutogradCPU, key::AutogradCUDA, key::ADInplaceOrView,
            key::AutocastCPU, key::AutocastCUDA};
        static constexpr at::ScalarType dtypes[] = {at::kFloat, at::kDouble, at::kHalf, at::kBFloat16,
                                                    at::kChar,  at::kByte,   at::kInt};
        const auto dtype = std::find(std::begin(dtypes), std::end(dtypes), x.scalar_type()) - dtypes;
        if ((x.key_set() | plain) != plain || x.device() != first.device() || dtype > LINALG_I32 ||
            x.dim() > LINALG_MAX_DIMS)
            return nullptr;
        linalg_tensor &view = views[view_count++];
        view.data = const_cast<void *>(x.const_data_ptr());
        view.device = {on_gpu() ? LINALG_CUDA : LINALG_CPU, on_gpu() ? x.get_device() : 0};
        view.dtype = static_cast<linalg_dtype>(dtype);
        view.ndim = static_cast<int>(x.dim());
        std::copy_n(x.sizes().data(), view.ndim, view.shape);
        std::copy_n(x.strides().data(), view.ndim, view.strides);
        return &view;
    }

    bool open() {
        ctx = sound ? context_for(views[0].device) : nullptr;
        return ctx != nullptr;
    }

    // PyTorch loops over a batch where the library's vendor routes do not. On the CPU its large products are as fast
    // as ours, if it has kernels for the dtype.
    bool wanted(linalg_route planned, bool is_batch_of_decompositions) const {
        if (current_mode == mode::always || (on_gpu() && is_batch_of_decompositions))
            return true;
        const bool lacks_kernels = first.scalar_type() == at::kHalf
                                       ? !onednn_has_f16
                                       : first.scalar_type() == at::kBFloat16 && !onednn_has_bf16;
        const std::string_view name = planned.name;
        return !planned.vendor && name != "none" && (on_gpu() || lacks_kernels || name != "blocked");
    }

    bool writes_to_an_input() const {
        const bool in_place = given.data() == arguments.data();
        for (const c10::IValue &out : given)
            for (const c10::IValue &in : arguments.slice(0, arguments.size() - (in_place ? 0 : given.size())))
                if (in.isTensor() && in.toTensor().is_alias_of(out.toTensor()))
                    return true;
        return false;
    }

    bool allocate() {
        if (on_gpu())
            guard.reset_device(first.device());
        for (int i = 0; i < output_count; i++) {
            linalg_tensor &view = *described[i].view;
            const c10::IntArrayRef sizes(view.shape, view.ndim), strides(view.strides, view.ndim);
            outputs.push_back(
                !given.empty()
                    ? given[i].toTensor()
                    : at::empty_strided(sizes, strides,
                                        view.dtype == LINALG_I32 ? first.options().dtype(at::kInt) : first.options()));
            if (!given.empty() && !described[i].has_memory)
                outputs[i].resize_(sizes).as_strided_(sizes, strides);
            view.data = outputs[i].mutable_data_ptr();
        }
        return !on_gpu() || linalg_context_set_stream(ctx, current_stream(views[0].device.index)) == LINALG_OK;
    }

    // Only a device error may have written anything. The original can still take over, unless that was to an input.
    bool served(linalg_status status) {
        TORCH_CHECK(status != LINALG_DEVICE_ERROR || !writes_to_an_input(), "linalg_backend: ", linalg_last_error());
        route = status == LINALG_OK ? linalg_context_last_route(ctx) : route;
        return status == LINALG_OK;
    }

    at::Tensor info_for(const linalg_call &solver) const {
        const linalg_tensor *batched = solver.b ? solver.out : solver.a;
        return first.new_empty(c10::IntArrayRef(batched->shape, batched->ndim - 2), first.options().dtype(at::kInt));
    }

    static bool has_failure(const at::Tensor &info) {
        const at::Tensor numbers = info.cpu().contiguous();
        const int32_t *first = numbers.const_data_ptr<int32_t>();
        return std::any_of(first, first + numbers.numel(), [](int32_t number) { return number != 0; });
    }
};

} // namespace linalg_backend
