// A triangular solve with at most eight right-hand sides, which only its dependent steps limit. A block takes 64 rows
// of the triangle. It multiplies each earlier block's unknowns in as they appear, and then a warp for each right-hand
// side substitutes. The unknowns are their own flags, so handing them on takes one trip through L2 and no fence.
#include "gpu/arch/cp_async.cuh"
#include "gpu/arch/mma_sync.cuh"
#include "gpu/solve/common/division.cuh"
#include "gpu/solve/left_looking/tasks.cuh"

namespace lg {
namespace {

constexpr int side = LG_SOLVER_TILE;
constexpr int threads = LG_FEW_SIDES * warp_size;

template <class T>
struct few_sides_memory {
    struct alignas(LG_CHUNK) eight {
        T at[block_side];
    };
    struct triangle_row {
        eight blocks[side / block_side];
        char padding[LG_CHUNK];
    };
    triangle_row triangle[side];
    divisor<T> divisors[side];
    double unknowns[2][LG_FEW_SIDES][side + 4], sums[2][LG_FEW_SIDES][side + 4];
    int ticket;
};

#ifdef LG_HOPPER

template <class T>
struct few_sides_task {
    using eight = typename few_sides_memory<T>::eight;

    const lg_tile_solve &work;
    few_sides_memory<T> &memory;
    const int matrix, tile;
    const int warp = warp_index();
    const int lane = thread_index() & (warp_size - 1);
    const int first = tile * side;
    const int rows = min(work.columns - first, side);
    const bool has_side = warp < work.rows;
    // Each holds an unknown's bits inverted, so zero means that it is not there yet.
    long long *const mailbox = reinterpret_cast<long long *>(work.counters + LG_TASK_COUNTERS) +
                               (static_cast<int64_t>(matrix) * work.rows + warp) * lg_solver_tiles(work.columns) * side;

    LG_DEVICE few_sides_task(const lg_tile_solve &work, few_sides_memory<T> &memory, int matrix, int tile)
        : work(work), memory(memory), matrix(matrix), tile(tile) {}

    LG_DEVICE const T *in_triangle(int row, int column) const {
        return matrix_in<T>(work.l, matrix) + lg_element_offset(&work.l, first + min(row, rows - 1), column);
    }

    LG_DEVICE T &in_x(int row) const {
        return matrix_in<T>(work.x, matrix)[lg_element_offset(&work.x, warp, first + row)];
    }

    LG_DEVICE void load_diagonal_tile() const {
        const bool by_rows = is_row_major(work.l);
        for (unsigned i = threadIdx.x; i < side * side; i += threads) {
            const int row = by_rows ? i / side : i % side;
            const int column = by_rows ? i % side : i / side;
            if (column < row && row < rows)
                copy_soon<sizeof(T)>(
                    reinterpret_cast<char *>(&memory.triangle[row].blocks[column / block_side].at[column % block_side]),
                    reinterpret_cast<const char *>(in_triangle(row, first + column)));
        }
        commit_copies();
        if (const int k = min(threadIdx.x, rows - 1); threadIdx.x < side)
            memory.divisors[threadIdx.x] =
                work.reciprocals.data
                    ? divisor<T>{1, matrix_in<T>(work.reciprocals, matrix)[(first + k) * work.reciprocals.row_stride]}
                    : divisor<T>::of(work.unit_diagonal ? 1 : *in_triangle(k, first + k));
    }

