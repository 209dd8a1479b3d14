#include "gpu/kernels/box.cuh"
#include "gpu/kernels/columns.h"

namespace lg {
namespace {

constexpr int threads = 256;

template <class Element>
__global__ void __launch_bounds__(threads) gather_columns(LG_PARAMETER lg_gather work) {
    constexpr int size = sizeof(Element);
    constexpr int per_chunk = LG_CHUNK / size;
    constexpr int width = LG_GATHER_BYTES / size;
    await_previous_kernel();
    unsigned matrix = blockIdx.x;
    const int64_t column = static_cast<int64_t>(take_remainder(matrix, work.column_blocks)) * width;
    const int64_t row = static_cast<int64_t>(take_remainder(matrix, work.row_blocks)) * LG_GATHER_ROWS;
    const auto corner_of = [&](const lg_matrix &x) {
        return x.data + (matrix * x.batch_strides[0] + lg_element_offset(&x, row, column)) * size;
    };
    const staged_box box(work.box, corner_of(work.from), lg_min(LG_GATHER_ROWS, work.from_rows - row),
                         lg_min(width, work.from_columns - column), 1);
    if (box.rows > 0 && box.columns > 0)
        box.fetch<size>();
    commit_copies();
    await_copies();
    __syncthreads();

    // A pair of lanes writes a whole sector; more than a pair would read from the same bank.
    for (int index = threadIdx.x; index < width * LG_GATHER_ROWS / per_chunk; index += threads) {
        const int j = index / 2 % width;
        const int first = (index / 2 / width * 2 + index % 2) * per_chunk;
        const int left = j < box.columns ? box.rows - first : 0;
        const char *from = shared_memory + box.at(first, j, 0);
        __align__(LG_CHUNK) Element chunk[per_chunk];
#pragma unroll
        for (int i = 0; i < per_chunk; i++)
            chunk[i] = i < left ? *reinterpret_cast<const Element *>(from + i * work.box.axis_pitch[0]) : 0;
        if (row + first < work.rows && column + j < work.columns)
            *reinterpret_cast<uint4 *>(corner_of(work.to) + (first + j * work.to.column_stride) * size) =
                *reinterpret_cast<const uint4 *>(chunk);
    }
}

// A warp for each column. Flipping the top bits makes signed bytes unsigned.
__global__ void __launch_bounds__(threads) sum_columns(LG_PARAMETER lg_column_sums work) {
    await_previous_kernel();
    const int64_t index = (static_cast<int64_t>(blockIdx.x) * threads + threadIdx.x) / warp_size;
    if (index >= work.columns * work.count)
        return;
    const char *column = work.from.data + index / work.columns * work.from.batch_strides[0] +
                         index % work.columns * work.from.column_stride;
    const unsigned flip = work.is_signed ? 0x80808080 : 0;
    const int rows = work.rows;
    const int lane = threadIdx.x % warp_size;
    unsigned sum = lane < rows % LG_CHUNK ? static_cast<uint8_t>(column[rows / LG_CHUNK * LG_CHUNK + lane] ^ flip) : 0;
#pragma unroll 4
    for (int chunk = lane; chunk < rows / LG_CHUNK; chunk += warp_size) {
        const uint4 bytes = __ldg(reinterpret_cast<const uint4 *>(column) + chunk);
        sum += __vsadu4(bytes.x ^ flip, 0) + __vsadu4(bytes.y ^ flip, 0) + __vsadu4(bytes.z ^ flip, 0) +
               __vsadu4(bytes.w ^ flip, 0);
    }
    sum = warp_sum(sum);
    if (lane == 0)
        work.sums[index] = sum - (work.is_signed ? 128 * rows : 0);
}

} // namespace
} // namespace lg

int lg_launch_gather(const lg_gather *work, void *stream) {
    using namespace lg;
    const int size = work->element_bytes;
    const auto kernel = size == 1   ? gather_columns<uint8_t>
                        : size == 2 ? gather_columns<uint16_t>
                        : size == 4 ? gather_columns<uint32_t>
                                    : gather_columns<uint64_t>;
    return launch(kernel, {work->blocks, threads, work->shared_bytes}, stream, *work);
}

int lg_launch_column_sums(const lg_column_sums *work, void *stream) {
    using namespace lg;
    return launch(sum_columns, {lg_ceil_div(work->columns * work->count, threads / warp_size), threads}, stream, *work);
}
