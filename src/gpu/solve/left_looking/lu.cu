// The LU of a panel, with partial pivoting, by the strips of strip.cuh. Rows never move: each keeps its place in
// LAPACK's order as a number, and one pass afterwards moves them all. A column costs one barrier, and in a cluster one
// exchange.
#include "gpu/solve/common/division.cuh"
#include "gpu/solve/left_looking/strip.cuh"

namespace lg {
namespace {

// A row that offers to be the pivot. Its tag is its place, its block and its row in that block, from the top bit down.
template <class T>
struct alignas(LG_CHUNK) candidate {
    T row[block_side];
    divisor<T> by;
    std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long> magnitude;
    unsigned tag;
};

template <class T>
struct lu_tables : strip_tables<T> {
    candidate<T> of_warps[2][strip_warps];
    candidate<T> of_blocks[2][LG_LARGEST_STRIP_CLUSTER];
    unsigned pivot_tags[LG_WIDEST_STRIP];
};

#ifdef LG_HOPPER

constexpr int row_bits = 11;
constexpr int place_shift = 16;
constexpr unsigned no_row = ~0U;

// By their bits, so that NaN is the largest.
LG_DEVICE unsigned magnitude_of(float value) {
    return __float_as_uint(value) & INT32_MAX;
}

LG_DEVICE unsigned long long magnitude_of(double value) {
    return __double_as_longlong(value) & INT64_MAX;
}

// The tag of the warp's largest magnitude. Of equals it takes the first, as LAPACK does.
LG_DEVICE unsigned best_tag(unsigned magnitude, unsigned tag) {
    return __reduce_min_sync(whole_warp, magnitude == __reduce_max_sync(whole_warp, magnitude) ? tag : no_row);
}

LG_DEVICE unsigned best_tag(unsigned long long magnitude, unsigned tag) {
    const auto high = static_cast<unsigned>(magnitude >> 32);
    const bool leads = high == __reduce_max_sync(whole_warp, high);
    return best_tag(leads ? static_cast<unsigned>(magnitude) : 0U, leads ? tag : no_row);
}

template <class T, int RowsEach>
struct lu_strip : strip<T, RowsEach, lu_tables<T>, false> {
    using base = strip<T, RowsEach, lu_tables<T>, false>;
    using base::base, base::width, base::row_chunks, base::work, base::tables, base::thread, base::lane, base::warp;
    using base::rank, base::row_of, base::first_row, base::first_column;

    T a[RowsEach][block_side];
    int places[RowsEach]; // a row is a pivot's once the steps have passed its place; padding has -1

    LG_DEVICE int32_t *entries(int32_t *list) const {
        return list + this->matrix * work.pivots_apart;
    }

    LG_DEVICE int32_t *shared_places() const {
        return work.places + this->matrix * work.factor.column_stride + first_row;
    }

    LG_DEVICE int row_in(unsigned tag) const {
        return (tag % (1 << place_shift) >> row_bits) * work.block_rows + tag % (1 << row_bits);
    }

    // A thread takes a chunk of pivot `thread / row_chunks`, and of every so many after it.
    static constexpr int pivots_apart = LG_STRIP_THREADS / row_chunks;
    static constexpr int pivots_each = (width + pivots_apart - 1) / pivots_apart;

    LG_DEVICE int pivot_of(int i) const {
        return static_cast<unsigned>(thread) / row_chunks + i * pivots_apart;
    }

    LG_DEVICE int chunk_in_row() const {
        return static_cast<unsigned>(thread) % row_chunks;
    }

    // Whichever block holds a pivot's row sends it to all. A row of -1 stands for none.
    LG_DEVICE void send_pivot_row(int pivot, int row) const {
        if (row < first_row || row >= first_row + work.block_rows)
            return;
        chunk_of<T> chunk;
#pragma unroll
        for (int j = 0; j < chunk.length; j++)
            chunk.at[j] = this->elements[(chunk_in_row() * chunk.length + j) * this->pitch + row - first_row];
#pragma unroll 1
        for (int to = 0; to < work.cluster; to++)
            this->send(base::for_arrivals, to, &tables.arrived[pivot][chunk_in_row()], chunk);
    }

