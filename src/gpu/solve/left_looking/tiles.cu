// Cholesky and triangular solves by tiles of 64 x 64. A block of two teams of four warps first sums the products of the
// finished tiles to its left. It then solves for its tile, or factors it.
//
// In a Cholesky the tile below the diagonal and the next diagonal tile are one task, so the critical path goes through
// global memory once for each 64 columns. Another task has summed the rest of that diagonal tile's products beforehand.
#include "gpu/solve/common/division.cuh"
#include "gpu/solve/left_looking/substitution.cuh"
#include "gpu/solve/left_looking/tile_copy.cuh"

namespace lg {
namespace {

template <class T>
struct tile_memory {
    struct alignas(LG_CHUNK) row_of_block {
        T at[8];
    };
    struct staged_row {
        row_of_block row;
        char padding[LG_CHUNK];
    };
    pair_of<double> inverses[8][warp_size], diagonals[8][warp_size]; // the triangle's 8 x 8 blocks
    staged_row staged[tile_side];
    padded_tile<half_side> operands[2][2]; // of each team
    whole_tile x, triangle, diagonal;
    double reciprocals[tile_side];
    int ticket;
};

#ifdef LG_HOPPER

constexpr int column_blocks = tile_side / block_side;
constexpr int factoring_threads = team_size + tile_side;
enum named_barrier { first_team = 1, second_team, columns_staged, columns_factored, storing };

enum class duty { solve, sum_diagonal, solve_and_factor, factor };

struct tile_task {
    duty what;
    int row, column;

    // By columns, and from the diagonal down.
    static LG_DEVICE tile_task of_cholesky(const lg_tile_solve &work, int number) {
        const int rows = lg_solver_tiles(work.rows);
        if (number-- == 0)
            return {duty::factor, 0, 0};
        int column = 0;
        for (; number >= rows - column; column++)
            number -= rows - column;
        if (column + 1 == lg_solver_tiles(work.columns))
            return {duty::solve, column + 1 + number, column};
        const duty what = number == 0 ? duty::sum_diagonal : number == 1 ? duty::solve_and_factor : duty::solve;
        return {what, column + max(number, 1), column};
    }
};

LG_DEVICE int first_nonzero_tile(const lg_tile_solve &work, int row) {
    return max(row * tile_side - work.full_rows, 0) / tile_side;
}

// A warp's share of a tile's products, in blocks of 16 x 8.
template <int Rows, int Columns>
struct warp_sums {
    int row, column; // of its first sum
    double sums[Rows][Columns][4] = {};

    template <int Count, int Depth>
    static LG_DEVICE void load(double (&to)[Count][2], padded_tile<Depth> &tile, int first_row, int k) {
        const double *corner = tile.at(first_row + lane_side(), lane_depth()) + k;
#pragma unroll
        for (int i = 0; i < 2 * Count; i++)
            to[i / 2][i % 2] = corner[i / 2 * 2 * padded_tile<Depth>::four_rows + i % 2 * 4];
    }

    template <int Depth>
    LG_DEVICE void multiply(padded_tile<Depth> &a, padded_tile<Depth> &b, int k) {
        double left[2 * Rows][2];
        double right[Columns][2];
        load(left, a, row, k);
        load(right, b, column, k);
        mma_step<double>::multiply_tile(sums, left, right, 0);
    }

    // Visits each sum with its element of a tile.
    template <class Visit>
    LG_DEVICE void for_each(whole_tile &tile, Visit visit) {
        double *corner = tile.at(row + lane_side(), column + 2 * lane_depth());
#pragma unroll
        for (int i = 0; i < 2 * Rows; i++)
#pragma unroll
            for (int j = 0; j < 2 * Columns; j++)
                visit(sums[i / 2][j / 2][i % 2 * 2 + j % 2],
                      corner[2 * i * whole_tile::four_rows + j / 2 * block_side + j % 2]);
    }
};

template <class T, bool Factors>
struct tile_worker {
    using row_of_block = typename tile_memory<T>::row_of_block;

    const lg_tile_solve &work;
    tile_memory<T> &memory;
    const int matrix;
    const tile_task task;
    const int thread = thread_index();
    const int warp = warp_index();
    const bool is_first_team = thread < team_size;
    const int column = task.what == duty::sum_diagonal ? task.row : task.column;
    const int columns = min(work.columns - column * tile_side, tile_side);
    const int first_tile = Factors ? 0 : first_nonzero_tile(work, task.row);
    const tile_share<T> x{work.x, matrix, task.row, work.rows, thread % team_size};
    const tile_share<T> l{work.l, matrix, column, work.columns, thread % team_size};
    // The finished tiles in each row, and then whether each diagonal tile's products have been summed.
    int *const finished = work.counters + LG_TASK_COUNTERS + matrix * static_cast<int64_t>(lg_tile_counters(&work));
    int *const summed = finished + lg_solver_tiles(work.rows) + task.row;

