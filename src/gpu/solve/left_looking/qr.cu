// The Householder QR of a panel, by the strips of strip.cuh. A column costs one reduction, which gives its norm and its
// products with its neighbours together.
//
// Reflectors are applied in blocks by the UT transform: Q^T C = C - V W, where W solves a triangular system that has
// V^T V below its diagonal, the reciprocals of tau on it, and V^T C on its right-hand side.
#include "gpu/solve/common/division.cuh"
#include "gpu/solve/left_looking/strip.cuh"

namespace lg {
namespace {

constexpr int column_sums = 2 * block_side; // the products below the diagonal, and the diagonal's row

template <class T>
struct qr_tables : strip_tables<T> {
    static constexpr int chunks = LG_WIDEST_STRIP * LG_WIDEST_STRIP / chunk_of<T>::length;
    chunk_of<T> partial_sums[4 * chunks], received[2 * chunks];
    T of_warps[2][block_side][strip_warps], diagonal_row[2][block_side];
    T of_blocks[2][LG_LARGEST_STRIP_CLUSTER][column_sums];
    T r[LG_WIDEST_STRIP][LG_WIDEST_STRIP]; // the strip's diagonal block, by columns
};

#ifdef LG_HOPPER

// Lane 4 j returns the warp's sum of values[j]. Each step halves the values that a lane keeps.
template <class T>
LG_DEVICE T transposed_sum(T (&values)[block_side], int lane) {
#pragma unroll
    for (int kept = block_side / 2; kept > 0; kept /= 2) {
#pragma unroll
        for (int j = 0; j < kept; j++) {
            swap_if(lane & 4 * kept, values[j], values[j + kept]);
            values[j] += __shfl_xor_sync(whole_warp, values[j + kept], 4 * kept);
        }
    }
    const auto from = [&](int distance) { return __shfl_xor_sync(whole_warp, values[0], distance); };
    return (values[0] + from(1)) + (from(2) + from(3));
}

template <class T>
LG_DEVICE chunk_of<T> operator+(chunk_of<T> x, const chunk_of<T> &y) {
#pragma unroll
    for (int i = 0; i < x.length; i++)
        x.at[i] += y.at[i];
    return x;
}

template <int Count, class Term>
LG_DEVICE auto pairwise_sum(Term term, int first = 0) {
    if constexpr (Count == 1)
        return term(first);
    else
        return pairwise_sum<Count / 2>(term, first) + pairwise_sum<Count / 2>(term, first + Count / 2);
}

template <class T, int RowsEach>
struct qr_strip : strip<T, RowsEach, qr_tables<T>, true> {
    using base = strip<T, RowsEach, qr_tables<T>, true>;
    using base::base, base::width, base::row_chunks, base::work, base::tables, base::thread, base::lane, base::warp;
    using base::rank, base::row_of, base::first_row, base::first_column, base::side, base::depth;

    T a[RowsEach][block_side];
    unsigned partial_rounds = 0;

    // Warps share V^T C by rows, and for a whole strip of reflectors also by halves of those.
    static constexpr __host__ __device__ int shares_of(int reflectors) {
        return reflectors > 16 ? strip_warps / 2 : strip_warps;
    }

