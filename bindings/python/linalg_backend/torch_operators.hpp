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
    if (!a || !b || a->ndim != Axes || b->ndim != Axes || batch_of(a) != batch_of(b) || a->dtype > LINALG_BF16 ||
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
    const linalg_tensor *d = c.output(batch_of(a), {rows_of(a), columns_of(b)}, order::by_rows);
    return c.multiply(a, b, is_bias ? nullptr : term, d, options);
}

// The factorizations that return a matrix of a's shape, and info.
inline bool factor(call &c, linalg_operator op, bool upper, int check_errors, const char *name) {
    const linalg_tensor *a = c.input(0);
    if (!is_matrices(a))
        return false;
    const linalg_tensor *out = c.output(batch_of(a), {rows_of(a), columns_of(a)}, order::by_columns);
    const linalg_tensor *pivots =
        op == LINALG_GETRF ? c.output(batch_of(a), {std::min(rows_of(a), columns_of(a))}, order::by_rows, true)
                           : nullptr;
    const linalg_tensor *info = c.output(batch_of(a), {}, order::by_rows, true);
    const bool served = c.solve(
        op, [&](linalg_call &s) { s.a = a, s.out = out, s.pivots = pivots, s.info = info, s.triangle.upper = upper; });
    if (served && c[check_errors].toBool())
        at::_linalg_check_errors(c.outputs.back(), name, a->ndim == 2);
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

// Null unless one operand's batch is the other's, or is absent.
inline const linalg_tensor *solution_for(call &c, const linalg_tensor *a, const linalg_tensor *b, order layout) {
    if (!is_matrices(a) || !is_matrices(b) || (a->ndim > 2 && b->ndim > 2 && batch_of(a) != batch_of(b)))
        return nullptr;
    return c.output(batch_of(a->ndim > 2 ? a : b), {rows_of(b), columns_of(b)}, layout);
}

inline bool solve_triangular(call &c) {
    const linalg_tensor *a = c.input(0), *b = c.input(1);
    const linalg_tensor *x = solution_for(c, a, b, order::by_columns);
    const linalg_triangle triangle{c[2].toBool(), !c[3].toBool(), false, c[4].toBool()};
    return x && c.solve(LINALG_TRSM, [&](linalg_call &s) { s.a = a, s.b = b, s.out = x, s.triangle = triangle; });
}

// From the right, x * a = b is a^T * x^T = b^T.
inline bool lu_solve(call &c) {
    const linalg_tensor *factors = c.input(0), *pivots = c.input(1), *b = c.input(2);
    const bool left = c[3].toBool();
    const linalg_tensor *x = solution_for(c, factors, b, left ? order::by_columns : order::by_rows);
    linalg_tensor turned[2];
    return x && pivots && pivots->ndim == factors->ndim - 1 &&
           batch_of(factors) == c10::IntArrayRef(pivots->shape, pivots->ndim - 1) &&
           c.solve(LINALG_GETRS, [&](linalg_call &s) {
               turned[0] = transposed(*b), turned[1] = transposed(*x);
               s.a = factors, s.pivots = pivots, s.b = left ? b : &turned[0], s.out = left ? x : &turned[1];
               s.triangle.transpose = c[4].toBool() == left;
           });
}

inline bool qr(call &c) {
    const linalg_tensor *a = c.input(0), *q = nullptr;
    const std::string_view kind = c[1].toStringView();
    if (!is_matrices(a) || !(kind == "reduced" || kind == "r" || (kind == "complete" && rows_of(a) <= columns_of(a))))
        return false;
    const int64_t rank = std::min(rows_of(a), columns_of(a));
    kind == "r" ? c.unwanted_output() : void(q = c.output(batch_of(a), {rows_of(a), rank}, order::by_columns));
    const linalg_tensor *r = c.output(batch_of(a), {rank, columns_of(a)}, order::by_columns);
    return c.solve(LINALG_QR, [&](linalg_call &s) { s.a = a, s.out = q, s.second = r; });
}

// The library reads the lower triangle, and its vectors are rows.
inline bool eigh(call &c) {
    const linalg_tensor *a = c.input(0), *vectors = nullptr;
    const std::string_view triangle = c[1].toStringView();
    if (!is_matrices(a) || (triangle != "L" && triangle != "U"))
        return false;
    const linalg_tensor *values = c.output(batch_of(a), {rows_of(a)}, order::by_rows);
    c[2].toBool() ? void(vectors = c.output(batch_of(a), {rows_of(a), columns_of(a)}, order::by_columns))
                  : c.unwanted_output();
    linalg_tensor turned[2];
    return c.solve(LINALG_SYEVD, [&](linalg_call &s) {
        turned[0] = transposed(*a), turned[1] = transposed(vectors ? *vectors : *a);
        s.a = triangle == "U" ? &turned[0] : a, s.out = vectors ? &turned[1] : nullptr, s.values = values;
    });
}

inline bool svd(call &c) {
    const linalg_tensor *a = c.input(0), *u = nullptr, *vt = nullptr;
    const bool vectors = c[2].toBool();
    if (!is_matrices(a) || !c[3].isNone() || (vectors && c[1].toBool() && rows_of(a) != columns_of(a)))
        return false;
    const int64_t rank = std::min(rows_of(a), columns_of(a));
    vectors ? void(u = c.output(batch_of(a), {rows_of(a), rank}, order::by_columns)) : c.unwanted_output();
    const linalg_tensor *values = c.output(batch_of(a), {rank}, order::by_rows);
    vectors ? void(vt = c.output(batch_of(a), {rank, columns_of(a)}, c.on_gpu() ? order::by_rows : order::by_columns))
            : c.unwanted_output();
    return c.solve(LINALG_GESVD, [&](linalg_call &s) { s.a = a, s.out = u, s.second = vt, s.values = values; });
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