    LG_DEVICE tile_worker(const lg_tile_solve &work, tile_memory<T> &memory, int matrix, tile_task task)
        : work(work), memory(memory), matrix(matrix), task(task) {}

    // Each team loads and multiplies its half of every tile, and fills the other's pauses. Tiles come in runs of those
    // that are finished, so that waiting for the next never holds up the last.
    LG_DEVICE void sum_products(warp_sums<2, 4> &mine) {
        const int half = thread / team_size;
        const auto available = [&](int done) {
            const int own = first_tile + load_and_acquire(finished + task.row);
            return (Factors ? min(own, load_and_acquire(finished + column)) : own) - done;
        };
        for (int done = first_tile; done < task.column;) {
            const int end = min(task.column, done + await_work([&] { return available(done); }));
            typename tile_share<T>::values a = {};
            typename tile_share<T>::values b = {};
#pragma unroll 1
            for (int tile = done - 1; tile < end; tile++) {
                if (tile >= done) {
                    x.put(memory.operands[half][0], 0, a);
                    l.put(memory.operands[half][1], 0, b);
                }
                if (tile + 1 < end) {
                    x.fetch(a, (tile + 1) * tile_side + half * half_side, half_side);
                    l.fetch(b, (tile + 1) * tile_side + half * half_side, half_side);
                }
                if (tile < done)
                    continue;
                sync_team();
                if (mine.row < x.rows) {
#pragma unroll
                    for (int k = 0; k < half_side; k += 8)
                        mine.multiply(memory.operands[half][0], memory.operands[half][1], k);
                }
                sync_team();
            }
            done = end;
        }
    }

    // The products are summed from zero, since a large diagonal would make each of them round. The second team is done
    // first, so that it can go on to the triangle.
    LG_DEVICE void subtract_products() {
        warp_sums<2, 4> mine{warp % 2 * half_side, warp % 4 / 2 * half_side};
        sum_products(mine);
        __syncthreads();
        if (!is_first_team)
            mine.for_each(memory.x, [&](double sum, double &given) { given = fma(work.alpha, given, 0 - sum); });
        __syncthreads();
        if (is_first_team) {
            mine.for_each(memory.x, [&](double sum, double &given) { given -= sum; });
            sync_team();
        }
    }

    LG_DEVICE void sync_team() const {
        sync_some(is_first_team ? first_team : second_team, team_size);
    }

    // For one team. Returns whether this thread's inverse is too large or too small to use.
    LG_DEVICE bool load_triangle() {
        const int member = thread % team_size;
        l.load(memory.triangle, column * tile_side, columns);
        const bool has_reciprocals = !Factors && work.reciprocals.data;
        const bool exists = member < columns;
        double inverse =
            has_reciprocals && exists
                ? matrix_in<T>(work.reciprocals, matrix)[(column * tile_side + member) * work.reciprocals.row_stride]
                : 1;
        sync_team();
        if (member >= tile_side)
            return false;
        double *own = memory.triangle.at(member, member);
        const double value = has_reciprocals                 ? (inverse != 0 ? reciprocal(inverse) : 0)
                             : exists && !work.unit_diagonal ? *own
                                                             : 1;
        *own = value;
        memory.reciprocals[member] = has_reciprocals ? inverse : reciprocal(value);
        __syncwarp();
        const int block = member / block_side;
        const int j = member % block_side;
        const double *corner = memory.triangle.at(block * block_side, block * block_side);
        const auto element = [&](int i, int k) { return corner[i * whole_tile::pitch + i / 4 + k]; };
        double found[block_side];
        double given[block_side];
#pragma unroll
        for (int i = 0; i < block_side; i++)
            given[i] = i >= j ? element(i, j) : 0;
        const double growth =
            invert_block(found, j, element, [&](int i) { return memory.reciprocals[block * block_side + i]; });
#pragma unroll
        for (int i = 0; i < block_side; i++) {
            reinterpret_cast<double *>(memory.inverses[block])[i * block_side + j] = found[i];
            if constexpr (sizeof(T) == 8)
                reinterpret_cast<double *>(memory.diagonals[block])[i * block_side + j] = given[i];
        }
        const bool is_usable =
            growth < 0x1p24 && (has_reciprocals || (fabs(value) > 0x1p-500 && fabs(value) < 0x1p500));
        return !is_usable;
    }

