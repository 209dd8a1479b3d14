// The classic tiled product, for any GPU: a block sums one tile of D, and its main loop brings the operands through
// shared memory with cp.async. It uses mma.sync where the dtype allows, and else the CUDA cores. There is no split-K,
// so every tile size adds an output's terms in the same order, which is what batch invariance rests on.
#include "gpu/gemm/tiles/kernel.h"
#include "gpu/tile/main_loop.cuh"

namespace lg {
namespace {

constexpr int threads = 256;

#if __CUDA_ARCH__ >= 800
constexpr bool has_tensor_cores = true;
#else
constexpr bool has_tensor_cores = false;
#endif

template <class T, int Rows, int Columns>
LG_DEVICE auto product_for([[maybe_unused]] const lg_gemm &p) {
    if constexpr (sizeof(T) < 4 && has_tensor_cores) {
        constexpr int down = Rows > Columns ? 4 : 2;
        constexpr int across = threads / warp_size / down;
        const int warp = threadIdx.x / warp_size;
        return warp_product<T, Rows / down, Columns / across>{
            {warp % down, down}, {warp / down, across}, lg_unsigned_inputs(&p)};
    } else {
        const int thread = threadIdx.x;
        return thread_product<T, Rows / 16, Columns / 16>{{thread % 16, 16}, {thread / 16, 16}};
    }
}

template <class T, int Rows, int Columns>
__global__ void __launch_bounds__(threads, 2) multiply_tile(LG_PARAMETER lg_tiles work) {
    await_previous_kernel();
    const lg_gemm &p = work.problem;
    unsigned matrix = blockIdx.x;
    const int64_t row = static_cast<int64_t>(take_remainder(matrix, work.row_tiles)) * Rows;
    const int64_t column = static_cast<int64_t>(take_remainder(matrix, work.column_tiles)) * Columns;
    auto product = product_for<T, Rows, Columns>(p);
    run_main_loop<T, 0, LG_TILES_STAGES>(p, work.stream, {matrix, row, column, 0, p.k}, 0, 1, product);
    const output_tile<T> output(p, {matrix, row, column});
    product.for_each_sum([&](int i, int j, compute_type<T> sum) { output.store(i, j, sum); });
}

} // namespace
} // namespace lg

int lg_launch_tiles(const lg_tiles *work, void *stream) {
    return lg::with_element_or_int8_type(work->problem.input, [&](auto element) {
        using T = std::conditional_t<sizeof element == 8, float, decltype(element)>;
#define KERNEL(rows, columns) lg::multiply_tile<T, (rows), (columns)>,
        void (*const kernels[])(lg_tiles) = {LG_TILES(KERNEL)};
        return lg::launch(kernels[work->tile], {work->blocks, lg::threads, LG_TILES_STAGES * work->stream.stage_bytes},
                          stream, *work);
    });
}
