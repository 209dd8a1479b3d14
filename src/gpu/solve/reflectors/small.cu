// geqrf, orgqr and ormqr of small matrices, with a block for each. It works in shared memory where that has room.
#include "gpu/solve/reflectors/reflector.cuh"

namespace lg {
namespace {

struct small_reflections {
    lg_step step;
    int lanes;
};

// Between a matrix and its column-major copy, along the matrix's smaller stride.
template <class T>
LG_DEVICE void copy_matrix(strided<T> to, strided<T> from, const lg_matrix &global, int rows, int columns) {
    const bool by_rows = lg_abs(global.column_stride) < lg_abs(global.row_stride);
    const unsigned length = by_rows ? columns : rows;
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < static_cast<unsigned>(rows * columns); i += blockDim.x) {
        const unsigned row = by_rows ? i / length : i % length;
        const unsigned column = by_rows ? i % length : i / length;
        to(row, column) = from(row, column);
    }
}

template <class T>
LG_DEVICE void form_q(const column_groups &g, strided<T> a, int rows, int columns, int reflectors, const T *tau) {
    g.for_each_column(reflectors, columns, [&](int64_t column, bool exists) {
        for (int row = g.lane; exists && row < rows; row += g.lanes)
            a(row, column) = row == column;
    });
    for (int j = reflectors - 1; j >= 0; j--) {
        const reflector<T> h{a, j, rows, tau[j]};
        g.sync();
        h.apply(g, a, j + 1, columns);
        g.sync();
        for (int row = g.thread; row < rows; row += g.threads)
            a(row, j) = (row == j) - (row < j ? 0 : h.tau * h.v(row));
    }
}

__host__ __device__ int pitch_for(int64_t rows) {
    return static_cast<int>(rows) | 1;
}

template <class T, bool IsStaged>
__global__ void __launch_bounds__(512) reflect_small(LG_PARAMETER small_reflections work) {
    const lg_step &s = work.step;
    const column_groups g(work.lanes, 1);
    const int m = static_cast<int>(s.m);
    const int n = static_cast<int>(s.n);
    const int columns = static_cast<int>(lg_columns_of(&s));
    await_previous_kernel();
    for (int64_t matrix = blockIdx.x; matrix < s.count; matrix += gridDim.x) {
        T *tau = reinterpret_cast<T *>(s.values) + matrix * s.values_apart;
        const auto in_global = strided<T>::of(s.x, matrix);
        const auto x = IsStaged ? strided<T>{reinterpret_cast<T *>(shared_memory), 1, pitch_for(m)} : in_global;
        if (IsStaged)
            copy_matrix(x, in_global, s.x, m, columns);
        __syncthreads();
        if (s.kind == LG_GEQRF)
            factor_unblocked(g, x, m, n, tau);
        else if (s.kind == LG_ORGQR)
            form_q(g, x, m, n, static_cast<int>(s.k), tau);
        else
            apply_unblocked(g, strided<T>::of(s.a, matrix), m, n, tau, x, columns, s.triangle.transpose);
        __syncthreads();
        if (IsStaged)
            copy_matrix(in_global, x, s.x, m, columns);
        __syncthreads();
    }
}

} // namespace
} // namespace lg

int lg_launch_small_reflections(const lg_step *step, const lg_gpu_model *gpu, void *stream) {
    using namespace lg;
    const int64_t bytes = pitch_for(step->m) * lg_columns_of(step) * lg_size_of(step->dtype);
    const bool is_staged = bytes <= gpu->shared_bytes;
    void (*const kernels[2][2])(small_reflections) = {{reflect_small<float, false>, reflect_small<float, true>},
                                                      {reflect_small<double, false>, reflect_small<double, true>}};
    return launch(kernels[step->dtype == LINALG_F64][is_staged],
                  {lg_min(step->count, 256 * gpu->multiprocessors), lg_reflecting_threads(step->m, lg_columns_of(step)),
                   is_staged ? static_cast<int>(bytes) : 0},
                  stream, small_reflections{*step, lg_lanes_for(step->m)});
}