    // It follows IEEE arithmetic through Inf, NaN and zero divisors, and is stable for any triangle.
    LG_DEVICE void solve_plainly() {
        double *row = memory.x.at(thread % tile_side, 0);
#pragma unroll 1
        for (int i = 0; i < columns && thread < x.rows; i++) {
            const double *terms = memory.triangle.at(i, 0);
            double rest = row[i];
#pragma unroll 4
            for (int k = 0; k < i; k++)
                rest = fma(-terms[k], row[k], rest);
            row[i] = work.reciprocals.data ? rest * memory.reciprocals[i] : rest / terms[i];
        }
    }

    LG_DEVICE void solve(bool is_unsafe) {
        const int lane = thread % warp_size;
        const bool solves = is_first_team && 16 * warp < x.rows;
        warp_sums<1, column_blocks> mine{16 * warp, 0};
        if (solves)
            mine.for_each(memory.x, [](double &sum, double given) { sum = given; });
        __syncthreads();
        if (solves) {
            const double *corner = memory.triangle.at(lane_side(), 2 * lane_depth());
            const auto below = [&](int i, int k) {
                const double *pair = corner + 2 * i * whole_tile::four_rows + k * block_side;
                return pair_of<double>{pair[0], pair[1]};
            };
            const auto inverse = [&](int k) { return memory.inverses[k][lane]; };
            substitute_blocks<T, !Factors>(mine.sums[0], below, inverse,
                                           [&](int k) { return memory.diagonals[k][lane]; });
            const auto &last = mine.sums[0][column_blocks - 1]; // an Inf or a NaN anywhere in a row reaches these
            is_unsafe |= !isfinite(last[1]) || !isfinite(last[3]);
        } else if (Factors && !is_first_team && task.what == duty::solve_and_factor) {
            await_count(summed, 1);
            x.load(memory.diagonal, task.row * tile_side, x.rows);
        }
        if (__syncthreads_or(is_unsafe))
            solve_plainly();
        else if (solves)
            mine.for_each(memory.x, [](double sum, double &result) { result = sum; });
        __syncthreads();
    }

    // Every thread factors the diagonal block for itself, which takes no longer than one thread would.
    LG_DEVICE void factor_row(int first, int row) {
        row_of_block mine = memory.staged[row].row;
        row_of_block d[block_side];
#pragma unroll
        for (int i = 0; i < block_side; i++)
            d[i] = memory.staged[first + i].row;
        double *result = memory.diagonal.at(row, first);
#pragma unroll
        for (int k = 0; k < block_side; k++) {
            const square_root<T> root = square_root<T>::of(d[k].at[k]);
            mine.at[k] = row == first + k ? root.value : root.divide(mine.at[k]);
#pragma unroll
            for (int i = k + 1; i < block_side; i++) {
                d[i].at[k] = root.divide(d[i].at[k]);
                mine.at[i] = fma(-mine.at[k], d[i].at[k], mine.at[i]);
#pragma unroll
                for (int j = k + 1; j <= i; j++)
                    d[i].at[j] = fma(-d[i].at[k], d[j].at[k], d[i].at[j]);
            }
        }
#pragma unroll
        for (int k = 0; k < block_side; k++)
            result[k] = mine.at[k];
    }