    template <int Depth>
    LG_DEVICE void multiply_transposed(factor_columns<T> v, int from_row) const {
        constexpr int shares = shares_of(Depth);
        constexpr int blocks = Depth / block_side * shares / strip_warps;
        constexpr int apart = shares * group_rows;
        constexpr int groups = LG_STRIP_THREADS / apart; // that are loaded ahead
        const factor_columns<T> c{this->elements, this->pitch};
        const int share = warp & (shares - 1);
        const int first_reflector = warp / shares * block_side * blocks;
        const int column = __brev(side) >> 29; // an order that avoids bank conflicts
        double sums[width / 16][blocks][4] = {};
        pair_of<T> ahead[groups][2][blocks];
        const auto fetch = [&](int group, int row) {
#pragma unroll
            for (int i = 0; i < 2 * blocks; i++)
                ahead[group][i % 2][i / 2] =
                    row < work.block_rows
                        ? v.pair_at(row + i % 2 * 8 + 2 * depth, first_reflector + i / 2 * block_side + side)
                        : pair_of<T>{};
        };
        const int first = from_row + share * group_rows;
#pragma unroll
        for (int group = 0; group < groups; group++)
            fetch(group, first + group * apart);
#pragma unroll 1
        for (int top = first; top < work.block_rows; top += groups * apart) {
#pragma unroll
            for (int i = 0; i < 2 * groups; i++) {
                const int row = top + i / 2 * apart;
                const int held =
                    min(row, work.block_rows - group_rows) + i % 2 * 8 + 2 * depth; // past the end V is zero
                double left[width / 8][2];
                double right[blocks][2];
#pragma unroll
                for (int j = 0; j < width / 8; j++) {
                    const pair_of<T> pair = c.pair_at(held, 8 * j + column);
                    left[j][0] = pair.first;
                    left[j][1] = pair.second;
                }
#pragma unroll
                for (int j = 0; j < blocks; j++) {
                    right[j][0] = ahead[i / 2][i % 2][j].first;
                    right[j][1] = ahead[i / 2][i % 2][j].second;
                }
                mma_step<double>::multiply_tile(sums, left, right, 0);
                if (RowsEach > 1 && i % 2 == 1)
                    fetch(i / 2, row + groups * apart);
            }
        }
        T *mine =
            reinterpret_cast<T *>(tables.partial_sums) + (share * Depth + first_reflector + 2 * depth) * width + column;
#pragma unroll
        for (int i = 0; i < width / 16; i++)
#pragma unroll
            for (int j = 0; j < 4 * blocks; j++)
                mine[(j / 4 * block_side + j % 2) * width + 16 * i + j % 4 / 2 * 8] =
                    static_cast<T>(sums[i][j / 4][j % 4]);
        await_copies(); // of an earlier strip's triangle
        __syncthreads();
    }

    // V^T C arrives in every block. Each chunk of it is summed by one of the first blocks, which sends it to all.
    template <int Depth>
    LG_DEVICE void project(factor_columns<T> v, int from_row) {
        constexpr int chunks = Depth * row_chunks;
        multiply_transposed<Depth>(v, from_row);
        const int summers = 1 << (31 - __clz(work.cluster));
        const int each = over(chunks, summers);
        const auto place_of = [&](unsigned chunk) { return &tables.arrived[chunk / row_chunks][chunk % row_chunks]; };
#pragma unroll
        for (int chunk = thread; chunk < chunks; chunk += LG_STRIP_THREADS) {
            const auto sum =
                pairwise_sum<shares_of(Depth)>([&](int share) { return tables.partial_sums[share * chunks + chunk]; });
            this->send(base::for_partial_sums, over(chunk, each),
                       summers == 1 ? place_of(chunk) : &tables.received[rank * each + (chunk & (each - 1))], sum);
        }
        if (summers > 1 && rank < summers) {
            this->receive(base::for_partial_sums, partial_rounds++, work.cluster * each * LG_CHUNK);
#pragma unroll 1
            for (int i = thread; i < work.cluster * each; i += LG_STRIP_THREADS) {
                const chunk_of<T> *parts = &tables.received[i & (each - 1)];
                chunk_of<T> sum = parts[0];
#pragma unroll 4
                for (int from = 1; from < work.cluster; from++)
                    sum = sum + parts[from * each];
                this->send(base::for_arrivals, over(i, each), place_of(rank * each + (i & (each - 1))), sum);
            }
        }
        this->receive(base::for_arrivals, this->arrival_rounds++, chunks * LG_CHUNK);
    }

    LG_DEVICE void apply_strip(int number) {
        const factor_columns<T> v = this->await_strip(number);
        const int from_row = this->rows_above(number * width);
        project<width>(v, from_row);
        const auto left = this->template first_groups<width>(v, from_row);
        this->solve_by_triangle();
        this->template subtract_product<width / block_side>(v, left, from_row, tables.coefficients);
    }

