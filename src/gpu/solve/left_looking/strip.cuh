// What the LU and QR of a panel share. A cluster holds a strip of columns in shared memory, with some rows in each
// block. It applies each earlier strip by a small triangular solve and a product on the tensor cores. It then factors
// its own columns, eight at a time in registers, and applies those to the rest of the strip in the same way.
#pragma once

#include "gpu/arch/cp_async.cuh"
#include "gpu/arch/dsmem.cuh"
#include "gpu/arch/mma_sync.cuh"
#include "gpu/solve/left_looking/tasks.cuh"

namespace lg {

constexpr int strip_warps = LG_STRIP_THREADS / warp_size;
constexpr int group_rows = 16; // of one tensor-core instruction
constexpr int table_pitch = LG_WIDEST_STRIP + 4;

template <class T>
struct alignas(LG_CHUNK) chunk_of {
    static constexpr int length = LG_CHUNK / sizeof(T);
    T at[length];
};

// A method's own tables and then the strip follow this.
template <class T>
struct strip_tables {
    // The right-hand sides of the next triangular solve, as the cluster delivers them.
    chunk_of<T> arrived[LG_WIDEST_STRIP][table_pitch / chunk_of<T>::length];
    double triangle[LG_WIDEST_STRIP][table_pitch]; // for QR, with tau on its diagonal
    double coefficients[LG_WIDEST_STRIP][table_pitch];
    uint64_t barriers[5];
    int ticket;
};

// The padding keeps fragments clear of bank conflicts.
template <class T>
__host__ __device__ int strip_pitch(const lg_panel &work) {
    return work.block_rows + static_cast<int>(LG_CHUNK / sizeof(T));
}

// `Method` has the kernel for each dtype and number of rows in a thread, and its tables. Calls visit(kernel, shape).
template <template <class, int> class Method, class Visit>
cudaError_t with_strip_kernel(const lg_panel &work, Visit visit) {
    const auto with_rows = [&](auto zero, auto rows) {
        using T = decltype(zero);
        using method = Method<T, decltype(rows)::value>;
        constexpr int width = LG_STRIP_WIDTH(decltype(rows)::value, sizeof(T));
        const int bytes = sizeof(typename method::tables) + sizeof(T) * width * strip_pitch<T>(work);
        return visit(method::kernel(), launch_shape{work.count * lg_ceil_div(work.columns, width) * work.cluster,
                                                    LG_STRIP_THREADS, bytes, work.cluster});
    };
    const auto with_type = [&](auto zero) {
        constexpr int most = 32 / sizeof(zero);
        return work.rows_each == 1   ? with_rows(zero, std::integral_constant<int, 1>{})
               : work.rows_each == 2 ? with_rows(zero, std::integral_constant<int, 2>{})
               : work.rows_each == 4 ? with_rows(zero, std::integral_constant<int, 4>{})
                                     : with_rows(zero, std::integral_constant<int, most>{});
    };
    return work.dtype == LINALG_F64 ? with_type(double{}) : with_type(float{});
}

#ifdef LG_HOPPER

// Columns of a factor, from this block's first row on.
template <class T>
struct factor_columns {
    const T *first;
    int pitch;

    LG_DEVICE pair_of<T> pair_at(int row, int column) const {
        return *reinterpret_cast<const pair_of<T> *>(first + column * pitch + row);
    }
};

// A warp's next groups of rows, as left operands. A lane takes neighbouring rows for the instruction's rows i and i
// + 8.
template <class T, int Depth>
struct row_groups {
    static constexpr int count = 2;
    pair_of<T> at[count][Depth / 4];
};

// In LU every element meets its terms one by one and in order, in the solves and in the products alike. So a row that
// repeats a pivot's row cancels exactly, and the matrix is found singular. QR sums its products from zero, which rounds
// less.
template <class T, int RowsEach, class Tables, bool IsQr>
struct strip {
    static constexpr int width = LG_STRIP_WIDTH(RowsEach, sizeof(T));
    static constexpr int row_chunks = width / chunk_of<T>::length;
    enum channel { for_ticket, for_even_columns, for_odd_columns, for_arrivals, for_partial_sums };

    const lg_panel &work;
    Tables &tables = shared_memory_as<Tables>();
    T *const elements = reinterpret_cast<T *>(&tables + 1); // column-major
    const int pitch = strip_pitch<T>(work);
    const int rank = cluster_rank() + opaque_zero();
    const int thread = thread_index();
    const int warp = warp_index();
    const int lane = thread & (warp_size - 1);
    const int side = lane >> 2, depth = lane & 3; // as lane_side() and lane_depth()
    const int first_row = rank * work.block_rows;
    int matrix = 0, index = 0, first_column = 0, columns = 0;
    int known_strips = 0;
    unsigned column_rounds = 0, arrival_rounds = 0;
    T *next_shared = nullptr, *next_global = nullptr; // this thread's first row of the next column to be factored

