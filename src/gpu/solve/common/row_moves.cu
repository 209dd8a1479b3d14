// Row swaps in two launches. In the first a thread follows one row through a chunk of swaps. In the second a block
// takes a few columns, and moves all of a chunk's rows through shared memory at once.
#include "gpu/arch/cp_async.cuh"
#include "gpu/solve/common/row_moves.h"

namespace lg {
namespace {

constexpr int threads = 512;
constexpr int sector_bytes = 32;

struct following {
    lg_row_moves moves;
    const int32_t *pivots;
    int first_pivot, chunks, parts;
};

constexpr int followers = 128;

// Its blocks follow a chunk's rows forwards, and then as many follow them backwards.
__global__ void __launch_bounds__(followers) follow_swaps(LG_PARAMETER following work) {
    __shared__ int pivots[LG_FOLLOWED_CHUNK];
    await_previous_kernel();
    const int part = blockIdx.x % (2 * work.parts);
    const int64_t chunk = blockIdx.x / (2 * work.parts);
    const int first = static_cast<int>(chunk % work.chunks) * LG_FOLLOWED_CHUNK;
    const int64_t entry = chunk / work.chunks * work.moves.apart + first;
    const int swaps = min(work.moves.swaps - first, LG_FOLLOWED_CHUNK);
    const int row = part % work.parts * followers + threadIdx.x;
    for (int k = threadIdx.x; k < swaps; k += followers)
        pivots[k] = work.pivots[entry + k] - work.first_pivot - first;
    __syncthreads();
    const auto follow = [&](int32_t *list, int k, int step) {
        int place = row;
#pragma unroll 16
        for (int done = 0; done < swaps; done++, k += step) {
            const int pivot = pivots[k];
            const int unless_own = place == pivot ? k : place;
            place = place == k ? pivot : unless_own;
        }
        if (row < swaps)
            list[entry + row] = place;
    };
    part < work.parts ? follow(work.moves.destinations, 0, 1) : follow(work.moves.sources, swaps - 1, -1);
}

// The chunk that follows so many swaps.
struct chunk_moves {
    int first, swaps;
    const int32_t *sources, *destinations;

    LG_DEVICE chunk_moves(const lg_row_moves &m, int64_t matrix, int done)
        : first(m.backwards ? (m.swaps - 1) / m.chunk * m.chunk - done : done), swaps(min(m.swaps - first, m.chunk)),
          sources((m.backwards ? m.destinations : m.sources) + matrix * m.apart + first),
          destinations((m.backwards ? m.sources : m.destinations) + matrix * m.apart + first) {}