    // Lane j has the first column's product with column j below the diagonal, and lane 8 + j has the diagonal's row.
    LG_DEVICE T reduce_column(int diagonal) {
        const unsigned round = this->column_rounds++;
        auto &of_warps = tables.of_warps[round % 2];
        T products[block_side] = {};
#pragma unroll
        for (int i = 0; i < RowsEach; i++) {
            const T x = row_of(i) > diagonal ? a[i][0] : 0;
#pragma unroll
            for (int j = 0; j < block_side; j++) {
                products[j] = fma(x, a[i][j], products[j]);
                if (row_of(i) == diagonal)
                    tables.diagonal_row[round % 2][j] = a[i][j];
            }
        }
        of_warps[side][warp] = transposed_sum(products, lane);
        __syncthreads();
        const int j = lane & (block_side - 1);
        const T below = pairwise_sum<strip_warps>([&](int from) { return of_warps[j][from]; });
        const T on = tables.diagonal_row[round % 2][j];
        const T sum = !(lane & block_side) ? below : diagonal >= 0 && diagonal < work.block_rows ? on : 0;
        if (work.cluster == 1)
            return sum;
        auto &of_blocks = tables.of_blocks[round % 2];
        const int channel = base::for_even_columns + round % 2;
        const int half = (lane >> 4) * strip_warps;
        const int place = lane & (column_sums - 1);
        chunk_of<T> chunk{{sum}};
#pragma unroll
        for (int i = 1; i < chunk.length; i++)
            chunk.at[i] = __shfl_xor_sync(whole_warp, sum, i);
        if (half + warp < work.cluster && (lane & (chunk.length - 1)) == 0)
            this->send(channel, half + warp, reinterpret_cast<chunk_of<T> *>(&of_blocks[rank][place]), chunk);
        this->receive(channel, round / 2, work.cluster * sizeof of_blocks[0]);
        const T some = pairwise_sum<strip_warps>([&](int from) { return of_blocks[half + from][place]; });
        return work.cluster > strip_warps ? some + __shfl_xor_sync(whole_warp, some, column_sums) : some;
    }

    // R goes aside from the strip's diagonal block, where zeros and ones take its place.
    LG_DEVICE void reflect_column(int column) {
        // What is left of a dependent column can be too small to square. Twice this scale brings any number up to size.
        constexpr T least_square = sizeof(T) == 4 ? 0x1p-40 : 0x1p-200;
        constexpr T scale_up = sizeof(T) == 4 ? 0x1p64 : 0x1p500;
        const int diagonal = first_column + column - first_row;
        T sum;
        T alpha;
        T squares;
        T unscale = 1;
#pragma unroll 1
        for (;; unscale *= 1 / scale_up) {
            sum = reduce_column(diagonal);
            squares = __shfl_sync(whole_warp, sum, 0);
            alpha = __shfl_sync(whole_warp, sum, block_side);
            // All lanes agree, and the vote tells the compiler so.
            if (!__any_sync(whole_warp, fma(alpha, alpha, squares) < least_square && unscale >= 1 / scale_up))
                break;
#pragma unroll
            for (int i = 0; i < RowsEach; i++)
                a[i][0] *= row_of(i) >= diagonal ? scale_up : 1;
        }
        const T on_diagonal = __shfl_xor_sync(whole_warp, sum, block_side);
        const bool reflects = squares > 0;
        const square_root<T> norm = square_root<T>::of_normal(fma(alpha, alpha, squares));
        const T length = fabs(alpha) + norm.value;
        const T tau = reflects ? norm.divide(length) : 0;
        const T scale = reflects ? copysign(reciprocal(length), alpha) : 0;
        const T beta = (reflects ? -copysign(norm.value, alpha) : alpha) * unscale;
        const T mine = tau * fma(sum, scale, on_diagonal);
        T coefficients[block_side] = {};
        T v[RowsEach];
#pragma unroll
        for (int j = 1; j < block_side; j++)
            coefficients[j] = __shfl_sync(whole_warp, mine, j);
#pragma unroll
        for (int i = 0; i < RowsEach; i++) {
            const int above = diagonal - row_of(i);
            v[i] = above < 0 ? a[i][0] * scale : above == 0 ? 1 : 0;
            if (static_cast<unsigned>(above) <= column)
                tables.r[column][column - above] = above == 0 ? beta : a[i][0];
        }
        this->finish_column(a, v, coefficients, v);
        if (thread == 0)
            tables.triangle[column][column] = tau;
    }

