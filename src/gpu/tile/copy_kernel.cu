// Copies between any two alignments at memory speed: a thread loads the two aligned chunks that hold its bytes, shifts
// them into place, and stores one aligned chunk. The second load is its neighbour's first, so it hits in L1.
#include "gpu/runtime/kernel.cuh"
#include "gpu/tile/copy_kernel.h"

namespace lg {
namespace {

constexpr int threads = 256;
constexpr int units_per_thread = 4;

struct copy_work {
    lg_copy copy;
    lg_divisor units, lines; // a unit is a chunk or an element
    unsigned total;
    const char *lowest, *end; // of the source: nothing outside may be read
};

struct place {
    char *to;
    const char *from;
    int unit;
    int filled; // how many of the row's elements the source has
};

LG_DEVICE unsigned unit_index(int step) {
    return (blockIdx.x * units_per_thread + step) * threads + threadIdx.x;
}

LG_DEVICE place line_of(const copy_work &work, unsigned index) {
    const int unit = take_remainder(index, work.units);
    const int line = take_remainder(index, work.lines);
    return {work.copy.to + line * work.copy.to_stride[1] + index * work.copy.to_stride[2],
            work.copy.from + line * work.copy.from_stride[1] + index * work.copy.from_stride[2], unit,
            line < work.copy.from_extent[1] ? static_cast<int>(work.copy.from_extent[0]) : 0};
}

LG_DEVICE int misalignment(const char *address) {
    return static_cast<int>(reinterpret_cast<uintptr_t>(address) % LG_CHUNK);
}

// The 16 bytes that start `shift` bytes into `low`.
LG_DEVICE uint4 shifted(uint4 low, uint4 high, int shift) {
    unsigned word[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; i++)
        word[i] = shift & 8 ? word[i + 2] : word[i];
#pragma unroll
    for (int i = 0; i < 5; i++)
        word[i] = __funnelshift_r(shift & 4 ? word[i + 1] : word[i], shift & 4 ? word[i + 2] : word[i + 1], shift * 8);
    return {word[0], word[1], word[2], word[3]};
}

LG_DEVICE uint4 zeroed_from(uint4 chunk, int byte) {
    const auto keep = [&](int word) { return bits_before(byte, word); };
    return {chunk.x & keep(0), chunk.y & keep(1), chunk.z & keep(2), chunk.w & keep(3)};
}

// Bytes `first` to `last` of a chunk, in pairs: no element is smaller.
LG_DEVICE void store_part(char *to, uint4 chunk, int first, int last) {
    const unsigned word[] = {chunk.x, chunk.y, chunk.z, chunk.w};
#pragma unroll
    for (int byte = 0; byte < LG_CHUNK; byte += 2)
        if (byte >= first && byte < last)
            *reinterpret_cast<uint16_t *>(to + byte) = static_cast<uint16_t>(word[byte / 4] >> byte % 4 * 8);
}

__global__ void __launch_bounds__(threads) copy_lines(LG_PARAMETER copy_work work) {
    await_previous_kernel();
    const int line_bytes = static_cast<int>(work.copy.extent[0]) * work.copy.element_bytes;
    uint4 low[units_per_thread];
    uint4 high[units_per_thread];
    char *to[units_per_thread];
    int start[units_per_thread]; // of the chunk within its row; past the end if nothing is left to store
    int shift[units_per_thread];
    int filled[units_per_thread]; // bytes of the chunk
#pragma unroll
    for (int step = 0; step < units_per_thread; step++) {
        const place line = line_of(work, unit_index(step));
        start[step] = unit_index(step) < work.total ? line.unit * LG_CHUNK - misalignment(line.to) : line_bytes;
        to[step] = line.to + start[step];
        shift[step] = misalignment(line.from + start[step]);
        const char *from = line.from + start[step] - shift[step];
        low[step] = high[step] = {};
        filled[step] = min(line.filled * work.copy.element_bytes - start[step], LG_CHUNK);
        if (start[step] >= line_bytes || line.filled == 0 || filled[step] <= 0)
            continue;
        if (from >= work.lowest && from + 2 * LG_CHUNK <= work.end) {
            if (start[step] - shift[step] > -LG_CHUNK)
                low[step] = __ldg(reinterpret_cast<const uint4 *>(from));
            if (shift[step] + filled[step] > LG_CHUNK)
                high[step] = __ldg(reinterpret_cast<const uint4 *>(from) + 1);
            continue;
        }
#pragma unroll 1
        for (int byte = max(start[step], 0); byte < min(start[step] + LG_CHUNK, line_bytes); byte += 2)
            *reinterpret_cast<uint16_t *>(line.to + byte) =
                byte - start[step] < filled[step] ? *reinterpret_cast<const uint16_t *>(line.from + byte) : 0;
        start[step] = line_bytes;
    }
#pragma unroll
    for (int step = 0; step < units_per_thread; step++) {
        uint4 chunk = shifted(low[step], high[step], shift[step]);
        if (filled[step] < LG_CHUNK)
            chunk = zeroed_from(chunk, filled[step]);
        if (start[step] >= 0 && start[step] + LG_CHUNK <= line_bytes)
            *reinterpret_cast<uint4 *>(to[step]) = chunk;
        else if (start[step] < line_bytes)
            store_part(to[step], chunk, -start[step], line_bytes - start[step]);
    }
}

template <class Element>
__global__ void __launch_bounds__(threads) copy_elements(LG_PARAMETER copy_work work) {
    await_previous_kernel();
    Element value[units_per_thread];
    char *to[units_per_thread];
#pragma unroll
    for (int step = 0; step < units_per_thread; step++) {
        const place line = line_of(work, min(unit_index(step), work.total - 1));
        to[step] = line.to + line.unit * work.copy.to_stride[0];
        value[step] = line.unit < line.filled
                          ? *reinterpret_cast<const Element *>(line.from + line.unit * work.copy.from_stride[0])
                          : 0;
    }
#pragma unroll
    for (int step = 0; step < units_per_thread; step++)
        if (unit_index(step) < work.total)
            *reinterpret_cast<Element *>(to[step]) = value[step];
}

} // namespace
} // namespace lg

int lg_launch_copy(const lg_copy *copy, void *stream) {
    using namespace lg;
    const int size = copy->element_bytes;
    const int64_t line_bytes = copy->extent[0] * size;
    const bool by_chunks =
        copy->to_stride[0] == size && copy->from_stride[0] == size && line_bytes >= LG_CHUNK && line_bytes < 1 << 30;
    const bool aligned =
        (reinterpret_cast<uintptr_t>(copy->to) | copy->to_stride[1] | copy->to_stride[2]) % LG_CHUNK == 0;
    const int64_t units =
        by_chunks ? lg_ceil_div(line_bytes + (aligned ? 0 : LG_CHUNK - size), LG_CHUNK) : copy->extent[0];

    copy_work work{*copy,
                   lg_divisor_of(units),
                   lg_divisor_of(copy->extent[1]),
                   static_cast<unsigned>(units * copy->extent[1] * copy->extent[2]),
                   copy->from,
                   copy->from + size};
    for (int axis = 0; axis < 3; axis++) {
        const int64_t reach = (copy->from_extent[axis] - 1) * copy->from_stride[axis];
        (reach < 0 ? work.lowest : work.end) += reach;
    }
    const auto kernel = by_chunks   ? copy_lines
                        : size == 2 ? copy_elements<uint16_t>
                        : size == 4 ? copy_elements<uint32_t>
                                    : copy_elements<uint64_t>;
    return launch(kernel, {lg_ceil_div(work.total, threads * units_per_thread), threads}, stream, work);
}
