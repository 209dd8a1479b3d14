// One call of a PyTorch operator: its tensors as the library's, whether to serve it, and its outputs' memory.
#pragma once

#include "context.hpp"
#include "settings.hpp"

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DeviceGuard.h>

#include <utility>

#include <linalg/linalg.h>

namespace linalg_backend {

inline constexpr std::pair<at::ScalarType, linalg_dtype> dtypes[] = {
    {at::kFloat, LINALG_F32},     {at::kDouble, LINALG_F64}, {at::kHalf, LINALG_F16},
    {at::kBFloat16, LINALG_BF16}, {at::kChar, LINALG_I8},    {at::kInt, LINALG_I32}};

inline at::ScalarType scalar_type_of(linalg_dtype dtype) {
    return std::find_if(std::begin(dtypes), std::end(dtypes), [&](auto row) { return row.second == dtype; })->first;
}

inline c10::IntArrayRef batch_of(const linalg_tensor *x) {
    return {x->shape, static_cast<size_t>(x->ndim - 2)};
}

inline int64_t rows_of(const linalg_tensor *x) {
    return x->shape[x->ndim - 2];
}

inline int64_t columns_of(const linalg_tensor *x) {
    return x->shape[x->ndim - 1];
}

inline linalg_tensor transposed(linalg_tensor x) {
    if (x.ndim >= 2) {
        std::swap(x.shape[x.ndim - 1], x.shape[x.ndim - 2]);
        std::swap(x.strides[x.ndim - 1], x.strides[x.ndim - 2]);
    }
    return x;
}

enum class order { by_rows, by_columns };

// What the library would gain on PyTorch's kernel.
enum class gain { as_the_route_says, certain, none };

// With axes of size 1 at the end.
inline const linalg_tensor *as_matrix(linalg_tensor *x) {
    for (; x && x->ndim < 2; x->ndim++)
        x->shape[x->ndim] = x->strides[x->ndim] = 1;
    return x;
}

namespace reasons {
inline constexpr char unsupported[] = "this form is not supported";
inline constexpr char not_plain[] = "a dtype or view is not supported";
inline constexpr char no_gain[] = "PyTorch's kernel is as fast";
inline constexpr char whole_k[] = "split-K is forbidden";
inline constexpr char no_device[] = "the device is not supported";
inline constexpr char failed[] = "a matrix or the call failed";
} // namespace reasons

// One call of an operator. Outputs are first only described, so that a call that is declined has allocated nothing.
class call {
public:
    const char *route = nullptr;
    const char *reason = reasons::unsupported; // if it is declined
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
    linalg_tensor *input(int index, bool turned = false) {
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

    // A product's dense output. PyTorch's has only the first `axes` of the library's axes.
    const linalg_tensor *product_output(linalg_dtype dtype, int axes) {
        linalg_tensor wanted{};
        sound = sound && linalg_output_shape(&request, LINALG_OUT, &wanted) == LINALG_OK;
        return as_matrix(add_output(linalg_dense(nullptr, wanted.device, dtype, axes, wanted.shape), false));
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

    bool multiply(gain expected = gain::as_the_route_says) {
        const bool is_served = is_wanted(settings.batch_invariant ? gain::certain : expected) && allocate() &&
                               served(linalg_run(ctx, &request));
        TORCH_CHECK(is_served || !settings.batch_invariant || !is_out_of_memory,
                    "linalg_backend cannot keep this product batch-invariant: ", linalg_last_error());
        return is_served;
    }

    bool solve() {
        const linalg_operator op = request.op;
        const bool is_spectrum = op == LINALG_SYEVD || op == LINALG_GESVD;
        if (!sound || (first.scalar_type() != at::kFloat && first.scalar_type() != at::kDouble) || first.numel() == 0 ||
            writes_to_an_input())
            return false;
        // PyTorch loops over such a batch, where the library's vendor routes do not.
        const bool is_looped = on_gpu() && (is_spectrum || op == LINALG_QR || op == LINALG_QR_COMPLETE) &&
                               first.numel() > first.size(-1) * first.size(-2);
        if (!is_wanted(is_looped ? gain::certain : gain::as_the_route_says) || !allocate())
            return false;
        // The original knows best what a failure should return or raise. On a GPU, only those that wait anyway can ask
        // it.
        const bool asks = !on_gpu() || is_spectrum || op == LINALG_POTRI || op == LINALG_LSTSQ;
        const bool has_info = op != LINALG_TRSM && op != LINALG_ORGQR && op != LINALG_ORMQR;
        const at::Tensor info = !asks || !has_info ? at::Tensor() : request.info ? outputs.back() : make_info();
        request.info = info.defined() ? describe(info) : request.info;
        request.lapack_info = !asks;
        return served(linalg_run(ctx, &request)) && !(info.defined() && has_failure(info));
    }

    bool decline(const char *why) {
        reason = why;
        return false;
    }

    // Takes the outcome of a call that was made on this one's behalf.
    bool conclude(const call &inner, bool is_served) {
        route = inner.route;
        reason = inner.reason;
        return is_served;
    }

    c10::ArrayRef<c10::IValue> given_outputs() const {
        return given;
    }

    bool is_in_place() const {
        return !given.empty() && given.data() == arguments.data();
    }

    bool on_gpu() const {
        return first.is_cuda();
    }

private:
    struct output_view {
        linalg_tensor *view;
        int axes;
        bool has_memory, turned;
    };

    c10::ArrayRef<c10::IValue> arguments, given;
    const at::Tensor &first;
    linalg_context *ctx = nullptr;
    c10::OptionalDeviceGuard guard; // the caching allocator serves the current device
    linalg_tensor views[8];
    output_view described[3];
    int view_count = 0, output_count = 0;
    bool sound = true, is_out_of_memory = false;

    linalg_tensor *describe(const at::Tensor &x) {
        using key = c10::DispatchKey;
        static const c10::DispatchKeySet plain{
            key::CPU,         key::CUDA,        key::AutogradCPU, key::AutogradCUDA, key::ADInplaceOrView,
            key::AutocastCPU, key::AutocastCUDA};
        const auto *known =
            std::find_if(std::begin(dtypes), std::end(dtypes), [&](auto row) { return row.first == x.scalar_type(); });
        if ((x.key_set() | plain) != plain || x.device() != first.device() || known == std::end(dtypes) ||
            x.dim() > LINALG_MAX_DIMS) {
            reason = reasons::not_plain;
            return nullptr;
        }
        linalg_tensor &view = views[view_count++];
        view.data = const_cast<void *>(x.const_data_ptr());
        view.device = {on_gpu() ? LINALG_CUDA : LINALG_CPU, on_gpu() ? x.get_device() : 0};
        view.dtype = known->second;
        view.ndim = static_cast<int>(x.dim());
        std::copy_n(x.sizes().data(), view.ndim, view.shape);
        std::copy_n(x.strides().data(), view.ndim, view.strides);
        return &view;
    }

    linalg_tensor *add_output(const linalg_tensor &wanted, bool turned) {
        const at::Tensor *callers = given.empty() ? nullptr : &given[output_count].toTensor();
        const bool fits = callers && callers->sizes() == c10::IntArrayRef(wanted.shape, wanted.ndim);
        linalg_tensor *view = callers ? describe(*callers) : &views[view_count++];
        sound = sound && view && (!callers || (view->dtype == wanted.dtype && (fits || callers->numel() == 0)));
        if (sound)
            *view = turned ? transposed(fits ? *view : wanted) : fits ? *view : wanted;
        described[output_count++] = {view, wanted.ndim, fits, turned};
        return view;
    }

    bool is_wanted(gain expected) {
        linalg_route planned;
        if (!sound)
            return false;
        if (expected == gain::none && !settings.always)
            return decline(reasons::no_gain);
        ctx = context_for(views[0].device);
        if (!ctx)
            return decline(reasons::no_device);
        if (linalg_call_route(ctx, &request, &planned) != LINALG_OK)
            return false;
        const bool lacks_kernels = first.scalar_type() == at::kHalf
                                       ? !settings.onednn_has_f16
                                       : first.scalar_type() == at::kBFloat16 && !settings.onednn_has_bf16;
        const bool gains = expected == gain::certain || planned.kind == LINALG_ROUTE_SPECIALIZED ||
                           (planned.kind == LINALG_ROUTE_GENERAL && lacks_kernels);
        reason = gains || settings.always ? reasons::failed : reasons::no_gain;
        return gains || settings.always;
    }

    bool writes_to_an_input() const {
        for (const c10::IValue &out : given)
            for (const c10::IValue &in : arguments.slice(0, arguments.size() - (is_in_place() ? 0 : given.size())))
                if (in.isTensor() && in.toTensor().is_alias_of(out.toTensor()))
                    return true;
        return false;
    }

    bool allocate() {
        if (on_gpu())
            guard.reset_device(first.device());
        for (int i = 0; i < output_count; i++) {
            const linalg_tensor view = described[i].turned ? transposed(*described[i].view) : *described[i].view;
            const c10::IntArrayRef sizes(view.shape, described[i].axes), strides(view.strides, described[i].axes);
            outputs.push_back(
                !given.empty() ? given[i].toTensor()
                               : at::empty_strided(sizes, strides, first.options().dtype(scalar_type_of(view.dtype))));
            if (!given.empty() && !described[i].has_memory)
                outputs[i].resize_(sizes).as_strided_(sizes, strides);
            described[i].view->data = outputs[i].mutable_data_ptr();
        }
        return !on_gpu() || linalg_context_set_stream(ctx, current_stream(views[0].device.index)) == LINALG_OK;
    }

    // Only a device error may have written anything. The original can still take over, unless that was to an input.
    bool served(linalg_status status) {
        TORCH_CHECK(status != LINALG_DEVICE_ERROR || !writes_to_an_input(), "linalg_backend: ", linalg_last_error());
        is_out_of_memory = status == LINALG_OUT_OF_MEMORY;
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