    LG_DEVICE explicit strip(const lg_panel &work) : work(work) {}

    LG_DEVICE dsmem_buffer buffer(int which) const {
        return {{shared_address(&tables.barriers[which])}};
    }

    // A lone block has no use for the network between multiprocessors.
    template <class Value>
    LG_DEVICE void send(int which, int to, Value *slot, const Value &value) const {
        using word = std::conditional_t<sizeof(Value) == LG_CHUNK, uint4, Value>;
        if (work.cluster == 1)
            *slot = value;
        else
            buffer(which).send(to, reinterpret_cast<word *>(slot), reinterpret_cast<const word &>(value));
    }

    LG_DEVICE void receive(int which, unsigned round, int bytes) const {
        work.cluster == 1 ? __syncthreads() : buffer(which).await_round(thread == 0, round, bytes);
    }

    LG_DEVICE void begin() {
        if (thread < LG_COUNT(tables.barriers)) {
            buffer(thread).filled.initialize(1);
            publish_barriers();
        }
        __syncthreads();
        cluster_arrive();
        await_previous_kernel();
        cluster_wait();
        if (rank == 0 && warp == 0) {
            const int ticket = __shfl_sync(whole_warp, lane == 0 ? take_ticket(work.counters) : 0, 0);
            if (lane < work.cluster)
                send(for_ticket, lane, &tables.ticket, ticket);
        }
        receive(for_ticket, 0, sizeof(int));
        // The shuffle tells the compiler that the whole warp agrees.
        const block_task task(__shfl_sync(whole_warp, tables.ticket, 0), work.count);
        matrix = task.matrix;
        index = task.number;
        first_column = index * width;
        columns = min(work.columns - first_column, width);
        next_shared = elements + thread;
        next_global = shared_factor(first_column) + thread;
        for_each_element([](T *shared, const T *global, int, int, bool exists) {
            if (exists)
                copy_soon<sizeof(T)>(reinterpret_cast<char *>(shared), reinterpret_cast<const char *>(global));
            else
                *shared = 0;
        });
        commit_copies();
        await_copies();
        __syncthreads();
    }

    // By the panel's rows, and the strip's columns.
    LG_DEVICE T &in_matrix(int row, int column) const {
        return matrix_in<T>(work.x, matrix)[lg_element_offset(&work.x, row, first_column + column)];
    }

    // A warp takes whole sectors, whichever way the matrix lies.
    template <class Visit>
    LG_DEVICE void for_each_element(Visit visit) const {
        const bool by_rows = is_row_major(work.x);
        const int down = by_rows ? LG_STRIP_THREADS / 8 : LG_STRIP_THREADS;
        const int across = by_rows ? 8 : 1;
        const int first = by_rows ? thread >> 3 : thread;
        const int64_t apart = down * work.x.row_stride;
#pragma unroll 1
        for (int column = by_rows ? lane & 7 : 0; column < width; column += across) {
            const int existing = column < columns ? work.rows - first_row : 0;
            T *global = &in_matrix(first_row + first, column);
#pragma unroll 4
            for (int row = first; row < work.block_rows; row += down, global += apart)
                visit(elements + column * pitch + row, global, row, column, row < existing);
        }
    }

    LG_DEVICE int *progress() const {
        return work.counters + LG_TASK_COUNTERS + matrix;
    }

    LG_DEVICE T *shared_factor(int column) const {
        return matrix_in<T>(work.factor, matrix) + column * work.factor.column_stride + first_row;
    }

    LG_DEVICE double *shared_triangle(int number) const {
        const int64_t strips = (work.columns + width - 1) / width;
        return work.triangles + (matrix * strips + number) * width * width;
    }

    // Returns its columns. Its triangle is there after the next barrier that follows await_copies().
    LG_DEVICE factor_columns<T> await_strip(int number) {
        const double *triangle = shared_triangle(number);
        const factor_columns<T> factor{shared_factor(number * width), static_cast<int>(work.factor.column_stride)};
        if (number >= known_strips)
            known_strips =
                number + await_work([&] { return load_and_acquire(progress()) - number * work.cluster; }, work.cluster);
#pragma unroll
        for (unsigned i = 2 * thread; i < width * width; i += 2 * LG_STRIP_THREADS)
            copy_soon<LG_CHUNK>(reinterpret_cast<char *>(&tables.triangle[i / width][i % width]),
                                reinterpret_cast<const char *>(triangle + i));
        commit_copies();
        return factor;
    }

