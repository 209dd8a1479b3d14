// Small products on the CUDA cores, straight from global memory. A thread sums a small tile of D over its share of k,
// and the threads of a tile add their sums by shuffles and through shared memory. A small call's time goes on fetching
// code and on each trip to memory, so the kernel is a few hundred instructions and stages nothing.
#include "gpu/gemm/direct/kernel.h"
#include "gpu/tile/small_gemm.cuh"

namespace lg {
namespace {

__device__ __noinline__ int zero_point_at(const lg_gemm &p, int side, lg_place at) {
    return lg_zero_point_at(&p, side, at);
}

// A row of A, or a column of B.
template <class T>
struct line {
    const T *data;
    int flip, zero_point; // of 8-bit inputs, as INT8

    line() = default;

    LG_DEVICE line(const lg_direct &work, int side, unsigned matrix, int row, int column)
        : data(side == LG_A ? address_in<T>(work.a, matrix, row, 0) : address_in<T>(work.b, matrix, 0, column)),
          flip(static_cast<int8_t>(work.flips[side])), zero_point(flip) {
        if (is_int8<T> && !work.product.plain)
            zero_point += zero_point_at(work.problem, side, {matrix, row, column});
    }

    LG_DEVICE T fetch(int offset, bool exists) const {
        return exists ? data[offset] : T{};
    }

    LG_DEVICE compute_type<T> widened(T element, bool exists) const {
        if constexpr (is_int8<T>)
            return exists ? (element ^ flip) - zero_point : 0;
        else
            return static_cast<compute_type<T>>(element);
    }
};

// Its rows interleave with its neighbours', so that a warp's accesses to D are contiguous. Rows and columns past the
// edge repeat the last one, and are dropped at the end.
template <class T, int Rows, int Columns, int Depth>
struct thread_tile {
    using Sum = compute_type<T>;
    const lg_direct &work;
    unsigned matrix;
    int first_row, first_column;
    Sum sum[Rows * Columns] = {};

    LG_DEVICE thread_tile(const lg_direct &work, unsigned index) : work(work), matrix(index) {
        first_row = take_remainder(matrix, work.band_height);
        first_column = take_remainder(matrix, work.column_tiles) * Columns;
        first_row += take_remainder(matrix, work.bands) * Rows * work.band_height.value;
    }

    LG_DEVICE int row(int i) const {
        return first_row + i * static_cast<int>(work.band_height.value);
    }

    LG_DEVICE void accumulate(int part, int parts) {
        line<T> a[Rows];
        line<T> b[Columns];
#pragma unroll
        for (int i = 0; i < Rows; i++)
            a[i] = {work, LG_A, matrix, min(row(i), work.product.m - 1), 0};
#pragma unroll
        for (int j = 0; j < Columns; j++)
            b[j] = {work, LG_B, matrix, 0, min(first_column + j, work.product.n - 1)};
#pragma unroll 1
        for (int first = part; first < work.product.k; first += Depth * parts)
            add_terms(a, b, first, parts, work.product.k);
    }

    LG_DEVICE void add_terms(const line<T> (&a)[Rows], const line<T> (&b)[Columns], int first, int step, int last) {
        T left[Depth][Rows];
        T right[Depth][Columns];
#pragma unroll
        for (int d = 0, depth = first; d < Depth; d++, depth += step) {
#pragma unroll
            for (int i = 0; i < Rows; i++)
                left[d][i] = a[i].fetch(depth * work.a.column_stride, depth < last);
#pragma unroll
            for (int j = 0; j < Columns; j++)
                right[d][j] = b[j].fetch(depth * work.b.row_stride, depth < last);
        }
#pragma unroll
        for (int d = 0; d < Depth; d++)
#pragma unroll
            for (int i = 0; i < Rows * Columns; i++)
                sum[i] += a[i % Rows].widened(left[d][i % Rows], true) *
                          b[i / Rows].widened(right[d][i / Rows], first + d * step < last);
    }