    // It is final, and goes straight to the matrix.
    LG_DEVICE void store_pivot_row(const double *from, int row) const {
        T *to = &this->in_matrix(row, chunk_in_row());
#pragma unroll
        for (int j = 0; j < width; j += row_chunks)
            if (row >= 0 && rank == 0 && chunk_in_row() + j < this->columns)
                to[j * work.x.column_stride] = static_cast<T>(from[chunk_in_row() + j]);
    }

    LG_DEVICE void apply_strip(int number) {
        cluster_arrive(); // this block has done with what arrived last
        const factor_columns<T> l = this->await_strip(number);
        int rows[pivots_each];
#pragma unroll
        for (int i = 0; i < pivots_each; i++)
            rows[i] = pivot_of(i) < width ? entries(work.sources)[number * width + pivot_of(i)] : -1;
        const auto left = this->template first_groups<width>(l, 0);
#pragma unroll
        for (int i = 0; i < RowsEach; i++)
            if (number + 1 == this->index && places[i] >= 0)
                places[i] = shared_places()[row_of(i)];
        cluster_wait();
#pragma unroll
        for (int i = 0; i < pivots_each; i++)
            send_pivot_row(pivot_of(i), rows[i]);
        await_copies();
        if (work.cluster > 1)
            __syncthreads();
        this->receive(base::for_arrivals, this->arrival_rounds++, width * width * sizeof(T));
        this->solve_by_triangle();
#pragma unroll
        for (int i = 0; i < pivots_each; i++)
            store_pivot_row(tables.coefficients[pivot_of(i) % width], rows[i]);
        this->template subtract_product<width / block_side>(l, left, 0, tables.coefficients);
    }

    LG_DEVICE const candidate<T> &find_pivot(int step) {
        const unsigned round = this->column_rounds++;
        auto &of_warps = tables.of_warps[round % 2];
        candidate<T> offer{{}, {}, 0, no_row};
#pragma unroll
        for (int i = 0; i < RowsEach; i++) {
            const unsigned tag = places[i] << place_shift | rank << row_bits | row_of(i);
            const auto magnitude = magnitude_of(a[i][0]);
            const bool is_better = places[i] >= step && (i == 0 || magnitude > offer.magnitude ||
                                                         (magnitude == offer.magnitude && tag < offer.tag));
            offer.magnitude = is_better ? magnitude : offer.magnitude;
            offer.tag = is_better ? tag : offer.tag;
#pragma unroll
            for (int j = 0; j < block_side; j++)
                offer.row[j] = i == 0 || is_better ? a[i][j] : offer.row[j];
        }
        offer.by = divisor<T>::of(offer.magnitude != 0 ? offer.row[0] : 1);
        if (best_tag(offer.magnitude, offer.tag) == offer.tag) // in a warp without rows, all lanes offer nothing
            of_warps[warp] = offer;
        __syncthreads();
        const candidate<T> &mine = of_warps[lane & (strip_warps - 1)];
        const candidate<T> &best = of_warps[best_tag(mine.magnitude, mine.tag) % LG_STRIP_THREADS / warp_size];
        if (work.cluster == 1)
            return best;
        auto &of_blocks = tables.of_blocks[round % 2];
        const dsmem_buffer channel = this->buffer(base::for_even_columns + round % 2);
        const int to = warp + (lane >> 4) * strip_warps;
        const unsigned part = lane & 15;
        if (part < sizeof best / LG_CHUNK && to < work.cluster)
            channel.send(to, reinterpret_cast<const uint4 *>(&of_blocks[rank]) + part,
                         reinterpret_cast<const uint4 *>(&best)[part]);
        channel.await_round(thread == 0, round / 2, work.cluster * sizeof best);
        const candidate<T> &theirs = of_blocks[min(lane, work.cluster - 1)];
        return of_blocks[best_tag(theirs.magnitude, theirs.tag) % (1 << place_shift) >> row_bits];
    }

