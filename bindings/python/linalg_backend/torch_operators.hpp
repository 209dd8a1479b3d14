// Each operator that the library can serve, in the library's terms. A function returns false to decline a call.
#pragma once

#include "torch_call.hpp"
#include "torch_settings.hpp"
#include "torch_signs.hpp"

#include <ATen/ops/_linalg_check_errors.h>

namespace linalg_backend {

inline c10::IntArrayRef batch_of(const linalg_tensor *x) {
    return {x->shape, static_cast<size_t>(x->ndim - 2)};
}

inline int64_t rows_of(const linalg_tensor *x) {
    return x->shape[x->ndim - 2];
}

inline int64_t columns_of(const linalg_tensor *x) {
    return x->shape[x->ndim - 1];
}

inline bool is_matrices(const linalg_tensor *x) {
    return x && x->ndim >= 2;
}

// mm and bmm, or with `Adds` addmm and baddbmm.
template <int Axes, bool Adds>
bool product(call &c) {
    const linalg_tensor *a = c.input(Adds), *b = c.input(Adds + 1), *term = Adds ? c.input(0) : nullptr;
    if (!a || !b || a->ndim != Axes || b->ndim != Axes || batch_of(a) != batch_of(b) || a->dtype == LINALG_I32 ||
        b->dtype != a->dtype)
        return false;
    if (Adds && (!term || term->ndim > Axes || term->dtype != a->dtype || c[3].toScalar().isComplex() ||
                 c[4].toScalar().isComplex()))
        return false;
    const double beta = Adds ? c[3].toScalar().toDouble() : 0;
    const double alpha = Adds ? c[4].toScalar().toDouble() : 1;
    const bool is_bias = Adds && beta == 1 && term->ndim == 1 && term->shape[0] == columns_of(b);
    // Only the batch-invariant routes promise never to split k, and they are no faster than PyTorch's.
    const bool whole_k = c.on_gpu() && forbids_split_k(a->dtype);
    if (whole_k && current_mode != mode::always)
        return false;
    linalg_gemm_options options{sizeof options, &alpha, is_bias ? nullptr : &beta};
    options.bias = is_bias ? term : nullptr;
    options.batch_invariant = whole_k;
    options.precision =
        c.on_gpu() && a->dtype == LINALG_F32 && allows_tf32() ? LINALG_PRECISION_TF32 : LINALG_PRECISION_DEFAULT;
    c.request = {sizeof c.request, LINALG_GEMM, a, b};
    c.request.c = is_bias ? nullptr : term;
    c.request.options = &options;
    c.request.out = c.output(LINALG_OUT, order::by_rows);
    return c.multiply();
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

// From the right, x * a = b is a^T * x^T = b^T.
inline bool lu_solve(call &c) {
    const bool left = c[3].toBool();
    linalg_call &r = c.request = {sizeof r, LINALG_GETRS, c.input(0), c.input(2, !left)};
    r.pivots = c.input(1);
    r.triangle.transpose = c[4].toBool() == left;
    r.out = c.output(LINALG_OUT, left ? order::by_columns : order::by_rows, !left);
    return have_one_batch(r.a, r.b) && r.pivots && r.pivots->ndim == r.a->ndim - 1 &&
           batch_of(r.a) == c10::IntArrayRef(r.pivots->shape, r.pivots->ndim - 1) && c.solve();
}

inline bool qr(call &c) {
    linalg_call &r = c.request = {sizeof r, LINALG_QR, c.input(0)};
    const std::string_view kind = c[1].toStringView();
    if (!is_matrices(r.a) ||
        !(kind == "reduced" || kind == "r" || (kind == "complete" && rows_of(r.a) <= columns_of(r.a))))
        return false;
    r.out = kind == "r" ? c.unwanted_output() : c.output(LINALG_OUT, order::by_columns);
    r.second = c.output(LINALG_SECOND, order::by_columns);
    return c.solve();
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

struct replacement {
    const char *name, *out_overload;
    bool (*serve)(call &);
    bool has_in_place;
    void (*conform)(
        c10::ArrayRef<c10::IValue> results); // makes the original's results follow the library's conventions
};

// PyTorch builds solve, det and slogdet from lu_factor_ex and lu_solve.
constexpr replacement replacements[] = {{"mm", "out", product<2, false>},
                                        {"bmm", "out", product<3, false>},
                                        {"addmm", "out", product<2, true>, true},
                                        {"baddbmm", "out", product<3, true>, true},
                                        {"linalg_cholesky_ex", "L", cholesky},
                                        {"linalg_lu_factor_ex", "out", lu},
                                        {"linalg_lu_solve", "out", lu_solve},
                                        {"linalg_inv_ex", "inverse", inverse},
                                        {"linalg_solve_triangular", "out", solve_triangular},
                                        {"linalg_qr", "out", qr},
                                        {"_linalg_eigh", "eigenvalues", eigh, false, sign_eigenvectors},
                                        {"_linalg_svd", "U", svd, false, sign_singular_vectors}};

} // namespace linalg_backend