    LG_DEVICE void announce_strip() const {
        if (first_column + width >= work.columns)
            return;
        double *to = shared_triangle(index);
        for (unsigned i = thread; rank == 0 && i < width * width; i += LG_STRIP_THREADS)
            to[i] = tables.triangle[i / width][i % width];
        announce(progress());
    }

    LG_DEVICE T arrived(int row, int column) const {
        return reinterpret_cast<const T *>(tables.arrived[row])[column];
    }

    // With the diagonal block that element(i, k) gives.
    template <class Element>
    static LG_DEVICE void substitute(double (&x)[block_side], Element element) {
#pragma unroll
        for (int i = 0; i < block_side; i++) {
#pragma unroll
            for (int k = 0; k < i; k++)
                x[i] = fma(-element(i, k), x[k], x[i]);
            x[i] *= IsQr ? element(i, i) : 1;
        }
    }

    // From what has arrived to the coefficients, by an earlier strip's triangle. A lane takes a column. The first warp
    // solves for each block of rows, and then each warp updates one row of every later block.
    LG_DEVICE void solve_by_triangle() const {
        constexpr int blocks = width / block_side;
        const int column = lane & (width - 1);
        double own[blocks];
#pragma unroll
        for (int block = 1; block < blocks; block++)
            own[block] = arrived(block * block_side + warp, column);
#pragma unroll
        for (int block = 0; block < blocks; block++) {
            const int first = block * block_side;
            double x[block_side];
            if (thread < width) {
#pragma unroll
                for (int i = 0; i < block_side; i++)
                    x[i] = block == 0 ? arrived(i, column) : tables.coefficients[first + i][column];
                substitute(x, [&](int i, int k) { return tables.triangle[first + i][first + k]; });
#pragma unroll
                for (int i = 0; i < block_side; i++)
                    tables.coefficients[first + i][column] = x[i];
            }
            __syncthreads();
            if (block + 1 == blocks)
                break;
#pragma unroll
            for (int k = 0; k < block_side; k++) {
                const double solved = tables.coefficients[first + k][column];
#pragma unroll
                for (int later = block + 1; later < blocks; later++)
                    own[later] = fma(-tables.triangle[later * block_side + warp][first + k], solved, own[later]);
            }
            if (lane < width)
                tables.coefficients[first + block_side + warp][column] = own[block + 1];
            __syncthreads();
        }
    }

    // The eight rows that have arrived join this strip's own triangle. Those of their columns that lie past the
    // diagonal block are solved by it on the way.
    LG_DEVICE void extend_triangle(int first) const {
        if (warp == 0) {
            const int column = lane & (width - 1);
            double given[block_side];
            double x[block_side];
            const double tau = tables.triangle[column][column];
#pragma unroll
            for (int i = 0; i < block_side; i++) {
                x[i] = arrived(i, column);
                given[i] = IsQr && column == first + i ? tau : x[i];
            }
#pragma unroll
            for (int i = 0; i < block_side; i++)
                tables.triangle[first + i][lane] = given[i];
            __syncwarp();
            substitute(x, [&](int i, int k) { return tables.triangle[first + i][first + k]; });
#pragma unroll
            for (int i = 0; i < block_side; i++)
                if (lane >= first + block_side)
                    tables.triangle[first + i][lane] = x[i];
        }
        __syncthreads();
    }

    // The first of this block's rows, in whole groups, that lies at or below `row` of the panel.
    LG_DEVICE int rows_above(int row) const {
        return max((row & -group_rows) - first_row, 0);
    }

    template <int Depth>
    LG_DEVICE void load_group(pair_of<T> (&to)[Depth / 4], factor_columns<T> factor, int row) const {
#pragma unroll
        for (int k = 0; k < Depth / 4; k++)
            to[k] = row < work.block_rows ? factor.pair_at(row + 2 * side, 4 * k + depth) : pair_of<T>{};
    }

    // So that they can be under way during a solve.
    template <int Depth>
    LG_DEVICE row_groups<T, Depth> first_groups(factor_columns<T> factor, int from_row) const {
        row_groups<T, Depth> found;
#pragma unroll
        for (int i = 0; i < found.count; i++)
            load_group<Depth>(found.at[i], factor, from_row + (warp + i * strip_warps) * group_rows);
        return found;
    }

