// The fallback product: each block sums a square tile on the CUDA cores, with 64-bit indices throughout. It assumes
// nothing about strides or the GPU, so every valid call has a route.
#include "gpu/gemm/general/kernel.h"
#include "gpu/runtime/kernel.cuh"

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
    const lg_gemm &p;
    int side;
    lg_place corner;

    LG_DEVICE compute_type<T> element(int64_t offset, int line) const {
        if constexpr (std::is_same_v<T, float>)
            return p.input == p.b_input ? load<T>(data + offset * 4)
                                        : static_cast<float>(lg_load(side == LG_A ? p.input : p.b_input, data, offset));
        else if constexpr (sizeof(T) > 1)
            return load<T>(data + offset * static_cast<int64_t>(sizeof(T)));
        else
            return ((side == LG_A ? p.input : p.b_input) == LINALG_I8 ? load<int8_t>(data + offset)
                                                                      : load<uint8_t>(data + offset)) -
                   lg_zero_point_at(&p, side,
                                    {corner.matrix, corner.row + (side == LG_A ? line : 0),
                                     corner.column + (side == LG_A ? 0 : line)});
    }

    // Neighbouring threads follow the smaller stride.
    LG_DEVICE void fetch(int64_t first_depth, int64_t k, compute_type<T> (&panel)[depth][tile + 1]) const {
        const bool along_depth = lg_abs(depth_stride) < lg_abs(side_stride);
#pragma unroll
        for (int step = 0; step < tile * depth / threads; step++) {
            const int index = step * threads + static_cast<int>(threadIdx.x);
            const int line = along_depth ? index / depth : index % tile;
            const int deep = along_depth ? index % depth : index / tile;
            const int64_t offset = line * side_stride + (first_depth + deep) * depth_stride;
            const bool inside = line < side_left && first_depth + deep < k;
            panel[deep][line] = inside ? element(offset, line) : 0;
        }
    }
};

template <class Sum>
LG_DEVICE Sum with_weights_scale(const lg_gemm &p, Sum sum, lg_place at) {
    if constexpr (std::is_same_v<Sum, float>)
        if (lg_has_int8_weights(&p) && at.row < p.m && at.column < p.n)
            return sum * lg_scale_at(&p, lg_side_of_weights(&p), at);
    return sum;
}

template <class T>
LG_DEVICE void multiply_tile(const lg_gemm &p, int64_t matrix, int64_t first_row, int64_t first_column) {
    __shared__ compute_type<T> a_panel[depth][tile + 1];
    __shared__ compute_type<T> b_panel[depth][tile + 1];
    const strip<T> a{p.a.data + lg_offset_at(&p, &p.a, {matrix, first_row, 0}) * lg_size_of(p.input),
                     p.a.row_stride,
                     p.a.column_stride,
                     p.m - first_row,
                     p,
                     LG_A,
                     {matrix, first_row, first_column}};
    const strip<T> b{p.b.data + lg_offset_at(&p, &p.b, {matrix, 0, first_column}) * lg_size_of(p.b_input),
                     p.b.column_stride,
                     p.b.row_stride,
                     p.n - first_column,
                     p,
                     LG_B,
                     {matrix, first_row, first_column}};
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

    const output_tile<T> output(p, {matrix, first_row + row, first_column + column});
#pragma unroll
    for (int j = 0; j < per_thread; j++)
#pragma unroll
        for (int i = 0; i < per_thread; i++)
            output.store(i * threads_across, j * threads_across,
                         with_weights_scale(p, sum[i][j],
                                            {matrix, output.corner.row + i * threads_across,
                                             output.corner.column + j * threads_across}));
}

template <class T>
__global__ void __launch_bounds__(threads) general_product(LG_PARAMETER lg_gemm p) {
    await_previous_kernel();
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
    return lg::with_element_or_int8_type(lg_mixes_inputs(problem) ? LINALG_F32 : problem->input, [&](auto element) {
        return lg::launch(lg::general_product<decltype(element)>, {blocks, lg::threads}, stream, *problem);
    });
}
