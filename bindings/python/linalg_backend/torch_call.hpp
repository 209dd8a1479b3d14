// One call of a PyTorch operator: its tensors as the library's, whether to serve it, and its outputs' memory.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DeviceGuard.h>

#include <dlfcn.h>
#include <utility>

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

    linalg_call request{sizeof request};

    // `given` are the caller's outputs, if the overload has them.
    call(c10::ArrayRef<c10::IValue> arguments, c10::ArrayRef<c10::IValue> given)
        : arguments(arguments), given(given), first(arguments[0].toTensor()) {}

    const c10::IValue &operator[](int index) const {
        return arguments[index];
    }

    // Null for a tensor that is more than its memory says, such as a negated view. The library sees the transpose of
    // one that is `turned`, and likewise of an output.
    const linalg_tensor *input(int index, bool turned = false) {
        linalg_tensor *view = describe(arguments[index].toTensor());
        if (view && turned)
            *view = transposed(*view);
        return view;
    }

    // In the order in which the operator returns them, once the request has its inputs.
    // `leading` is the least distance from one column to the next.
    const linalg_tensor *output(linalg_output which, order layout, bool turned = false, int64_t leading = 0) {
        linalg_tensor wanted{};
        sound = sound && linalg_output_shape(&request, which, &wanted) == LINALG_OK;
        const bool by_columns = layout == order::by_columns;
        wanted = by_columns != turned ? transposed(wanted) : wanted;
        const int last = std::max(wanted.ndim - 1, 0);
        const int64_t length = std::exchange(wanted.shape[last], std::max(wanted.shape[last], leading));
        wanted = linalg_dense(nullptr, wanted.device, wanted.dtype, wanted.ndim, wanted.shape);
        wanted.shape[last] = length;
        return add_output(by_columns ? transposed(wanted) : wanted, turned);
    }

    // Column-major squares for the batch of `like`, which the library does not write.
    void square_output(linalg_tensor like) {
        like.shape[like.ndim - 1] = like.shape[like.ndim - 2];
        add_output(transposed(linalg_dense(nullptr, like.device, like.dtype, like.ndim, like.shape)), false);
    }

    // Such as the eigenvectors when only the values are wanted.
    const linalg_tensor *unwanted_output() {
        add_output(linalg_vector(nullptr, views[0].device, views[0].dtype, 0), false);
        return nullptr;
    }

    bool multiply() {
        return is_wanted(false) && allocate() && served(linalg_run(ctx, &request));
    }

    bool solve() {
        const linalg_operator op = request.op;
        const bool is_spectrum = op == LINALG_SYEVD || op == LINALG_GESVD;
        if (!sound || (first.scalar_type() != at::kFloat && first.scalar_type() != at::kDouble) || first.numel() == 0 ||
            writes_to_an_input() ||
            !is_wanted((is_spectrum || op == LINALG_QR || op == LINALG_QR_COMPLETE) &&
                       first.numel() > first.size(-1) * first.size(-2)) ||
            !allocate())
            return false;
        // The original knows best what a failure should return or raise. On a GPU, only those that wait anyway can ask
        // it.
        const bool asks = !on_gpu() || is_spectrum || op == LINALG_POTRI || op == LINALG_LSTSQ;
        const bool has_info = op != LINALG_TRSM && op != LINALG_ORGQR && op != LINALG_ORMQR;
        const at::Tensor info = !asks || !has_info ? at::Tensor() : request.info ? outputs.back() : make_info();
        request.info = info.defined() ? describe(info) : request.info;
        request.lapack_info = !asks;
        if (served(linalg_run(ctx, &request)) && !(info.defined() && has_failure(info)))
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
        bool has_memory, turned;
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
        static constexpr std::pair<at::ScalarType, linalg_dtype> dtypes[] = {{at::kFloat, LINALG_F32},
                                                                             {at::kDouble, LINALG_F64},
                                                                             {at::kHalf, LINALG_F16},
                                                                             {at::kBFloat16, LINALG_BF16},
                                                                             {at::kInt, LINALG_I32}};
        const auto *known =
            std::find_if(std::begin(dtypes), std::end(dtypes), [&](auto row) { return row.first == x.scalar_type(); });
        if ((x.key_set() | plain) != plain || x.device() != first.device() || known == std::end(dtypes) ||
            x.dim() > LINALG_MAX_DIMS)
            return nullptr;
        linalg_tensor &view = views[view_count++];
        view.data = const_cast<void *>(x.const_data_ptr());
        view.device = {on_gpu() ? LINALG_CUDA : LINALG_CPU, on_gpu() ? x.get_device() : 0};
        view.dtype = known->second;
        view.ndim = static_cast<int>(x.dim());
        std::copy_n(x.sizes().data(), view.ndim, view.shape);
        std::copy_n(x.strides().data(), view.ndim, view.strides);
        return &view;
    }

    const linalg_tensor *add_output(const linalg_tensor &wanted, bool turned) {
        const at::Tensor *callers = given.empty() ? nullptr : &given[output_count].toTensor();
        const bool fits = callers && callers->sizes() == c10::IntArrayRef(wanted.shape, wanted.ndim);
        linalg_tensor *view = callers ? describe(*callers) : &views[view_count++];
        sound = sound && view && (!callers || (view->dtype == wanted.dtype && (fits || callers->numel() == 0)));
        if (sound)
            *view = turned ? transposed(fits ? *view : wanted) : fits ? *view : wanted;
        described[output_count++] = {view, fits, turned};
        return view;
    }

    // PyTorch loops over a batch where the library's vendor routes do not.
    bool is_wanted(bool is_batch_of_decompositions) {
        linalg_route planned;
        ctx = sound ? context_for(views[0].device) : nullptr;
        if (!ctx || linalg_call_route(ctx, &request, &planned) != LINALG_OK)
            return false;
        const bool lacks_kernels = first.scalar_type() == at::kHalf
                                       ? !onednn_has_f16
                                       : first.scalar_type() == at::kBFloat16 && !onednn_has_bf16;
        return current_mode == mode::always || (on_gpu() && is_batch_of_decompositions) ||
               planned.kind == LINALG_ROUTE_SPECIALIZED || (planned.kind == LINALG_ROUTE_GENERAL && lacks_kernels);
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
            const linalg_tensor view = described[i].turned ? transposed(*described[i].view) : *described[i].view;
            const c10::IntArrayRef sizes(view.shape, view.ndim), strides(view.strides, view.ndim);
            outputs.push_back(
                !given.empty()
                    ? given[i].toTensor()
                    : at::empty_strided(sizes, strides,
                                        view.dtype == LINALG_I32 ? first.options().dtype(at::kInt) : first.options()));
            if (!given.empty() && !described[i].has_memory)
                outputs[i].resize_(sizes).as_strided_(sizes, strides);
            described[i].view->data = outputs[i].mutable_data_ptr();
        }
        return !on_gpu() || linalg_context_set_stream(ctx, current_stream(views[0].device.index)) == LINALG_OK;
    }

    // Only a device error may have written anything. The original can still take over, unless that was to an input.
    bool served(linalg_status status) {
        TORCH_CHECK(status != LINALG_DEVICE_ERROR || !writes_to_an_input(), "linalg_backend: ", linalg_last_error());
        route = status == LINALG_OK ? linalg_context_last_route(ctx) : route;
        return status == LINALG_OK;
    }

    at::Tensor make_info() const {
        linalg_tensor wanted{};
        linalg_output_shape(&request, LINALG_INFO, &wanted);
        return first.new_empty(c10::IntArrayRef(wanted.shape, wanted.ndim), first.options().dtype(at::kInt));
    }

    static bool has_failure(const at::Tensor &info) {
        const at::Tensor numbers = info.cpu().contiguous();
        const int32_t *first = numbers.const_data_ptr<int32_t>();
        return std::any_of(first, first + numbers.numel(), [](int32_t number) { return number != 0; });
    }
};

} // namespace linalg_backend