    // Moves that end within the chunk are all among the sources.
    LG_DEVICE bool lies_outside(int row) const {
        return row < 0 || row >= swaps;
    }
};

struct moving {
    lg_row_moves moves;
    int carried; // columns, a power of two
    int64_t blocks_each;
};

template <class T>
__global__ void __launch_bounds__(threads) move_rows(LG_PARAMETER moving work) {
    const lg_row_moves &m = work.moves;
    await_previous_kernel();
    const int64_t matrix = blockIdx.x / work.blocks_each;
    const bool by_rows = lg_abs(m.x.column_stride) < lg_abs(m.x.row_stride);
    const int lanes = over(threads, work.carried); // for each column
    const int mine = by_rows ? over(threadIdx.x, work.carried) : threadIdx.x & (lanes - 1);
    const int64_t column = blockIdx.x % work.blocks_each * work.carried +
                           (by_rows ? threadIdx.x & (work.carried - 1) : over(threadIdx.x, lanes));
    for (int done = 0; done < m.swaps; done += m.chunk) {
        const chunk_moves chunk(m, matrix, done);
        const int swaps = column < m.columns ? chunk.swaps : 0;
        T *x = reinterpret_cast<T *>(m.x.data) + matrix * m.x.batch_strides[0] +
               lg_element_offset(&m.x, chunk.first, column);
        const auto for_each_move = [&](auto visit) {
            T *slot = reinterpret_cast<T *>(shared_memory) + threadIdx.x;
#pragma unroll 4
            for (int k = mine; k < swaps; k += lanes, slot += 2 * threads) {
                const int from = __ldg(chunk.sources + k);
                const int to = __ldg(chunk.destinations + k);
                if (from != k)
                    visit(slot, from, k);
                if (chunk.lies_outside(to))
                    visit(slot + threads, k, to);
            }
        };
        for_each_move([&](T *slot, int from, int) {
            copy_soon<sizeof(T)>(reinterpret_cast<char *>(slot),
                                 reinterpret_cast<const char *>(x + from * m.x.row_stride));
        });
        commit_copies();
        await_copies();
        __syncthreads();
        for_each_move([&](const T *slot, int, int to) { x[to * m.x.row_stride] = *slot; });
        __syncthreads();
    }
}

// Where the swaps touch most sectors of a column, a block reads all of it, moves it in shared memory, and writes it
// back.
template <class T>
__global__ void __launch_bounds__(threads) move_within_columns(LG_PARAMETER lg_row_moves m) {
    constexpr int each = LG_LARGEST_CHUNK / threads;
    T *copy = reinterpret_cast<T *>(shared_memory);
    await_previous_kernel();
    const int64_t matrix = blockIdx.x / m.columns;
    T *x = reinterpret_cast<T *>(m.x.data) + matrix * m.x.batch_strides[0] + blockIdx.x % m.columns * m.x.column_stride;
    for (int row = threadIdx.x; row < m.rows; row += threads)
        copy_soon<sizeof(T)>(reinterpret_cast<char *>(copy + row), reinterpret_cast<const char *>(x + row));
    commit_copies();
    for (int done = 0; done < m.swaps; done += m.chunk) {
        const chunk_moves chunk(m, matrix, done);
        int from[each];
        int to[each];
        T values[2][each];
#pragma unroll
        for (int i = 0; i < each; i++)
            if (const int k = threadIdx.x + i * threads; k < chunk.swaps) {
                from[i] = __ldg(chunk.sources + k);
                to[i] = __ldg(chunk.destinations + k);
            }
        await_copies();
        __syncthreads();
#pragma unroll
        for (int i = 0; i < each; i++)
            if (const int k = threadIdx.x + i * threads; k < chunk.swaps) {
                values[0][i] = copy[chunk.first + from[i]];
                values[1][i] = copy[chunk.first + k];
            }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < each; i++)
            if (const int k = threadIdx.x + i * threads; k < chunk.swaps) {
                copy[chunk.first + k] = values[0][i];
                if (chunk.lies_outside(to[i]))
                    copy[chunk.first + to[i]] = values[1][i];
            }
    }
    __syncthreads();
    for (int row = threadIdx.x; row < m.rows; row += threads)
        x[row] = copy[row];
}

} // namespace
} // namespace lg

int lg_launch_swap_following(const lg_row_moves *moves, const int32_t *pivots, int first_pivot, void *stream) {
    using namespace lg;
    const int chunks = static_cast<int>(lg_ceil_div(moves->swaps, LG_FOLLOWED_CHUNK));
    const int parts = static_cast<int>(lg_ceil_div(lg_min(moves->swaps, LG_FOLLOWED_CHUNK), followers));
    return launch(follow_swaps, {(moves->apart != 0 ? moves->count : 1) * chunks * 2 * parts, followers}, stream,
                  following{*moves, pivots, first_pivot, chunks, parts});
}

int lg_launch_row_moves(const lg_row_moves *moves, void *stream) {
    using namespace lg;
    const int size = lg_size_of(moves->dtype);
    const int swaps = static_cast<int>(lg_min(moves->swaps, moves->chunk));
    const bool is_dense = moves->rows > 2 * threads && moves->rows <= 64 * static_cast<int64_t>(moves->swaps);
    if (moves->x.row_stride == 1 && is_dense && static_cast<int64_t>(moves->rows) * size <= moves->shared_bytes)
        return launch(size == 8 ? move_within_columns<double> : move_within_columns<float>,
                      {moves->count * moves->columns, threads, moves->rows * size}, stream, *moves);
    const bool is_plenty = moves->count * moves->columns * swaps > 256 * 8 * threads; // of blocks, for longer runs
    int carried = lg_abs(moves->x.column_stride) < lg_abs(moves->x.row_stride) ? sector_bytes / size : 1;
    while (carried < moves->columns && carried < threads && carried * swaps <= (is_plenty ? 16 / size : 1) * threads)
        carried *= 2;
    const moving work{*moves, carried, lg_ceil_div(moves->columns, carried)};
    const int bytes = 2 * size * static_cast<int>(lg_round_up(carried * swaps, threads));
    return launch(size == 8 ? move_rows<double> : move_rows<float>, {moves->count * work.blocks_each, threads, bytes},
                  stream, work);
}
