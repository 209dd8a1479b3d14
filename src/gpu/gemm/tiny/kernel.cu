// Products with a short k, which are bound by memory. A block loads one shared-memory tile of each input, which may
// span many matrices, multiplies, and stores one tile. Many blocks share a multiprocessor, so some are always waiting
// for memory while others compute.
#include "gpu/gemm/tiny/kernel.h"
#include "gpu/tile/tile_product.cuh"

namespace lg {
namespace {

constexpr int threads = 128;

template <class T, class Product, bool Fuses>
__global__ void __launch_bounds__(threads, sizeof(typename Product::sum_type) == 8 ? 6 : 8)
    tiny_products(LG_PARAMETER lg_tiny work) {
    await_previous_kernel();
    const lg_gemm &p = work.problem;
    unsigned group = blockIdx.x;
    const int64_t row = static_cast<int64_t>(take_remainder(group, work.row_blocks)) * work.rows;
    const int64_t column = static_cast<int64_t>(take_remainder(group, work.column_blocks)) * work.columns;
    const int64_t outer = take_remainder(group, work.outer_matrices);
    const int64_t inner = static_cast<int64_t>(group) * work.matrices;
    const int64_t first = outer * p.batch.shape[0] + inner;
    const int rows = static_cast<int>(lg_min(work.rows, p.m - row));
    const int columns = static_cast<int>(lg_min(work.columns, p.n - column));
    const int matrices = static_cast<int>(lg_min(work.matrices, p.batch.shape[0] - inner));
    const int k = static_cast<int>(p.k);

    const staged_tile a(work.a, element_address<T>(p, p.a, first, row, 0), rows, k, matrices);
    const staged_tile b(work.b, element_address<T>(p, p.b, first, 0, column), k, columns, matrices);
    if (k > 0) {
        a.fetch<sizeof(T)>();
        b.fetch<sizeof(T)>();
    }
    using Sum = typename Product::sum_type;
    constexpr bool simple = !Fuses;
    const int size = simple ? sizeof(T) : lg_size_of(p.output);
    const auto alpha = static_cast<Sum>(p.alpha);
    const auto beta = static_cast<Sum>(p.beta);
    const staged_tile c(work.c, element_address<T>(p, p.c, first, row, column), rows, columns, matrices);
    const staged_tile d(work.d, p.d.data + lg_offset_at(&p, &p.d, {first, row, column}) * size, rows, columns,
                        matrices);
    if (simple && beta != 0)
        c.fetch<sizeof(T)>();
    commit_copies();
    await_copies();
    __syncthreads();

    const int row_tiles = static_cast<int>(work.row_tiles.value);
    const int column_tiles = static_cast<int>(work.column_tiles.value);
    const unsigned tiles = row_tiles * column_tiles * matrices;
    for (unsigned index = threadIdx.x / Product::threads; index < tiles; index += threads / Product::threads) {
        unsigned matrix = index;
        Product product{{take_remainder(matrix, work.row_tiles), row_tiles},
                        {take_remainder(matrix, work.column_tiles), column_tiles}};
        product.aim(left_operand(a, matrix), right_operand(b, matrix), 0);
        product.accumulate(0, k);
        const auto for_each_output = [&](auto store) {
            product.for_each_sum([&](int i, int j, Sum sum) {
                if (i < rows && j < columns)
                    store(i, j, sum, shared_memory + d.at(i, j, matrix));
            });
        };
        if (simple && beta == 0)
            for_each_output(
                [&](int, int, Sum sum, char *to) { *reinterpret_cast<T *>(to) = static_cast<T>(alpha * sum); });
        else if (simple)
            for_each_output([&](int i, int j, Sum sum, char *to) {
                *reinterpret_cast<T *>(to) = static_cast<T>(
                    fma(beta, static_cast<Sum>(load<T>(shared_memory + c.at(i, j, matrix))), alpha * sum));
            });
        else
            for_each_output([&](int i, int j, Sum sum, char *to) {
                finish_output(p, sum, {first + matrix, row + i, column + j}, to);
            });
    }
    __syncthreads();
    size == sizeof(T) ? d.write_back<sizeof(T)>() : d.write_back<is_16_bit<T> ? 4 : 2>();
}

template <class T, int Rows, int Columns, bool TensorCores>
using product = std::conditional_t<TensorCores, warp_product<T, Rows, Columns>, thread_product<T, Rows, Columns>>;

} // namespace
} // namespace lg

int lg_launch_tiny(const lg_tiny *work, void *stream) {
    return lg::with_element_type(work->problem.input, [&](auto element) {
        using T = decltype(element);
#define KERNEL(rows, columns, tensor_cores, fuses)                                                                     \
    lg::tiny_products<T, lg::product<T, (rows), (columns), (tensor_cores)>, (fuses)>,
        void (*const kernels[])(lg_tiny) = {LG_TINY_TILES(KERNEL)};
        return lg::launch(kernels[work->tile], {work->blocks, lg::threads, work->shared_bytes}, stream, *work);
    });
}
