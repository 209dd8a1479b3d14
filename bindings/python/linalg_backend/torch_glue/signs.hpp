// Gives the vectors of PyTorch's own eigh and svd the library's signs, so that they do not depend on who computed them.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

namespace linalg_backend {

inline bool has_real_elements(const at::Tensor &vectors) {
    return vectors.numel() > 0 && vectors.is_floating_point();
}

// Of the first element of the greatest magnitude along `axis`.
inline at::Tensor leading_signs(const at::Tensor &vectors, int64_t axis) {
    const at::Tensor leaders = vectors.gather(axis, vectors.abs().argmax(axis, true));
    return leaders.new_ones({}).copysign(leaders);
}

inline void sign_eigenvectors(c10::ArrayRef<c10::IValue> results) {
    const at::Tensor &vectors = results[1].toTensor();
    if (has_real_elements(vectors))
        vectors.mul_(leading_signs(vectors, -2));
}

// A full U or V has vectors beyond the rank, which have no partner.
inline void sign_singular_vectors(c10::ArrayRef<c10::IValue> results) {
    const at::Tensor &u = results[0].toTensor(), &vt = results[2].toTensor();
    if (!has_real_elements(u) || !has_real_elements(vt))
        return;
    const int64_t rank = results[1].toTensor().size(-1);
    const at::Tensor signs = leading_signs(vt, -1);
    vt.mul_(signs);
    u.narrow(-1, 0, rank).mul_(signs.narrow(-2, 0, rank).mT());
}

} // namespace linalg_backend
