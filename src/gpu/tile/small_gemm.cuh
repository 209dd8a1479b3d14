// The device side of small_gemm.h.
#pragma once

#include "gpu/runtime/kernel.cuh"
#include "gpu/tile/small_gemm.h"

namespace lg {

template <class T>
LG_DEVICE T *address_in(const lg_small_matrix &x, unsigned matrix, int row, int column) {
    return reinterpret_cast<T *>(x.data) + matrix * x.matrix_stride + (row * x.row_stride + column * x.column_stride);
}

template <class Sum>
__device__ __noinline__ void store_with_epilogue(const lg_gemm &p, Sum total, lg_place at) {
    finish_output(p, total, at, p.d.data + lg_offset_at(&p, &p.d, at) * lg_size_of(p.output));
}

} // namespace lg
