// Transposes an operand into aligned K-major columns, through registers, and sums 8-bit columns for zero points.
#include "gpu/tile/column_kernels.h"
#include "gpu/tile/fragment_load.cuh"

namespace lg {
namespace {

constexpr int threads = 256;

template <int Size>
__global__ void __launch_bounds__(threads) gather_columns(LG_PARAMETER lg_gather work) {
    unsigned matrix = blockIdx.x * (threads / warp_size) + threadIdx.x / warp_size;
    await_previous_kernel();
    if (matrix >= work.warps)
        return;
    int64_t column = take_remainder(matrix, work.strip_width);
    const int64_t byte = static_cast<int64_t>(take_remainder(matrix, work.strip_height)) * LG_GATHER_WARP_BYTES +
                         threadIdx.x % 4 * LG_CHUNK;
    const int64_t row = byte / Size;
    column += static_cast<int64_t>(take_remainder(matrix, work.strips)) * work.strip_width.value;
    column = column * LG_GATHER_WARP_COLUMNS + threadIdx.x % warp_size / 4 * LG_GATHER_COLUMNS;
    const lg_fragment_source &x = work.from;
    const int filled = static_cast<int>(lg_min(work.from_columns - column, LG_GATHER_COLUMNS));
    const int depth = static_cast<int>(lg_min(work.from_rows - row, LG_CHUNK));
    fragment_load<Size, LG_GATHER_COLUMNS> mine;
    chunk columns[LG_GATHER_COLUMNS];
    mine.fetch(x, x.data + matrix * x.matrix_stride + column * x.line_stride + row * x.depth_stride, filled, depth);
    mine.unpack(x, columns);
    mine.clip(columns, depth);
    char *to = work.to.data + (matrix * work.to.batch_strides[0] + column * work.to.column_stride) * Size + byte;
#pragma unroll
    for (int j = 0; j < LG_GATHER_COLUMNS; j++, to += work.to.column_stride * Size)
        if (row < work.rows && column + j < work.columns)
            *reinterpret_cast<uint4 *>(to) =
                j < filled ? uint4{columns[j][0], columns[j][1], columns[j][2], columns[j][3]} : uint4{};
}

// A warp for each column. Flipping the top bits turns INT8 into UINT8.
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
    const auto kernel = size == 1   ? gather_columns<1>
                        : size == 2 ? gather_columns<2>
                        : size == 4 ? gather_columns<4>
                                    : gather_columns<8>;
    return launch(kernel, {lg_ceil_div(work->warps, threads / warp_size), threads}, stream, *work);
}

int lg_launch_column_sums(const lg_column_sums *work, void *stream) {
    using namespace lg;
    return launch(sum_columns, {lg_ceil_div(work->columns * work->count, threads / warp_size), threads}, stream, *work);
}