    LG_DEVICE void eliminate_column(int column) {
        const int step = first_column + column;
        const candidate<T> pivot = find_pivot(step);
        const int place = pivot.tag >> place_shift;
        T multipliers[RowsEach];
        T kept[RowsEach];
#pragma unroll
        for (int i = 0; i < RowsEach; i++) {
            const bool is_below = places[i] >= step && places[i] != place;
            const T quotient = pivot.by.exactly(a[i][0], pivot.row[0]);
            places[i] = places[i] == place ? step : places[i] == step ? place : places[i];
            multipliers[i] = is_below ? quotient : 0;
            kept[i] = is_below ? quotient : a[i][0];
        }
        this->finish_column(a, multipliers, pivot.row, kept);
        if (thread == 0)
            tables.pivot_tags[column] = pivot.tag;
    }

    LG_DEVICE void factor_columns_from(int first) {
        const int steps = min(this->columns - first, block_side);
        this->load_columns(a);
#pragma unroll 1
        for (int column = first; column < first + steps; column++)
            eliminate_column(column);
        __syncthreads();
        send_pivot_row(pivot_of(0), pivot_of(0) < steps ? row_in(tables.pivot_tags[first + pivot_of(0)]) : -1);
        this->receive(base::for_arrivals, this->arrival_rounds++, steps * width * sizeof(T));
        this->update_own_columns(first, 0);
    }

    LG_DEVICE void run() {
        this->begin();
#pragma unroll
        for (int i = 0; i < RowsEach; i++)
            places[i] = row_of(i) < min(work.block_rows, work.rows - first_row) ? first_row + row_of(i) : -1;
#pragma unroll 1
        for (int number = 0; number < this->index; number++)
            apply_strip(number);
#pragma unroll 1
        for (int first = 0; first < this->columns; first += block_side)
            factor_columns_from(first);
        const int end = first_column + this->columns;
#pragma unroll
        for (int i = 0; i < RowsEach; i++)
            if (places[i] >= 0)
                shared_places()[row_of(i)] = places[i];
        if (rank == 0 && warp == strip_warps - 1 && lane < this->columns) {
            entries(work.sources)[first_column + lane] = row_in(tables.pivot_tags[lane]);
            entries(work.pivots)[first_column + lane] = (tables.pivot_tags[lane] >> place_shift) + work.first_pivot;
        }
        this->announce_strip();
        auto *is_below = reinterpret_cast<bool *>(tables.coefficients);
#pragma unroll
        for (int i = 0; i < RowsEach; i++) {
            is_below[row_of(i)] = places[i] >= end;
            if (places[i] >= 0 && end == work.columns && first_row + row_of(i) < end)
                entries(work.destinations)[first_row + row_of(i)] = places[i];
        }
        __syncthreads();
        for (int i = 0; i < pivots_each && pivot_of(i) < this->columns; i++)
            store_pivot_row(tables.triangle[pivot_of(i)], row_in(tables.pivot_tags[pivot_of(i)]));
        this->for_each_element([&](const T *shared, T *global, int row, int, bool exists) {
            if (exists && is_below[row])
                *global = *shared;
        });
        end_task(work.counters, work.count);
    }
};

#endif

template <class T, int RowsEach>
__global__ void __launch_bounds__(LG_STRIP_THREADS, 1) panel_lu([[maybe_unused]] LG_PARAMETER lg_panel work) {
#ifdef LG_HOPPER
    lu_strip<T, RowsEach>(work).run();
#endif
}

template <class T, int RowsEach>
struct lu_method {
    using tables = lu_tables<T>;
    static auto kernel() {
        return panel_lu<T, RowsEach>;
    }
};

} // namespace
} // namespace lg

int lg_launch_panel_lu(const lg_panel *work, void *stream) {
    using namespace lg;
    return with_strip_kernel<lu_method>(
        *work, [&](auto kernel, launch_shape shape) { return launch(kernel, shape, stream, *work); });
}
