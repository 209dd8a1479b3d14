// PyTorch's factorizations and solvers, in the library's terms. A function returns false to decline a call.
#pragma once

#include "call.hpp"

#include <ATen/ops/_linalg_check_errors.h>

#include <array>

namespace linalg_backend {

inline bool is_matrices(const linalg_tensor *x) {
    return x && x->ndim >= 2;
}

// The factorizations that return a matrix of a's shape, and info.
inline bool factor(call &c, linalg_operator op, bool upper, int check_errors, const char *name) {
    linalg_call &r = c.request = {sizeof r, op, c.input(0)};
    r.triangle.upper = upper;
    r.out = c.output(LINALG_OUT, order::by_columns);
    r.pivots = op == LINALG_GETRF ? c.output(LINALG_PIVOTS, order::by_rows) : nullptr;
    r.info = c.output(LINALG_INFO, order::by_rows);
    const bool served = c.solve();
    if (served && c[check_errors].toBool())
        at::_linalg_check_errors(c.outputs.back(), name, r.a->ndim == 2);
    return served;
}

inline bool cholesky(call &c) {
    return factor(c, LINALG_POTRF, c[1].toBool(), 2, "linalg.cholesky_ex");
}

inline bool lu(call &c) {
    return c[1].toBool() && factor(c, LINALG_GETRF, false, 2, "torch.linalg.lu_factor_ex");
}

inline bool inverse(call &c) {
    return factor(c, LINALG_INVERSE, false, 1, "linalg.inv_ex");
}

// PyTorch's strides for other broadcasts are its own affair.
inline bool have_one_batch(const linalg_tensor *a, const linalg_tensor *b) {
    return is_matrices(a) && is_matrices(b) && (a->ndim == 2 || b->ndim == 2 || batch_of(a) == batch_of(b));
}

inline bool solve_triangular(call &c) {
    linalg_call &r = c.request = {sizeof r, LINALG_TRSM, c.input(0), c.input(1)};
    r.triangle = {c[2].toBool(), !c[3].toBool(), false, c[4].toBool()};
    r.out = c.output(LINALG_OUT, order::by_columns);
    return have_one_batch(r.a, r.b) && c.solve();
}

inline bool triangular_solve(call &c) {
    linalg_call &r = c.request = {sizeof r, LINALG_TRSM, c.input(1), c.input(0)};
    r.triangle = {c[2].toBool(), false, c[3].toBool(), c[4].toBool()};
    r.out = c.output(LINALG_OUT, order::by_columns);
    if (!have_one_batch(r.a, r.b) || !is_matrices(r.out))
        return false;
    c.square_output(*r.out);
    const bool served = c.solve();
    if (served)
        c.outputs[1].copy_(c[1].toTensor());
    return served;
}

inline bool cholesky_solve(call &c) {
    linalg_call &r = c.request = {sizeof r, LINALG_POTRS, c.input(1), c.input(0)};
    r.triangle.upper = c[2].toBool();
    r.out = c.output(LINALG_OUT, order::by_columns);
    return have_one_batch(r.a, r.b) && c.solve();
}

inline bool cholesky_inverse(call &c) {
    linalg_call &r = c.request = {sizeof r, LINALG_POTRI, c.input(0)};
    r.triangle.upper = c[1].toBool();
    r.out = c.output(LINALG_OUT, order::by_columns);
    return c.solve();
}

// Such as pivots or tau.
inline bool has_vector_for_each(const linalg_tensor *vectors, const linalg_tensor *matrices) {
    return vectors && is_matrices(matrices) && vectors->ndim == matrices->ndim - 1 &&
           batch_of(matrices) == c10::IntArrayRef(vectors->shape, vectors->ndim - 1);
}

// From the right, x * a = b is a^T * x^T = b^T.
inline bool lu_solve(call &c) {
    const bool left = c[3].toBool();
    linalg_call &r = c.request = {sizeof r, LINALG_GETRS, c.input(0), c.input(2, !left)};
    r.pivots = c.input(1);
    r.triangle.transpose = c[4].toBool() == left;
    r.out = c.output(LINALG_OUT, left ? order::by_columns : order::by_rows, !left);
    return have_one_batch(r.a, r.b) && has_vector_for_each(r.pivots, r.a) && c.solve();
}

inline bool qr(call &c) {
    const std::string_view kind = c[1].toStringView();
    linalg_call &r = c.request = {sizeof r, kind == "complete" ? LINALG_QR_COMPLETE : LINALG_QR, c.input(0)};
    if (!is_matrices(r.a) || !(kind == "reduced" || kind == "r" || kind == "complete"))
        return false;
    r.out = kind == "r" ? c.unwanted_output() : c.output(LINALG_OUT, order::by_columns);
    r.second = c.output(LINALG_SECOND, order::by_columns);
    return c.solve();
}

inline bool geqrf(call &c) {
    linalg_call &r = c.request = {sizeof r, LINALG_GEQRF, c.input(0)};
    r.out = c.output(LINALG_OUT, order::by_columns);
    r.values = c.output(LINALG_VALUES, order::by_rows);
    return c.solve();
}

inline bool householder_product(call &c) {
    linalg_call &r = c.request = {sizeof r, LINALG_ORGQR, c.input(0)};
    r.values = c.input(1);
    r.out = c.output(LINALG_OUT, order::by_columns);
    return has_vector_for_each(r.values, r.a) && c.solve();
}

inline bool ormqr(call &c) {
    linalg_call &r = c.request = {sizeof r, LINALG_ORMQR, c.input(0), c.input(2)};
    r.values = c.input(1);
    r.triangle = {false, !c[3].toBool(), c[4].toBool()};
    r.out = c.output(LINALG_OUT, order::by_columns);
    return has_vector_for_each(r.values, r.a) && is_matrices(r.b) && batch_of(r.a) == batch_of(r.b) && c.solve();
}

// PyTorch's functional form passes empty tensors to this `out` overload, and only those are served. Its "gels" takes
// the rank to be full, so it keeps the systems that are exactly deficient, and what to do about them.
inline bool lstsq(call &c) {
    const at::Tensor &a = c[0].toTensor(), &b = c[1].toTensor();
    const std::string_view driver = !c[3].isNone() ? c[3].toStringView() : c.on_gpu() ? "gels" : "gelsy";
    const bool finds_rank = driver == "gelsy" && !c.on_gpu();
    const std::array<at::Tensor, 4> given{c[4].toTensor(), c[5].toTensor(), c[6].toTensor(), c[7].toTensor()};
    for (const at::Tensor &out : given)
        if (out.sizes() != c10::IntArrayRef{0} || out.device() != a.device() ||
            out.scalar_type() != (&out == &given[2] ? at::kLong : a.scalar_type()))
            return false;
    const bool is_vector = b.dim() == a.dim() - 1;
    const double rcond = !finds_rank ? 0 : c[2].isNone() ? -1 : c[2].toDouble();
    if ((driver != "gels" && !finds_rank) || a.dim() < 2 || (!is_vector && b.dim() != a.dim()) || b.numel() == 0 ||
        (rcond < 0 && !c[2].isNone()))
        return false;
    const c10::IValue inputs[] = {a, is_vector ? b.unsqueeze(-1) : b};
    call inner(inputs, {});
    linalg_call &r = inner.request = {sizeof r, LINALG_LSTSQ, inner.input(0), inner.input(1)};
    r.rcond = &rcond;
    r.out = inner.output(LINALG_OUT, order::by_columns, false, a.size(-2));
    r.rank = inner.output(LINALG_RANK, order::by_rows);
    if (!have_one_batch(r.a, r.b) || batch_of(r.a) != batch_of(r.b) || !c.conclude(inner, inner.solve()))
        return false;
    const at::Tensor &x = inner.outputs[0], &rank = inner.outputs[1];
    if (finds_rank)
        given[2].set_(rank.to(at::kLong));
    else if (rank.min().item<int>() < std::min(a.size(-2), a.size(-1)))
        return false;
    if (!finds_rank && a.size(-2) > a.size(-1)) {
        const at::NoTF32Guard in_full_precision;
        given[1].set_(a.matmul(x).sub_(inputs[1].toTensor()).square_().sum(-2));
    }
    given[0].set_(is_vector ? x.squeeze(-1) : x);
    c.outputs.assign(given.begin(), given.end());
    return true;
}

// The library reads the lower triangle, and its vectors are rows.
inline bool eigh(call &c) {
    const std::string_view triangle = c[1].toStringView();
    linalg_call &r = c.request = {sizeof r, LINALG_SYEVD, c.input(0, triangle == "U")};
    if (!is_matrices(r.a) || (triangle != "L" && triangle != "U"))
        return false;
    r.values = c.output(LINALG_VALUES, order::by_rows);
    r.out = c[2].toBool() ? c.output(LINALG_OUT, order::by_columns, true) : c.unwanted_output();
    return c.solve();
}

inline bool svd(call &c) {
    linalg_call &r = c.request = {sizeof r, LINALG_GESVD, c.input(0)};
    const bool vectors = c[2].toBool();
    if (!is_matrices(r.a) || !c[3].isNone() || (vectors && c[1].toBool() && rows_of(r.a) != columns_of(r.a)))
        return false;
    r.out = vectors ? c.output(LINALG_OUT, order::by_columns) : c.unwanted_output();
    r.values = c.output(LINALG_VALUES, order::by_rows);
    r.second = vectors ? c.output(LINALG_SECOND, c.on_gpu() ? order::by_rows : order::by_columns) : c.unwanted_output();
    return c.solve();
}

} // namespace linalg_backend
