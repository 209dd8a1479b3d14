// Skinny and small products on the tensor cores, straight from global memory. A warp sums one tile of D. Split-K goes
// over the warps of a block, then over blocks: through DSMEM in a cluster, or else through scratch memory.
//
// mma.sync may take its terms, rows and columns in any order, so whatever 16 bytes a lane loads serve as its fragment.
// No operand passes through shared memory, and a warp waits for no other until its tile is summed.
#include "gpu/arch/sm90.cuh"
#include "gpu/gemm/fragments/epilogue.cuh"
#include "gpu/gemm/fragments/kernel.h"
#include "gpu/tile/fragment_load.cuh"

#include "ops/solve/plain_triangular.h"

namespace lg {
namespace {

#ifdef LG_HOPPER
// Of a chunk that is all ones.
template <class T>
LG_DEVICE uint32_t word_of_ones(int word) {
    if constexpr (std::is_same_v<T, double>)
        return word % 2 ? 0x3ff00000 : 0;
    return std::is_same_v<T, float> ? 0x3f800000 : std::is_same_v<T, __half> ? 0x3c003c00 : 0x3f803f80;
}

// `diagonal` is the place along k where the first row meets it.
template <class T, int Lines>
LG_DEVICE void keep_triangle(const lg_small_gemm &p, int diagonal, chunk (&lines)[Lines]) {
#pragma unroll
    for (int i = 0; i < Lines * chunk_words; i++) {
        const int word = i % chunk_words;
        const int byte = (diagonal + i / chunk_words) * static_cast<int>(sizeof(T));
        const uint32_t before = bits_before(byte, word);
        const uint32_t through = bits_before(byte + static_cast<int>(sizeof(T)), word);
        uint32_t &bits = lines[i / chunk_words][word];
        bits = (bits & (p.band.highest == 0 ? before : ~through)) |
               ((p.unit_diagonal ? word_of_ones<T>(word) : bits) & through & ~before);
    }
}

template <class T, int Lines>
LG_DEVICE void take_parts(const chunk (&lines)[Lines], int step, typename mma_step<T>::part (&parts)[Lines][2]) {
#pragma unroll
    for (int i = 0; i < 2 * Lines; i++) {
        const chunk &line = lines[i / 2];
        if constexpr (std::is_same_v<T, double>)
            parts[i / 2][i % 2] = __hiloint2double(line[i % 2 * 2 + 1], line[i % 2 * 2]);
        else if constexpr (std::is_same_v<T, float>)
            parts[i / 2][i % 2] = __uint_as_float(line[2 * step + i % 2]);
        else
            parts[i / 2][i % 2] = line[2 * step + i % 2];
    }
}

// Adds every `parts`th round, from `part` on.
template <class T, int Rows, int Columns, class Sums>
LG_DEVICE void accumulate(const lg_fragments &work, const tile_corner &at, int part, int parts, Sums &sums) {
    using step = mma_step<T>;
    constexpr int round = LG_ROUND_BYTES / sizeof(T);
    const lg_small_gemm &p = work.product;
    const int row = at.row + lane_side() * (Rows / 8);
    const int column = at.column + lane_side() * (Columns / 8);
    const int own = lane_depth() * round / 4;
    const bool triangular = !is_int8<T> && (p.band.lowest == 0 || p.band.highest == 0);
    const int last = p.band.highest == 0 ? min(p.k, at.row + Rows) : p.k;
    int first = (p.band.lowest == 0 ? at.row : 0) + part * round;
    const auto start = [&](const lg_fragment_source &x, int line) {
        return x.data + at.matrix * x.matrix_stride + line * x.line_stride + (first + own) * x.depth_stride;
    };
    const char *a = start(work.a, row);
    const char *b = start(work.b, column);
#pragma unroll 1
    for (; first < last; first += parts * round) {
        fragment_load<sizeof(T), Rows / 8> left;
        fragment_load<sizeof(T), Columns / 8> right;
        left.fetch(work.a, a, p.m - row, last - first - own);
        right.fetch(work.b, b, p.n - column, last - first - own);
        a += parts * round * work.a.depth_stride;
        b += parts * round * work.b.depth_stride;
        chunk rows[Rows / 8];
        chunk columns[Columns / 8];
        left.unpack(work.a, rows);
        right.unpack(work.b, columns);
        if (first + round > last) {
            left.clip(rows, last - first - own);
            right.clip(columns, last - first - own);
        }
        if (triangular && first < at.row + Rows && first + round > at.row)
            keep_triangle<T>(p, row - first - own, rows);
#pragma unroll
        for (int i = 0; i < round / step::depth; i++) {
            typename step::part a_parts[Rows / 8][2];
            typename step::part b_parts[Columns / 8][2];
            take_parts<T>(rows, i, a_parts);
            take_parts<T>(columns, i, b_parts);
            step::multiply_tile(sums, a_parts, b_parts, work.unsigned_inputs);
        }
    }
}

// An Inf in B has met the zeros of the other triangle, perhaps.
__device__ __noinline__ void repair_tile(const lg_fragments &work, tile_corner at, int rows, int columns) {
    const lg_gemm &p = work.problem;
    const linalg_triangle triangle{work.product.band.lowest == 0, false, false, work.product.unit_diagonal};
    const lg_triangular_system terms{p.a, p.b, p.d, p.input, p.m, p.n, 1, p.alpha, triangle};
    for (int i = threadIdx.x % warp_size; i < rows * columns; i += warp_size) {
        const lg_place place{at.matrix, at.row + i % rows, at.column + i / rows};
        if (place.row < p.m && place.column < p.n && isnan(lg_load(p.input, p.d.data, lg_offset_at(&p, &p.d, place))))
            lg_multiply_by_triangle(&terms, place.matrix, place.row, place.column);
    }
}

template <class Sum, int Down, int Across>
LG_DEVICE bool has_nan(const Sum (&sums)[Down][Across][4]) {
    bool found = false;
#pragma unroll
    for (int i = 0; i < Down * Across * 4; i++)
        found |= isnan(sums[i / 4 / Across][i / 4 % Across][i % 4]);
    return found;
}
#endif

template <class T, int Rows, int Columns>
__global__ void __launch_bounds__(LG_FRAGMENT_MOST_WARPS *warp_size, Rows + Columns <= 24 ? 2 : 1)
    multiply_fragments([[maybe_unused]] LG_PARAMETER lg_fragments work) {
#ifdef LG_HOPPER
    const int warp = warp_index();
    const int part = warp >> work.tile_bits;
    unsigned block = blockIdx.x;
    const int group = take_remainder(block, work.groups);
    tile_corner at{block << work.tile_bits | (warp & ((1 << work.tile_bits) - 1))};
    bool exists = at.matrix < work.tiles;
    at.column = take_remainder(at.matrix, work.strip_width);
    at.row = take_remainder(at.matrix, work.row_tiles) * Rows;
    at.column = (at.column + take_remainder(at.matrix, work.strips) * work.strip_width.value) * Columns;
    exists = exists && at.column < work.product.n && (!work.product.symmetric || at.column < at.row + Rows);
    typename mma_step<T>::sum_type sums[Rows / 16][Columns / 8][4] = {};
    fragments_output<T, Rows, Columns> output(work, at, warp);
    if (work.is_cluster)
        output.open_buffer(exists, group);
    await_previous_kernel();
    if (exists) {
        output.prefetch_c();
        accumulate<T, Rows, Columns>(work, at, group << work.part_bits | part, work.groups.value << work.part_bits,
                                     sums);
        output.hand_in(sums);
    }
    if (work.is_cluster && !output.gather_in_cluster(exists, group))
        return;
    if constexpr (!is_int8<T>) {
        const bool is_trmm = work.product.band.lowest == 0 || work.product.band.highest == 0;
        const bool suspects = is_trmm && has_nan(sums);
        output.finish(exists, group);
        if (is_trmm && __syncthreads_or(suspects) && exists && part == 0)
            repair_tile(work, at, Rows, Columns);
    } else {
        output.finish(exists, group);
    }
#endif
}

template <class T, int Rows, int Columns>
cudaError_t launch_tile(const lg_fragments &work, void *stream) {
    const int warps = 1 << (work.part_bits + work.tile_bits);
    const int cluster = work.is_cluster ? static_cast<int>(work.groups.value) : 1;
    constexpr int tile_bytes = fragments_output<T, Rows, Columns>::tile_bytes;
    return launch(multiply_fragments<T, Rows, Columns>,
                  {lg_ceil_div(work.tiles, 1 << work.tile_bits) * work.groups.value, warps * warp_size,
                   warps * tile_bytes + (work.is_cluster ? LG_CHUNK + cluster * tile_bytes : 0), cluster},
                  stream, work);
}

} // namespace
} // namespace lg

int lg_launch_fragments(const lg_fragments *work, void *stream) {
    return lg::with_element_or_int8_type(work->problem.input, [&](auto element) {
#define LAUNCHER(rows, columns) lg::launch_tile<decltype(element), rows, columns>,
        cudaError_t (*const launchers[])(const lg_fragments &, void *) = {LG_FRAGMENT_TILES(LAUNCHER)};
        return launchers[work->tile](*work, stream);
    });
}
