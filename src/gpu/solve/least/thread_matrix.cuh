// Moves a matrix between global memory and its thread's registers. A whole warp calls each function.
#pragma once

#include "gpu/runtime/kernel.cuh"
#include "gpu/solve/least/kernels.h"
#include "ops/solve/passes.h"

namespace lg {

// What exists of an operand, and counts. The rest of a thread's N x N elements are zero.
struct least_shape {
    int rows, columns;
    lg_band band;

    LG_DEVICE bool has(int row, int column) const {
        return row < rows && column < columns && lg_in_band(band, row, column);
    }
};

template <class Stored, int N>
struct least_mover {
    using real = compute_type<Stored>;
    const lg_least &work;
    unsigned thread, matrix;
    int side;

    explicit LG_DEVICE least_mover(const lg_least &work)
        : work(work), thread(blockIdx.x * LG_LEAST_THREADS + threadIdx.x), matrix(min(thread, work.threads - 1)),
          side(take_remainder(matrix, work.threads_each)) {}

    LG_DEVICE bool exists() const {
        return thread < work.threads;
    }

    LG_DEVICE Stored &element(const lg_matrix &x, int64_t row, int64_t column) const {
        return reinterpret_cast<Stored *>(x.data)[matrix * x.batch_strides[0] + lg_element_offset(&x, row, column)];
    }

    LG_DEVICE void load(const lg_matrix &x, least_shape shape, real (&a)[N][N]) const {
        const auto widened = [](const Stored &from, bool wanted) {
            return static_cast<real>(wanted ? from : Stored{});
        };
        if (!by_warps()) {
            for_each_place([&](int i, int j) { a[i][j] = widened(element(x, i, j), shape.has(i, j)); });
            return;
        }
        real loaded[turns];
        across_warp(x, shape,
                    [&](int turn, Stored *global, real *, bool wanted) { loaded[turn] = widened(*global, wanted); });
        across_warp(x, shape, [&](int turn, Stored *, real *shared, bool) { *shared = loaded[turn]; });
        __syncwarp();
        for_each_place([&](int i, int j) { a[i][j] = *place_of(threadIdx.x, i, j); });
    }

    // `value` gives each element from its row and column.
    template <class Value>
    LG_DEVICE void store(const lg_matrix &x, int rows, int columns, Value value) const {
        const least_shape shape{rows, columns, {-N, N}};
        __syncwarp(); // an output may take A's place
        if (!by_warps()) {
            for_each_place([&](int i, int j) {
                if (exists() && shape.has(i, j))
                    element(x, i, j) = static_cast<Stored>(value(i, j));
            });
            return;
        }
        for_each_place([&](int i, int j) { *place_of(threadIdx.x, i, j) = value(i, j); });
        __syncwarp();
        across_warp(x, shape, [](int, Stored *global, const real *shared, bool wanted) {
            if (wanted)
                *global = static_cast<Stored>(*shared);
        });
    }

    template <class Visit>
    static LG_DEVICE void for_each_place(Visit visit) {
#pragma unroll
        for (int i = 0; i < N * N; i++)
            visit(i / N, i % N);
    }

private:
    static constexpr int at_once = warp_size / (N * N); // matrices, when a warp moves them
    static constexpr int turns = (warp_size + at_once - 1) / at_once;

    LG_DEVICE bool by_warps() const {
        return N > 1 && work.by_warps;
    }

    // The odd pitch keeps the banks apart.
    static LG_DEVICE real *place_of(int owner, int row, int column) {
        return reinterpret_cast<real *>(shared_memory) + owner * (N * N | 1) + row * N + column;
    }

    // Neighbouring lanes take neighbouring elements of the warp's matrices.
    template <class Visit>
    LG_DEVICE void across_warp(const lg_matrix &x, least_shape shape, Visit visit) const {
        const int lane = threadIdx.x % warp_size;
        const bool by_rows = lg_abs(x.column_stride) < lg_abs(x.row_stride);
        const int row = by_rows ? lane / N % N : lane % N;
        const int column = by_rows ? lane % N : lane / N % N;
        const int first = lane / (N * N);
        const int matrices =
            shape.has(row, column) ? min(static_cast<int>(work.threads - (thread - lane)), warp_size) : 0;
        Stored *global = reinterpret_cast<Stored *>(x.data) + (thread - lane + first) * x.batch_strides[0] +
                         lg_element_offset(&x, row, column);
#pragma unroll
        for (int turn = 0; turn < turns; turn++, global += at_once * x.batch_strides[0]) {
            const int owner = first + turn * at_once;
            if (warp_size % (N * N) == 0 || (first < at_once && owner < warp_size))
                visit(turn, global, place_of(threadIdx.x - lane + owner, row, column), owner < matrices);
        }
    }
};

// `kernel_for` takes an element and a side as a constant.
template <class Choose>
cudaError_t launch_least(const lg_least &work, void *stream, Choose kernel_for) {
    const lg_solver &p = work.problem;
    return with_element_type(p.input, [&](auto element) {
        void (*const kernels[LG_LEAST_SIDE])(lg_least) = {kernel_for(element, std::integral_constant<int, 1>{}),
                                                          kernel_for(element, std::integral_constant<int, 2>{}),
                                                          kernel_for(element, std::integral_constant<int, 3>{}),
                                                          kernel_for(element, std::integral_constant<int, 4>{})};
        const int side = static_cast<int>(lg_max(p.m, p.n));
        const int bytes = LG_LEAST_THREADS * (side * side | 1) * sizeof(compute_type<decltype(element)>);
        return launch(kernels[side - 1],
                      {lg_ceil_div(work.threads, LG_LEAST_THREADS), LG_LEAST_THREADS, work.by_warps ? bytes : 0},
                      stream, work);
    });
}

} // namespace lg
