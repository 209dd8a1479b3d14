// The operators behind nn.py: a linear layer with its bias and activation in one kernel, and packed weights for it.
#pragma once

#include "kernel.hpp"
#include "products.hpp"

#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/silu.h>
#include <c10/core/GradMode.h>

namespace linalg_backend {

using optional_tensor = std::optional<at::Tensor>;

inline linalg_activation activation_named(std::string_view name) {
    static constexpr std::string_view names[] = {"none", "relu", "gelu", "gelu-tanh", "silu"};
    static constexpr linalg_activation values[] = {LINALG_NO_ACTIVATION, LINALG_RELU, LINALG_GELU, LINALG_GELU_TANH,
                                                   LINALG_SILU};
    const auto *found = std::find(std::begin(names), std::end(names), name);
    TORCH_CHECK_VALUE(found != std::end(names), "activation is '", std::string(name),
                      "'; expected None, 'relu', 'gelu', 'gelu-tanh' or 'silu'");
    return values[found - names];
}

inline at::Tensor activate(const at::Tensor &x, linalg_activation activation) {
    switch (activation) {
    case LINALG_RELU: return x.relu();
    case LINALG_GELU: return at::gelu(x);
    case LINALG_GELU_TANH: return at::gelu(x, "tanh");
    case LINALG_SILU: return at::silu(x);
    default: return x;
    }
}

// An empty tensor owns it, so that torch.compile can pass it along. A copy of that tensor holds nothing.
class packed_weight {
public:
    static at::Tensor make(const at::Tensor &weight) {
        TORCH_CHECK_VALUE(weight.dim() == 2, "weight has shape ", weight.sizes(), "; expected a matrix");
        const c10::IValue arguments[] = {weight};
        const linalg_tensor *view = nullptr;
        call c(arguments, {});
        TORCH_CHECK_TYPE(weight.is_floating_point() && (view = c.input(0)), "weight is ", weight.toString(),
                         "; expected a plain tensor of float16, bfloat16, float32 or float64");
        auto made = std::unique_ptr<packed_weight>(new packed_weight(weight, view->device));
        const c10::DeviceGuard guard(weight.device());
        linalg_context *ctx = context_for(view->device);
        // Nothing would tell that an inference tensor has changed.
        if (ctx && weight.numel() > 0 && !weight.is_inference()) {
            linalg_context_set_stream(ctx, weight.is_cuda() ? current_stream(view->device.index) : nullptr);
            TORCH_CHECK(linalg_pack(ctx, view, true, &made->packed) == LINALG_OK,
                        "linalg_backend: ", linalg_last_error());
        }
        at::Tensor owner = weight.new_empty({0}, weight.options().dtype(at::kByte));
        owner.storage().set_data_ptr_noswap({nullptr, made.release(), destroy, weight.device()});
        return owner;
    }

    // Null unless the owner was made from this weight as it now is.
    static const linalg_packed *in(const c10::IValue &owner, const at::Tensor &weight) {
        if (!owner.isTensor() || !owner.toTensor().has_storage())
            return nullptr;
        const auto *p = owner.toTensor().storage().data_ptr().cast_context<packed_weight>(destroy);
        const bool is_current = p && p->storage._unsafe_get_target() == weight.storage().unsafeGetStorageImpl() &&
                                p->state == state_of(weight);
        return is_current ? p->packed : nullptr;
    }

    ~packed_weight() {
        linalg_packed_destroy(packed ? context_for(device) : nullptr, packed);
    }

private:
    using weight_state = std::array<int64_t, 7>;

    linalg_packed *packed = nullptr;
    linalg_device device;
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    weight_state state;

    packed_weight(const at::Tensor &weight, linalg_device device)
        : device(device), storage(weight.storage().getWeakStorageImpl()), state(state_of(weight)) {}

    static weight_state state_of(const at::Tensor &w) {
        return {reinterpret_cast<intptr_t>(w.const_data_ptr()),
                static_cast<int64_t>(w.scalar_type()),
                w.size(0),
                w.size(1),
                w.stride(0),
                w.stride(1),
                w.is_inference() ? -1 : w._version()};
    }