    // For the first team. While two other warps factor eight columns, it sums all but the last product of the next
    // eight.
    LG_DEVICE void stage_columns() {
        using sums = warp_sums<1, 1>;
        const bool has_x = task.what == duty::solve_and_factor;
        double rows_of_x[column_blocks][2][2];
#pragma unroll
        for (int k = 0; k < column_blocks; k++)
            sums::load(rows_of_x[k], memory.x, 16 * warp, k * block_side);
#pragma unroll 1
        for (int first = 0; first < x.rows; first += block_side) {
            const bool is_needed = 16 * warp + 16 > first;
            sums parts[2] = {{16 * warp, first}, {16 * warp, first}};
            double right[1][2];
            if (is_needed && has_x) {
#pragma unroll
                for (int k = 0; k < column_blocks; k++) {
                    sums::load(right, memory.x, first, k * block_side);
                    mma_step<double>::multiply_tile(parts[k % 2].sums, rows_of_x[k], right, 0);
                }
            }
#pragma unroll 1
            for (int k = 0; is_needed && k < first - 2 * block_side; k += 2 * block_side) {
                parts[0].multiply(memory.diagonal, memory.diagonal, k);
                parts[1].multiply(memory.diagonal, memory.diagonal, k + block_side);
            }
            if (is_needed && first > 0 && first % (2 * block_side) == 0)
                parts[0].multiply(memory.diagonal, memory.diagonal, first - 2 * block_side);
            parts[1].for_each(memory.diagonal, [](double &sum, double given) { sum = given - sum; });
            if (first > 0)
                sync_some(columns_factored, factoring_threads);
            if (is_needed && first > 0)
                parts[0].multiply(memory.diagonal, memory.diagonal, first - block_side);
            const auto left = [&](int i) { return static_cast<T>(parts[1].sums[0][0][i] - parts[0].sums[0][0][i]); };
#pragma unroll
            for (int i = 0; i < 2; i++)
                reinterpret_cast<pair_of<T> *>(&memory.staged[16 * warp + lane_side() + 8 * i])[lane_depth()] = {
                    left(2 * i), left(2 * i + 1)};
            arrive_at(columns_staged, factoring_threads);
        }
    }

    LG_DEVICE void factor_columns() {
#pragma unroll 1
        for (int first = 0; first < x.rows; first += block_side) {
            sync_some(columns_staged, factoring_threads);
            factor_row(first, thread - team_size);
            if (first + block_side < x.rows)
                arrive_at(columns_factored, factoring_threads);
        }
    }

    // The last two warps do this during the factoring.
    LG_DEVICE void store_aside() {
#pragma unroll 1
        for (int part = 0; part < 4; part++)
            tile_share<T>(work.x, matrix, task.row, work.rows, thread % tile_side + part % 2 * tile_side)
                .store_half(memory.x, part / 2, column * tile_side, columns);
        sync_some(storing, tile_side);
        if (thread % tile_side == 0)
            add_and_release(finished + task.row, 1);
    }

    LG_DEVICE void run() {
        const bool factors = Factors && (task.what == duty::factor || task.what == duty::solve_and_factor);
        const bool solves = !Factors || task.what == duty::solve || task.what == duty::solve_and_factor;
        bool is_unsafe = false;
        if (is_first_team)
            x.load(task.what == duty::factor ? memory.diagonal : memory.x, column * tile_side, columns);
        if (is_first_team && !Factors)
            is_unsafe = load_triangle();
        if (task.what != duty::factor)
            subtract_products();
        if (!is_first_team && Factors && solves) {
            await_count(finished + column, column + 1);
            is_unsafe = load_triangle();
        }
        solves ? solve(is_unsafe) : __syncthreads();
        if (factors) {
            if (is_first_team)
                stage_columns();
            else if (thread < factoring_threads)
                factor_columns();
            else if (solves)
                store_aside();
            __syncthreads();
            x.store_half(memory.diagonal, thread / team_size, task.row * tile_side, x.rows);
        } else {
            x.store_half(memory.x, thread / team_size, column * tile_side, columns);
        }
        announce(task.what == duty::sum_diagonal ? summed : finished + task.row);
    }
};

#endif

template <class T, bool Factors>
__global__ void __launch_bounds__(2 * team_size, 1) solve_tiles([[maybe_unused]] LG_PARAMETER lg_tile_solve work) {
#ifdef LG_HOPPER
    auto &memory = shared_memory_as<tile_memory<T>>();
    const auto [matrix, number] = begin_task(work.counters, work.count, memory.ticket);
    const int rows = lg_solver_tiles(work.rows);
    const tile_task task =
        Factors ? tile_task::of_cholesky(work, number) : tile_task{duty::solve, number % rows, number / rows};
    if (Factors || task.column >= first_nonzero_tile(work, task.row))
        tile_worker<T, Factors>(work, memory, matrix, task).run();
    end_task(work.counters, work.count * lg_tile_counters(&work));
#endif
}

template <class T>
cudaError_t launch_tiles(const lg_tile_solve &work, void *stream) {
    return launch(work.factors ? solve_tiles<T, true> : solve_tiles<T, false>,
                  {work.count * lg_tile_tasks(&work), 2 * team_size, sizeof(tile_memory<T>)}, stream, work);
}

} // namespace
} // namespace lg

int lg_launch_tile_solve(const lg_tile_solve *work, void *stream) {
    using namespace lg;
    return work->dtype == LINALG_F64 ? launch_tiles<double>(*work, stream) : launch_tiles<float>(*work, stream);
}