    // Among the threads whose indices differ only in the bits of `sharing`. The first of them gets the total.
    LG_DEVICE void add_parts(unsigned sharing) {
#pragma unroll 1
        for (unsigned bits = sharing % warp_size; bits != 0; bits &= bits - 1)
#pragma unroll
            for (Sum &mine : sum)
                mine += __shfl_xor_sync(whole_warp, mine, bits & -bits);
        if (sharing < warp_size)
            return;
        auto *shared = reinterpret_cast<Sum *>(shared_memory) + threadIdx.x;
#pragma unroll
        for (int i = 0; i < Rows * Columns; i++)
            shared[i * blockDim.x] = sum[i];
        __syncthreads();
        const unsigned warps = sharing / warp_size * warp_size;
#pragma unroll 2
        for (unsigned other = warps & -warps; (threadIdx.x & sharing) == 0 && other <= warps; other += warps & -warps)
#pragma unroll
            for (int i = 0; i < Rows * Columns; i++)
                sum[i] += shared[i * blockDim.x + other];
    }

    template <class Visit>
    LG_DEVICE void for_each_output(Visit visit) {
#pragma unroll
        for (int i = 0; i < Rows * Columns; i++) {
            const int down = row(i % Rows);
            const int across = first_column + i / Rows;
            if (down < work.product.m && across < work.product.n)
                visit(down, across, sum[i]);
        }
    }

    LG_DEVICE void store() {
        using Output = plain_output<T>;
        if (!work.product.plain) {
            for_each_output([&](int i, int j, Sum total) { store_with_epilogue(work.problem, total, {matrix, i, j}); });
            return;
        }
#pragma unroll
        for (Sum &total : sum)
            total *= is_int8<T> ? 1 : static_cast<Sum>(work.product.alpha);
        if (work.product.beta != 0)
            for_each_output([&](int i, int j, Sum &total) {
                total += static_cast<Sum>(work.product.beta) *
                         static_cast<Sum>(*address_in<Output>(work.product.c, matrix, i, j));
            });
        for_each_output([&](int i, int j, Sum total) {
            *address_in<Output>(work.product.d, matrix, i, j) = static_cast<Output>(total);
        });
    }
};

template <class T, int Rows, int Columns, int Depth>
__global__ void __launch_bounds__(LG_DIRECT_MOST_THREADS) multiply_directly(LG_PARAMETER lg_direct work) {
    const unsigned tile_mask = (1U << work.tile_bits) - 1;
    const unsigned index = blockIdx.x << work.tile_bits | (threadIdx.x >> work.near & tile_mask);
    const unsigned near_mask = (1U << work.near) - 1;
    const unsigned sharing = (blockDim.x - 1) & ~(tile_mask << work.near);
    thread_tile<T, Rows, Columns, Depth> mine(work, min(index, work.tiles - 1));
    await_previous_kernel();
    mine.accumulate((threadIdx.x & near_mask) | (threadIdx.x >> work.tile_bits & ~near_mask),
                    1 << (work.near + work.far));
    mine.add_parts(sharing);
    if ((threadIdx.x & sharing) == 0 && index < work.tiles)
        mine.store();
}

template <class T, int Rows, int Columns, int Depth>
cudaError_t launch_tile(const lg_direct &work, void *stream) {
    const int threads = 1 << (work.near + work.tile_bits + work.far);
    launch_shape shape{lg_ceil_div(work.tiles, 1 << work.tile_bits), threads};
    shape.shared_bytes = work.far > 0 ? threads * Rows * Columns * sizeof(compute_type<T>) : 0;
    return launch(multiply_directly<T, Rows, Columns, Depth>, shape, stream, work);
}

} // namespace
} // namespace lg

int lg_launch_direct(const lg_direct *work, void *stream) {
    return lg::with_element_or_int8_type(work->problem.input, [&](auto element) {
#define LAUNCHER(rows, columns, depth) lg::launch_tile<decltype(element), rows, columns, depth>,
        cudaError_t (*const launchers[])(const lg_direct &, void *) = {LG_DIRECT_TILES(LAUNCHER)};
        return launchers[work->tile](*work, stream);
    });
}
