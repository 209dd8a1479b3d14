// PyTorch's products, in the library's terms. A function returns false to decline a call.
#pragma once

#include "call.hpp"

#include <numeric>

namespace linalg_backend {

struct product {
    const linalg_tensor *a, *b;
    int axes; // of PyTorch's output
    bool adds = false;
    const linalg_tensor *term = nullptr;
    double alpha = 1, beta = 0;
    linalg_activation activation = LINALG_NO_ACTIVATION;
    std::optional<linalg_dtype> output = {};
    const linalg_packed *packed = nullptr; // stands for b
    gain expected = gain::as_the_route_says;
};

// The term is the first argument, and beta and alpha follow each other.
inline void add_term(call &c, product &p, const linalg_tensor *term, int beta) {
    const at::Scalar scalars[] = {c[beta].toScalar(), c[beta + 1].toScalar()};
    const bool is_real = !scalars[0].isComplex() && !scalars[1].isComplex();
    p.adds = true;
    p.term = is_real ? term : nullptr;
    p.beta = is_real ? scalars[0].toDouble() : 0;
    p.alpha = is_real ? scalars[1].toDouble() : 0;
}

inline bool is_16_bit(const linalg_tensor *x) {
    return x && (x->dtype == LINALG_F16 || x->dtype == LINALG_BF16);
}

inline double multiplications_of(const product &p) {
    return std::accumulate(p.a->shape, p.a->shape + p.a->ndim, static_cast<double>(columns_of(p.b)),
                           std::multiplies<>());
}

// On the CPU, PyTorch is done with a smaller product in the microsecond that handing it over takes.
inline gain gain_of(const call &c, const product &p) {
    const double most = is_16_bit(p.a) || p.a->ndim > 2 ? 1 << 12 : 1 << 14;
    const bool is_too_small = !c.on_gpu() && p.activation == LINALG_NO_ACTIVATION && multiplications_of(p) <= most;
    return is_too_small && p.expected != gain::certain ? gain::none : p.expected;
}

inline bool multiply(call &c, const product &p) {
    if (!p.a || !p.b || p.b->dtype != p.a->dtype || p.a->dtype == LINALG_I32 ||
        (p.a->dtype == LINALG_I8) != (p.output == LINALG_I32))
        return false;
    const linalg_dtype output = p.output.value_or(p.a->dtype);
    if (p.adds && (!p.term || p.term->ndim > std::max(p.axes, 2) || p.term->dtype != output))
        return false;
    // Only the batch-invariant routes promise never to split k, and they are no faster than PyTorch's.
    const bool whole_k = c.on_gpu() && forbids_split_k(p.a->dtype);
    if (whole_k && !settings.always && !settings.batch_invariant)
        return c.decline(reasons::whole_k);
    const bool is_bias = p.adds && p.beta == 1 && p.term->ndim == 1 && p.term->shape[0] == columns_of(p.b);
    linalg_gemm_options options{sizeof options, &p.alpha, is_bias ? nullptr : &p.beta};
    options.bias = is_bias ? p.term : nullptr;
    options.activation = p.activation;
    options.batch_invariant = whole_k || settings.batch_invariant;
    options.packed_b = p.packed;
    options.precision =
        c.on_gpu() && p.a->dtype == LINALG_F32 && allows_tf32() ? LINALG_PRECISION_TF32 : LINALG_PRECISION_DEFAULT;
    c.request = {sizeof c.request, LINALG_GEMM, p.a, p.packed ? nullptr : p.b};
    c.request.c = is_bias ? nullptr : p.term;
    c.request.options = &options;
    c.request.out = c.product_output(output, p.axes);
    return c.multiply(gain_of(c, p));
}

inline linalg_tensor *input_with(int axes, call &c, int index) {
    linalg_tensor *x = c.input(index);
    return x && x->ndim == axes ? x : nullptr;
}

// mm and bmm, or with `Adds` addmm and baddbmm. With `Widens`, out_dtype follows the matrices.
template <int Axes, bool Adds, bool Widens = false>
bool matrix_product(call &c) {
    product p{input_with(Axes, c, Adds), input_with(Axes, c, Adds + 1), Axes};
    if (!p.a || !p.b || batch_of(p.a) != batch_of(p.b))
        return false;
    if (Adds)
        add_term(c, p, c.input(0), 3 + Widens);
    if (Widens && c[Adds + 2].toScalarType() != c[Adds].toTensor().scalar_type()) {
        if (c[Adds + 2].toScalarType() != at::kFloat || p.a->dtype == LINALG_F64)
            return false;
        p.output = LINALG_F32;
    }
    return multiply(c, p);
}

// PyTorch's GELU here is by erf on the CPU, and cuBLASLt's approximation on a GPU.
inline bool addmm_activation(call &c) {
    product p{input_with(2, c, 1), input_with(2, c, 2), 2};
    add_term(c, p, c.input(0), 3);
    p.activation = !c[5].toBool() ? LINALG_RELU : c.on_gpu() ? LINALG_GELU_TANH : LINALG_GELU;
    return multiply(c, p);
}

// The sizes that PyTorch raises on stay with it, so that whether a program runs does not depend on the route.
inline bool int_mm(call &c) {
    product p{input_with(2, c, 0), input_with(2, c, 1), 2};
    p.output = LINALG_I32;
#ifdef __x86_64__
    if (!c.on_gpu() && __builtin_cpu_supports("avx512vnni")) // then PyTorch calls oneDNN
        p.expected = gain::none;
#endif
    if (!p.a || !p.b || (c.on_gpu() && (rows_of(p.a) <= 16 || rows_of(p.b) % 8 != 0 || columns_of(p.b) % 8 != 0)))
        return false;
    const bool has_gaps = !c.given_outputs().empty() && !c.given_outputs()[0].toTensor().is_contiguous();
    return !has_gaps && multiply(c, p);
}

// INT8 weights, by rows, with a scale for each row in x's dtype. No GPU route is tuned for these.
inline bool weight_int8pack_mm(call &c) {
    const at::Tensor &x = c[0].toTensor(), &weights = c[1].toTensor(), &scales = c[2].toTensor();
    if (x.dim() != 2 || weights.dim() != 2 || scales.dim() != 1 || scales.size(0) != weights.size(0) ||
        scales.scalar_type() != x.scalar_type() || weights.scalar_type() != at::kChar || !x.is_floating_point() ||
        !x.is_contiguous() || !weights.is_contiguous() || x.scalar_type() == at::kDouble)
        return false;
    // On the CPU, PyTorch has a vector kernel for BF16 alone.
    const bool is_bf16 = x.scalar_type() == at::kBFloat16;
    const bool is_small =
        static_cast<double>(x.size(0)) * static_cast<double>(weights.numel()) <= (is_bf16 ? 1 << 18 : 1 << 12);
    if ((c.on_gpu() || is_small) && !settings.always && !settings.batch_invariant)
        return c.decline(reasons::no_gain);
    const c10::IValue inputs[] = {x, weights, scales.to(at::kFloat)};
    call inner(inputs, {});
    linalg_gemm_options options{sizeof options};
    options.b_quantization.scales = inner.input(2);
    options.batch_invariant = settings.batch_invariant;
    linalg_call &r = inner.request = {sizeof r, LINALG_GEMM, inner.input(0), inner.input(1, true)};
    if (!r.a || !r.b || !options.b_quantization.scales)
        return c.conclude(inner, false);
    r.options = &options;
    r.out = inner.product_output(r.a->dtype, 2);
    const bool is_served = inner.multiply(is_bf16 ? gain::as_the_route_says : gain::certain);
    c.outputs = inner.outputs;
    return c.conclude(inner, is_served);
}

// PyTorch builds mv from this.
inline bool addmv(call &c) {
    product p{input_with(2, c, 1), as_matrix(input_with(1, c, 2)), 1};
    add_term(c, p, c[0].toTensor().dim() <= 1 ? as_matrix(c.input(0)) : nullptr, 3);
    if (!c.on_gpu() && !is_16_bit(p.a) && c[1].toTensor().numel() < 1 << 20) // within the cache, BLAS is as fast
        p.expected = gain::none;
    return multiply(c, p);
}

// PyTorch's is one elementwise pass, whose output follows the term's layout, and keeps a NaN though alpha is 0.
inline bool addr(call &c) {
    linalg_tensor *row = input_with(1, c, 2);
    product p{as_matrix(input_with(1, c, 1)), row, 2};
    if (row)
        *row = transposed(*as_matrix(row));
    add_term(c, p,
             c[0].toTensor().is_contiguous() && !c[3].toScalar().isBoolean() && !c[4].toScalar().isBoolean()
                 ? c.input(0)
                 : nullptr,
             3);
    p.expected = gain::none;
    return p.alpha != 0 && multiply(c, p);
}

// PyTorch's runs at the speed of memory, but for 16-bit floats on the CPU.
inline bool dot(call &c) {
    linalg_tensor *row = input_with(1, c, 0);
    if (row)
        *row = transposed(*as_matrix(row));
    product p{row, as_matrix(input_with(1, c, 1)), 0};
    p.expected = !c.on_gpu() && is_16_bit(p.a) ? gain::as_the_route_says : gain::none;
    return multiply(c, p);
}

// The batch becomes part of k, at the price of a copy. PyTorch's own is a loop of addmm_, which suits large products.
inline bool addbmm(call &c) try {
    enum { FEWEST_MATRICES = 4, MOST_MULTIPLICATIONS_EACH = 1 << 21, MOST_COPIED_ELEMENTS = 1 << 26 };
    const linalg_tensor *a = input_with(3, c, 1), *b = input_with(3, c, 2);
    if (!a || !b || batch_of(a) != batch_of(b) || columns_of(a) != rows_of(b))
        return false;
    const at::Tensor &left = c[1].toTensor(), &right = c[2].toTensor();
    const double each = static_cast<double>(rows_of(a)) * static_cast<double>(rows_of(b) * columns_of(b));
    if (settings.batch_invariant || left.numel() + right.numel() > MOST_COPIED_ELEMENTS ||
        (!settings.always && (a->shape[0] < FEWEST_MATRICES || each > double{MOST_MULTIPLICATIONS_EACH})))
        return c.decline(reasons::no_gain);
    const int64_t k = a->shape[0] * columns_of(a);
    const c10::IValue inputs[] = {c[0], left.transpose(0, 1).reshape({rows_of(a), k}),
                                  right.reshape({k, columns_of(b)}), c[3], c[4]};
    call inner(inputs, c.is_in_place() ? c10::ArrayRef<c10::IValue>(inputs, 1) : c.given_outputs());
    product p{inner.input(1), inner.input(2), 2};
    add_term(inner, p, inner.input(0), 3);
    p.expected = gain::certain;
    const bool is_served = multiply(inner, p);
    c.outputs = inner.outputs;
    return c.conclude(inner, is_served);
} catch (const c10::OutOfMemoryError &) {
    return c.decline(reasons::failed);
}

} // namespace linalg_backend