    static void destroy(void *self) {
        delete static_cast<packed_weight *>(self);
    }
};

// The arguments are x, weight, bias, activation and packed.
inline bool serve_linear(call &c) {
    const linalg_tensor *x = c.input(0);
    product p{x, c.input(1, true), x ? x->ndim : 0};
    if (!x || !p.b || x->ndim < 2 || p.b->ndim != 2)
        return false;
    p.adds = c[2].isTensor();
    p.term = p.adds ? c.input(2) : nullptr;
    p.beta = p.adds;
    p.activation = activation_named(c[3].toStringView());
    p.packed = packed_weight::in(c[4], c[1].toTensor());
    // At worst that is cuBLAS and one more pass, as PyTorch's is.
    p.expected = c.on_gpu() && p.activation != LINALG_NO_ACTIVATION ? gain::certain : gain::as_the_route_says;
    return multiply(c, p);
}

inline void stock_linear(const c10::OperatorHandle &, c10::DispatchKeySet, torch::jit::Stack *stack) {
    const auto given = torch::jit::last(*stack, 5);
    const at::Tensor product = at::linear(given[0].toTensor(), given[1].toTensor(), given[2].toOptional<at::Tensor>());
    at::Tensor result = activate(product, activation_named(given[3].toStringView())).contiguous();
    torch::jit::drop(*stack, 5);
    stack->emplace_back(std::move(result));
}

// Forward-mode tangents and torch.func's gradients need operators that PyTorch can differentiate by itself.
inline bool needs_stock_derivative(const at::Tensor &x) {
    return x.defined() && (x._fw_grad(0).defined() || x.key_set().has(c10::DispatchKey::FuncTorchGradWrapper));
}

// Above autograd. A smooth activation's gradient needs the product before it, so then that stays a pass of its own.
inline at::Tensor linear(const at::Tensor &x, const at::Tensor &weight, const optional_tensor &bias,
                         std::string_view name, const optional_tensor &packed) {
    static const auto fused =
        c10::Dispatcher::singleton().findSchemaOrThrow("linalg_backend::_fused_linear", "").typed<decltype(linear)>();
    const linalg_activation activation = activation_named(name);
    const at::Tensor term = bias.value_or(at::Tensor());
    TORCH_CHECK(x.dim() >= 1, "x has shape []; expected at least one axis");
    TORCH_CHECK(weight.dim() == 2 && weight.sym_size(1).sym_eq(x.sym_size(-1)).expect_true(__FILE__, __LINE__),
                "weight has shape ", weight.sym_sizes(), "; expected a matrix with as many columns as x, of shape ",
                x.sym_sizes());
    TORCH_CHECK(!term.defined() ||
                    (term.dim() == 1 && term.sym_size(0).sym_eq(weight.sym_size(0)).expect_true(__FILE__, __LINE__)),
                "bias has shape ", term.sym_sizes(), "; expected one element for each row of weight");
    for (const auto &[what, other] : {std::pair{"weight", &weight}, {"bias", &term}})
        TORCH_CHECK(!other->defined() || (other->dtype() == x.dtype() && other->device() == x.device()), what, " is ",
                    other->toString(), " on ", other->device(), "; expected ", x.toString(), " on ", x.device(),
                    ", as x is");
    if (needs_stock_derivative(x) || needs_stock_derivative(weight) || needs_stock_derivative(term))
        return activate(at::linear(x, weight, bias), activation);
    if (x.dim() == 1)
        return linear(x.unsqueeze(0), weight, bias, name, packed).squeeze(0);
    if (!c10::GradMode::is_enabled() ||
        !(x.requires_grad() || weight.requires_grad() || (term.defined() && term.requires_grad()))) {
        const at::AutoDispatchBelowAutograd past_python;
        return fused.call(x, weight, bias, name, packed);
    }
    return activation == LINALG_RELU ? fused.call(x, weight, bias, name, packed)
                                     : activate(fused.call(x, weight, bias, "none", packed), activation);
}

} // namespace linalg_backend