    // A warp takes 16 rows and half the columns of each earlier tile, which it holds before the unknowns come.
    LG_DEVICE void sum_products() const {
        constexpr int steps = side / 2 / 4;
        constexpr int prefetched = 4; // tiles ahead
        const int row = warp % 4 * 16 + lane_side();
        const int column = warp / 4 * (side / 2) + lane_depth();
        const T *lines[] = {in_triangle(row, column), in_triangle(row + 8, column)};
        double sums[2][4] = {};
        T next[steps][2];
        const auto for_each_term = [&](int number, auto visit) {
#pragma unroll
            for (int i = 0; i < 2 * steps; i++)
                visit(next[i / 2][i % 2], lines[i % 2] + (number * side + i / 2 * 4) * work.l.column_stride);
        };
#pragma unroll 1
        for (int number = -1; number < tile; number++) {
            double terms[steps][2];
#pragma unroll
            for (int i = 0; i < 2 * steps; i++)
                terms[i / 2][i % 2] = number >= 0 ? next[i / 2][i % 2] : 0;
            if (number + 1 < tile)
                for_each_term(number + 1, [](T &term, const T *global) { term = *global; });
            if (number + prefetched < tile)
                for_each_term(number + prefetched, [](T &, const T *global) { prefetch_to_l2(global); });
            if (number < 0)
                continue;
            auto &unknowns = memory.unknowns[number % 2];
            long long bits[2] = {~0LL, ~0LL};
            for (bool is_missing = has_side; is_missing; is_missing = bits[0] == 0 || bits[1] == 0) {
                bits[0] = load_relaxed(mailbox + number * side + lane);
                bits[1] = load_relaxed(mailbox + number * side + warp_size + lane);
            }
            unknowns[warp][lane] = __longlong_as_double(~bits[0]);
            unknowns[warp][warp_size + lane] = __longlong_as_double(~bits[1]);
            __syncthreads();
            const double *mine = &unknowns[lane_side()][column];
#pragma unroll
            for (int k = 0; k < steps; k += 2)
                mma_step<double>::multiply_add<0>(sums[k / 2 % 2], {terms[k][0], terms[k + 1][0]},
                                                  {terms[k][1], terms[k + 1][1]}, {mine[4 * k], mine[4 * k + 4]});
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            memory.sums[warp / 4][2 * lane_depth() + i % 2][row + i / 2 * 8] = sums[0][i] + sums[1][i];
    }

    // A lane has a row of each half. All lanes solve each diagonal block, which spares a shuffle for each unknown.
    LG_DEVICE void substitute(T (&rest)[2]) const {
#pragma unroll
        for (int half = 0; half < 2; half++)
#pragma unroll 1
            for (int corner = half * warp_size; corner < min((half + 1) * warp_size, rows); corner += block_side) {
                T x[block_side];
#pragma unroll
                for (int i = 0; i < block_side; i++) {
                    const eight l = memory.triangle[corner + i].blocks[corner / block_side];
                    x[i] = __shfl_sync(whole_warp, rest[half], corner + i);
#pragma unroll
                    for (int k = 0; k < i; k++)
                        x[i] = fma(-l.at[k], x[k], x[i]);
                    x[i] = memory.divisors[corner + i].roughly(x[i]);
                }
#pragma unroll
                for (int own = half; own < 2; own++) {
                    const int below = own * warp_size + lane - corner;
                    const eight l = memory.triangle[own * warp_size + lane].blocks[corner / block_side];
                    T reduced = rest[own];
#pragma unroll
                    for (int k = 0; k < block_side; k++) {
                        reduced = fma(-l.at[k], x[k], reduced);
                        rest[own] = own == half && below == k ? x[k] : rest[own];
                    }
                    rest[own] = below >= block_side ? reduced : rest[own];
                }
            }
    }

    LG_DEVICE void run() const {
        double given[2];
        T rest[2];
#pragma unroll
        for (int half = 0; half < 2; half++)
            given[half] = has_side && half * warp_size + lane < rows ? work.alpha * in_x(half * warp_size + lane) : 0;
        load_diagonal_tile();
        sum_products();
        await_copies();
        __syncthreads();
        if (!has_side)
            return;
#pragma unroll
        for (int row = lane, half = 0; half < 2; half++, row += warp_size)
            rest[half] = static_cast<T>(given[half] - (memory.sums[0][warp][row] + memory.sums[1][warp][row]));
        substitute(rest);
#pragma unroll
        for (int row = lane, half = 0; half < 2; half++, row += warp_size) {
            const double unknown = isnan(rest[half]) ? NAN : rest[half]; // never the NaN that has every bit set
            store_relaxed(mailbox + first + row, ~__double_as_longlong(unknown));
            if (row < rows)
                in_x(row) = rest[half];
        }
    }
};

#endif

template <class T>
__global__ void __launch_bounds__(threads, 1) solve_few_sides([[maybe_unused]] LG_PARAMETER lg_tile_solve work) {
#ifdef LG_HOPPER
    auto &memory = shared_memory_as<few_sides_memory<T>>();
    const block_task task = begin_task(work.counters, work.count, memory.ticket);
    few_sides_task<T>(work, memory, task.matrix, task.number).run();
    __syncthreads();
    end_task(work.counters, work.count * lg_tile_counters(&work));
#endif
}

} // namespace
} // namespace lg

int lg_launch_few_sides(const lg_tile_solve *work, void *stream) {
    using namespace lg;
    const bool in_double = work->dtype == LINALG_F64;
    const int bytes = in_double ? sizeof(few_sides_memory<double>) : sizeof(few_sides_memory<float>);
    return launch(in_double ? solve_few_sides<double> : solve_few_sides<float>,
                  {work->count * lg_tile_tasks(work), threads, bytes}, stream, *work);
}
