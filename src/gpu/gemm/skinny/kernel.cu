// Products with few output tiles. k is cut until the GPU is full, and the parts are added in a fixed order.
#include "gpu/arch/dsmem.cuh"
#include "gpu/gemm/skinny/kernel.h"
#include "gpu/tile/main_loop.cuh"

namespace lg {
namespace {

constexpr int threads = LG_SKINNY_WARPS * warp_size;

#ifdef LG_HOPPER
// `sums` holds each part's tile. The blocks of a cluster share the outputs, and send each to its owner.
template <class T, class Sum>
LG_DEVICE void add_parts(const lg_skinny &work, const tile_span &span, int group, Sum *sums, int parts,
                         const inbox &shares) {
    const lg_gemm &p = work.problem;
    const int outputs = work.stream.rows * work.stream.columns;
    const int share = over(outputs, work.cluster);
    const int rank = blockIdx.x & (work.cluster - 1);
    const auto total = [](const Sum *first, int count, int stride) {
        Sum sum = *first;
#pragma unroll
        for (int i = 1; i < LG_SKINNY_WARPS; i++)
            sum += i < count ? first[i * stride] : 0;
        return sum;
    };
    if (work.cluster > 1) {
        auto *received = reinterpret_cast<Sum *>(shared_memory + work.inbox_start + LG_CHUNK);
        inbox::await_all_open();
#pragma unroll 1
        for (int output = threadIdx.x; output < outputs; output += threads)
            shares.send(over(output, share), received + rank * share + (output & (share - 1)),
                        total(sums + output, parts, outputs));
        shares.await();
        sums = received;
        parts = work.cluster;
    }
#pragma unroll 1
    for (int i = threadIdx.x; i < share; i += threads) {
        const int64_t row = span.row + ((rank * share + i) & (work.stream.rows - 1));
        const int64_t column = span.column + over(rank * share + i, work.stream.rows);
        if (row >= p.m || column >= p.n)
            continue;
        const Sum sum = total(sums + i, parts, share);
        if (work.groups == 1)
            output_tile<T>(p, {span.matrix, row, column}).store(0, 0, sum);
        else
            reinterpret_cast<Sum *>(
                work.partial_sums)[((span.matrix * p.n + column) * p.m + row) * work.groups + group] = sum;
    }
}
#endif

template <class T, int Rows, int Columns>
__global__ void __launch_bounds__(threads, 2) skinny_product([[maybe_unused]] LG_PARAMETER lg_skinny work) {
#ifdef LG_HOPPER
    using Sum = typename tensor_step<T>::sum_type;
    const inbox shares{{shared_address(shared_memory + work.inbox_start)}};
    if (work.cluster > 1)
        shares.open(work.stream.rows * work.stream.columns * sizeof(Sum));
    await_previous_kernel();
    unsigned tile = blockIdx.x;
    const int cut = take_remainder(tile, work.cuts);
    tile_span span;
    span.column = static_cast<int64_t>(take_remainder(tile, work.column_tiles)) * work.stream.columns;
    span.row = static_cast<int64_t>(take_remainder(tile, work.row_tiles)) * work.stream.rows;
    span.matrix = tile;
    span.first_depth = lg_min(cut * work.depth_per_block, work.problem.k);
    span.last_depth = lg_min(span.first_depth + work.depth_per_block, work.problem.k);

    const int warp = threadIdx.x / warp_size;
    const int tile_warps = work.row_warps * work.column_warps;
    const int part = over(warp, tile_warps);
    const int parts = over(LG_SKINNY_WARPS, tile_warps);
    warp_product<T, Rows, Columns> product{{warp & (work.row_warps - 1), work.row_warps},
                                           {over(warp & (tile_warps - 1), work.row_warps), work.column_warps},
                                           lg_unsigned_inputs(&work.problem)};
    stream_product<T>(work.problem, work.stream, span, part, parts, product);

    auto *sums = reinterpret_cast<Sum *>(shared_memory);
    product.for_each_sum([&](int row, int column, auto sum) {
        sums[(part * work.stream.columns + column) * work.stream.rows + row] = sum;
    });
    __syncthreads();
    add_parts<T>(work, span, over(cut, work.cluster), sums, parts, shares);
#endif
}

} // namespace
} // namespace lg

int lg_launch_skinny(const lg_skinny *work, void *stream) {
    using namespace lg;
    return with_element_or_byte_type(work->problem.input, [&](auto element) {
        using T = decltype(element);
#define KERNEL(rows, columns) skinny_product<T, rows, columns>,
        void (*const kernels[])(lg_skinny) = {LG_SKINNY_TILES(KERNEL)};
        const int64_t blocks = work->tiles * work->cluster * work->groups;
        return launch(kernels[work->tile], {blocks, threads, work->shared_bytes, work->cluster}, stream, *work);
    });
}
