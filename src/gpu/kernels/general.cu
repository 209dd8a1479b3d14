// A plain tiled product with 64-bit indices throughout. It assumes nothing about strides or the GPU.
#include "gpu/kernels/common.cuh"
#include "gpu/kernels/general.h"

namespace lg {
namespace {

constexpr int tile = LG_GENERAL_TILE;
constexpr int depth = LG_GENERAL_DEPTH;
constexpr int per_thread = 4;
constexpr int threads_across = tile / per_thread;
constexpr int threads = threads_across * threads_across;

// `tile` rows of A, or columns of B.
template <class T>
struct strip {
    const char *data;
    int64_t side_stride, depth_stride, side_left;

    // Neighbouring threads follow the smaller stride.
    LG_DEVICE void fetch(int64_t first_depth, int64_t k, compute_type<T> (&panel)[depth][tile + 1]) const {
        const bool along_depth = lg_abs(depth_stride) < lg_abs(side_stride);
#pragma unroll
        for (int step = 0; step < tile * depth / threads; step++) {
            const int index = step * threads + static_cast<int>(threadIdx.x);
            const int side = along_depth ? index / depth : index % tile;
            const int deep = along_depth ? index % depth : index / tile;
            const int64_t offset = side * side_stride + (first_depth + deep) * depth_stride;
            const bool inside = side < side_left && first_depth + deep < k;
            panel[deep][side] = inside ? load<T>(data + offset * static_cast<int64_t>(sizeof(T))) : 0;
        }
    }
};

template <class T>
LG_DEVICE void multiply_tile(const lg_gemm &p, int64_t matrix, int64_t first_row, int64_t first_column) {
    __shared__ compute_type<T> a_panel[depth][tile + 1];
    __shared__ compute_type<T> b_panel[depth][tile + 1];
    const strip<T> a{element_address<T>(p, p.a, matrix, first_row, 0), p.a.row_stride, p.a.column_stride,
                     p.m - first_row};
    const strip<T> b{element_address<T>(p, p.b, matrix, 0, first_column), p.b.column_stride, p.b.row_stride,
                     p.n - first_column};
    const int row = static_cast<int>(threadIdx.x) % threads_across;
    const int column = static_cast<int>(threadIdx.x) / threads_across;

    compute_type<T> sum[per_thread][per_thread] = {};
    for (int64_t first_depth = 0; first_depth < p.k; first_depth += depth) {
        a.fetch(first_depth, p.k, a_panel);
        b.fetch(first_depth, p.k, b_panel);
        __syncthreads();
#pragma unroll
        for (int deep = 0; deep < depth; deep++)
#pragma unroll
            for (int i = 0; i < per_thread; i++)
#pragma unroll
                for (int j = 0; j < per_thread; j++)
                    sum[i][j] += a_panel[deep][row + i * threads_across] * b_panel[deep][column + j * threads_across];
        __syncthreads();
    }

    const epilogue<T> finish(p);
    const int64_t size = finish.output_bytes();
    const char *c = element_address<T>(p, p.c, matrix, first_row + row, first_column + column, size);
    char *d = element_address<T>(p, p.d, matrix, first_row + row, first_column + column, size);
#pragma unroll
    for (int j = 0; j < tile; j += threads_across)
#pragma unroll
        for (int i = 0; i < tile; i += threads_across)
            if (row + i < a.side_left && column + j < b.side_left)
                finish.store(sum[i / threads_across][j / threads_across], c + lg_element_offset(&p.c, i, j) * size,
                             d + lg_element_offset(&p.d, i, j) * size);
}

template <class T>
__global__ void __launch_bounds__(threads) general_product(LG_PARAMETER lg_gemm p) {
    const int64_t row_tiles = lg_ceil_div(p.m, tile);
    const int64_t column_tiles = lg_ceil_div(p.n, tile);
    const int64_t tiles = lg_general_tiles(&p);
    for (int64_t index = blockIdx.x; index < tiles; index += gridDim.x)
        multiply_tile<T>(p, index / row_tiles / column_tiles, index % row_tiles * tile,
                         index / row_tiles % column_tiles * tile);
}

} // namespace
} // namespace lg

int lg_launch_general(const lg_gemm *problem, void *stream) {
    const int64_t blocks = lg_min(lg_general_tiles(problem), 1 << 20);
    return lg::with_element_type(problem->input, [&](auto element) {
        return lg::launch(lg::general_product<decltype(element)>, {blocks, lg::threads}, stream, *problem);
    });
}