    // From the strip's last `Blocks` blocks of 8 columns. It ends with a barrier.
    template <int Blocks, int Depth>
    LG_DEVICE void subtract_product(factor_columns<T> factor, row_groups<T, Depth> left, int from_row,
                                    const double (*right)[table_pitch]) const {
        constexpr int first = width - Blocks * block_side;
        constexpr int apart = strip_warps * group_rows;
#pragma unroll 1
        for (int row = from_row + warp * group_rows; row < work.block_rows; row += left.count * apart) {
            double a[2 * left.count][2];
            double b[Blocks][2];
            double sums[left.count][Blocks][4] = {};
            const auto for_each_pair = [&](int group, auto visit) {
                T *corner = elements + (first + 2 * depth) * pitch + row + group * apart + 2 * side;
                if (row + group * apart >= work.block_rows)
                    return;
#pragma unroll
                for (int j = 0; j < 2 * Blocks; j++)
                    visit(*reinterpret_cast<pair_of<T> *>(corner + (j / 2 * block_side + j % 2) * pitch), j,
                          sums[group][j / 2][j % 2], sums[group][j / 2][2 + j % 2]);
            };
#pragma unroll
            for (int i = 0; !IsQr && i < left.count; i++)
                for_each_pair(i, [](pair_of<T> given, int, double &upper, double &lower) {
                    upper = given.first;
                    lower = given.second;
                });
#pragma unroll
            for (int k = 0; k < Depth / 4; k += 2) {
#pragma unroll
                for (int i = 0; i < 2 * left.count; i++) {
                    a[i / 2 * 2][i % 2] = -left.at[i / 2][k + i % 2].first;
                    a[i / 2 * 2 + 1][i % 2] = -left.at[i / 2][k + i % 2].second;
                }
#pragma unroll
                for (int j = 0; j < 2 * Blocks; j++)
                    b[j / 2][j % 2] = right[4 * (k + j % 2) + depth][first + j / 2 * block_side + side];
                mma_step<double>::multiply_tile(sums, a, b, 0);
            }
#pragma unroll
            for (int i = 0; i < left.count; i++) {
                if constexpr (RowsEach > 1)
                    load_group<Depth>(left.at[i], factor, row + (left.count + i) * apart);
                pair_of<T> results[2 * Blocks];
                for_each_pair(i, [&](pair_of<T> given, int j, double upper, double lower) {
                    results[j] =
                        IsQr ? pair_of<T>{given.first + static_cast<T>(upper), given.second + static_cast<T>(lower)}
                             : pair_of<T>{static_cast<T>(upper), static_cast<T>(lower)};
                });
                for_each_pair(i, [&](pair_of<T> &place, int j, double, double) { place = results[j]; });
            }
        }
        __syncthreads();
    }

    // Once the rows for the eight columns from `first` have arrived.
    LG_DEVICE void update_own_columns(int first, int from_row) const {
        const factor_columns<T> factor{elements + first * pitch, pitch};
        const int blocks = first + block_side < columns ? (width - first) / block_side - 1 : 0;
        const auto left = first_groups<block_side>(factor, from_row);
        extend_triangle(first);
        if (blocks == 1)
            subtract_product<1>(factor, left, from_row, tables.triangle + first);
        if constexpr (width > 16) {
            if (blocks == 2)
                subtract_product<2>(factor, left, from_row, tables.triangle + first);
            if (blocks == 3)
                subtract_product<3>(factor, left, from_row, tables.triangle + first);
        }
    }

    // A thread's rows, among this block's.
    LG_DEVICE int row_of(int i) const {
        return thread + i * LG_STRIP_THREADS;
    }

    LG_DEVICE void load_columns(T (&a)[RowsEach][block_side]) const {
#pragma unroll
        for (int i = 0; i < RowsEach; i++)
#pragma unroll
            for (int j = 0; j < block_side; j++)
                a[i][j] = row_of(i) < work.block_rows ? next_shared[j * pitch + i * LG_STRIP_THREADS] : 0;
    }

    // Subtracts the factor's column times `row` from the columns in registers, which move down by one so that the loop
    // over them need not be unrolled. `kept` goes to the strip, and to the later strips.
    LG_DEVICE void finish_column(T (&a)[RowsEach][block_side], const T (&factor)[RowsEach], const T (&row)[block_side],
                                 const T (&kept)[RowsEach]) {
#pragma unroll
        for (int i = 0; i < RowsEach; i++) {
#pragma unroll
            for (int j = 1; j < block_side; j++)
                a[i][j - 1] = fma(-factor[i], row[j], a[i][j]);
            a[i][block_side - 1] = 0;
            if (row_of(i) < work.block_rows)
                next_global[i * LG_STRIP_THREADS] = next_shared[i * LG_STRIP_THREADS] = kept[i];
        }
        next_shared += pitch;
        next_global += work.factor.column_stride;
    }
};

#endif

} // namespace lg