    LG_DEVICE void factor_columns_from(int first) {
        this->load_columns(a);
#pragma unroll 1
        for (int column = first; column < min(first + block_side, this->columns); column++)
            reflect_column(column);
        __syncthreads();
        if (first_column + first + block_side >= work.columns)
            return;
        const int from_row = this->rows_above(first_column);
        project<block_side>({this->elements + first * this->pitch, this->pitch}, from_row);
        this->update_own_columns(first, from_row);
    }

    // A diagonal block's rows of R, from element(row, column) in this block.
    template <class Element>
    LG_DEVICE void store_rows_of_r(int number, Element element) const {
        const bool by_rows = is_row_major(work.x);
#pragma unroll 1
        for (unsigned i = thread; i < width * width; i += LG_STRIP_THREADS) {
            const int down = by_rows ? i / width : i % width;
            const int column = by_rows ? i % width : i / width;
            const int row = number * width + down - first_row;
            if (row >= 0 && row < work.block_rows && column < this->columns && (number < this->index || down <= column))
                this->in_matrix(first_row + row, column) = element(row, column);
        }
    }

    LG_DEVICE void run() {
        for (int i = thread; i < sizeof tables.of_blocks / sizeof(T); i += LG_STRIP_THREADS)
            reinterpret_cast<T *>(tables.of_blocks)[i] = 0; // for the blocks that a cluster lacks
        this->begin();
#pragma unroll 1
        for (int number = 0; number < this->index; number++) {
            apply_strip(number);
            store_rows_of_r(number, [&](int row, int column) { return this->elements[column * this->pitch + row]; });
        }
#pragma unroll 1
        for (int first = 0; first < this->columns; first += block_side)
            factor_columns_from(first);
        this->announce_strip();
        if (rank == 0 && thread < this->columns)
            matrix_in<T>(work.tau, this->matrix)[(first_column + thread) * work.tau.row_stride] =
                static_cast<T>(tables.triangle[thread][thread]);
        store_rows_of_r(this->index,
                        [&](int row, int column) { return tables.r[column][first_row + row - first_column]; });
        this->for_each_element([&](const T *shared, T *global, int row, int column, bool exists) {
            if (exists && first_row + row > first_column + column)
                *global = *shared;
        });
        end_task(work.counters, work.count);
    }
};

#endif

template <class T, int RowsEach>
__global__ void __launch_bounds__(LG_STRIP_THREADS, 1) panel_qr([[maybe_unused]] LG_PARAMETER lg_panel work) {
#ifdef LG_HOPPER
    qr_strip<T, RowsEach>(work).run();
#endif
}

template <class T, int RowsEach>
struct qr_method {
    using tables = qr_tables<T>;
    static auto kernel() {
        return panel_qr<T, RowsEach>;
    }
};

} // namespace
} // namespace lg

int lg_launch_panel_qr(const lg_panel *work, void *stream) {
    using namespace lg;
    return with_strip_kernel<qr_method>(
        *work, [&](auto kernel, launch_shape shape) { return launch(kernel, shape, stream, *work); });
}

// QR's blocks are the larger, so this answers for LU's too.
int lg_count_panel_clusters(const lg_panel *work, void *stream, int *clusters) {
    using namespace lg;
    return with_strip_kernel<qr_method>(
        *work, [&](auto kernel, launch_shape shape) { return count_clusters(kernel, shape, stream, clusters); });
}
