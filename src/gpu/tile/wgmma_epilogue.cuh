// The epilogue of a warpgroup's 64 rows of a tile, from registers to a line_store.
#pragma once

#include "gpu/tile/bulk_store.cuh"

namespace lg {

constexpr int warpgroup_rows = 64;

// A tile of 4-byte outputs that is wider than this goes in two passes.
constexpr int longest_staged_line = 512;

__host__ __device__ constexpr int pass_columns(int columns, int element_bytes) {
    return columns * element_bytes < longest_staged_line ? columns : longest_staged_line / element_bytes;
}

// The shared memory of a line_store that stores the tile by rows, and if `either_way` by columns too.
__host__ __device__ constexpr int tile_store_bytes(int columns, bool either_way) {
    const int by_rows = warpgroup_rows * staged_line_bytes(pass_columns(columns, 4) * 4);
    const int by_columns = columns > pass_columns(columns, 4) ? columns * staged_line_bytes(warpgroup_rows * 2)
                                                              : columns * staged_line_bytes(warpgroup_rows * 4);
    return store_order_bytes + (either_way && by_columns > by_rows ? by_columns : by_rows);
}

#ifdef LG_HOPPER
// What a row or a column brings to its outputs.
struct line_terms {
    float bias; // an int32's bits if the output is one
    float scale;
    int zero_point, sum;
};

// `sums` are the kernel's own sums of the operand along k, or null.
struct line_sums {
    const int *of[2];
    int64_t matrix_stride[2];
};

template <int Columns, bool EitherWay>
struct tile_output {
    static constexpr int count = Columns / 2;
    const lg_gemm &p;
    int matrix;
    int64_t first_row, first_column;
    const line_store &store;

    // Before the sums are begun, so that the epilogue does not wait for memory.
    LG_DEVICE void prefetch_terms() const {
        const int thread = threadIdx.x % warpgroup_size;
        const int rows = rows_left();
        if (lg_has_vector(&p, LG_BIAS) && rows > 0) {
            const int size = lg_size_of(p.epilogue.bias_dtype);
            const lg_matrix &bias = *lg_vector(&p, LG_BIAS);
            prefetch(corner_of(bias, size) +
                     size * lg_element_offset(&bias, min(thread, rows - 1), min(2 * thread, columns_left() - 1)));
        }
        const bool by_rows = p.c.column_stride == 1;
        if (p.beta == 0 || (!by_rows && (!EitherWay || p.c.row_stride != 1)))
            return;
        const int size = lg_size_of(p.output);
#pragma unroll 1
        for (int line = thread / 2; line < (by_rows ? rows : columns_left()); line += warpgroup_size / 2) {
            const char *first = corner_of(p.c, size) + line * (by_rows ? p.c.row_stride : p.c.column_stride) * size;
#pragma unroll 1
            for (int byte = thread % 2 * 64; byte < (by_rows ? columns_left() : rows) * size; byte += 128)
                prefetch_to_l2(first + byte);
        }
    }

    // Where keep(i) holds, the output only passes C's value through.
    template <class Keep>
    LG_DEVICE void finish(float (&sums)[count], Keep keep) const {
        const auto alpha = static_cast<float>(p.alpha);
        store.acquire();
        if (lg_has_vector(&p, LG_BIAS))
            scale_and_add_bias(sums, alpha);
        else if (alpha != 1)
            for_each([&](int i) { sums[i] *= alpha; });
        add_c(sums, keep);
        if (p.epilogue.activation == LINALG_RELU)
            for_each([&](int i) { sums[i] = keep(i) ? sums[i] : lg_activate_float(LINALG_RELU, sums[i]); });
        else if (p.epilogue.activation != LINALG_NO_ACTIVATION)
            activate_smoothly(sums, keep);
        hand_over_reals(sums);
    }

    // Integer arithmetic wraps on the way, and the true sum is known to fit.
    LG_DEVICE void finish(int (&sums)[count], const line_sums &totals) const {
        const lg_epilogue &e = p.epilogue;
        const bool to_integers = p.output == LINALG_I32;
        const auto k = static_cast<unsigned>(p.k);
        float values[count];
        store.acquire();
        if (!lg_has_epilogue(&p) && p.beta == 0) // apart, so that it does not share the other cases' spills
            return hand_over<int>([&](int i) { return sums[i]; });
        if (lg_has_epilogue(&p))
            with_terms(totals, [&](int i, const line_terms &a, const line_terms &b) {
                const unsigned sum = static_cast<unsigned>(sums[i]) - static_cast<unsigned>(b.zero_point) * a.sum -
                                     a.zero_point * (b.sum - k * b.zero_point);
                values[i] = to_integers
                                ? __uint_as_float(sum + __float_as_uint(a.bias) + __float_as_uint(b.bias))
                                : lg_dequantize(sum, a.scale, b.scale, static_cast<float>(p.alpha), a.bias + b.bias);
            });
        else
            for_each([&](int i) { values[i] = __int_as_float(sums[i]); });
        if (!to_integers)
            add_c(values, [](int) { return false; });
        else if (p.beta != 0)
            for_each_c<unsigned>(
                [&](int i, unsigned c) { values[i] = __uint_as_float(__float_as_uint(values[i]) + c); });
        if (e.activation == LINALG_RELU)
            for_each([&](int i) {
                values[i] = (to_integers ? __float_as_int(values[i]) < 0 : values[i] <= 0) ? 0 : values[i];
            });
        const float inverse_scale = 1 / e.output.scale;
        if (lg_is_int8(p.output))
            hand_over<uint8_t>([&](int i) {
                return static_cast<uint8_t>(lg_requantize(values[i], inverse_scale, e.output.zero_point, p.output));
            });
        else
            hand_over_reals(values);
    }

private:
    template <class Visit>
    static LG_DEVICE void for_each(Visit visit) {
#pragma unroll
        for (int i = 0; i < count; i++)
            visit(i);
    }

    // Code that runs once for each tile is bound by fetching its instructions. So a loop takes a few sums at a time
    // from the front, and moves the rest up.
    template <class Keep>
    LG_DEVICE void activate_smoothly(float (&sums)[count], Keep keep) const {
        constexpr int at_once = count < 64 ? count : count / 4;
#pragma unroll 1
        for (int first = 0; first < count; first += at_once) {
            float front[at_once];
            const auto activate = [&](linalg_activation activation) {
#pragma unroll
                for (int i = 0; i < at_once; i++)
                    front[i] = keep(first + i) ? sums[i] : lg_activate_float(activation, sums[i]);
            };
            p.epilogue.activation == LINALG_GELU   ? activate(LINALG_GELU)
            : p.epilogue.activation == LINALG_SILU ? activate(LINALG_SILU)
                                                   : activate(LINALG_GELU_TANH);
            for_each([&](int i) { sums[i] = i + at_once < count ? sums[(i + at_once) % count] : front[i % at_once]; });
        }
    }

    LG_DEVICE char *corner_of(const lg_matrix &x, int element_bytes) const {
        return x.data + (matrix * x.batch_strides[0] + lg_element_offset(&x, first_row, first_column)) * element_bytes;
    }

    LG_DEVICE int rows_left() const {
        return static_cast<int>(lg_min(warpgroup_rows, p.m - first_row));
    }

    LG_DEVICE int columns_left() const {
        return static_cast<int>(lg_min(Columns, p.n - first_column));
    }

    static __device__ __noinline__ line_terms terms_of(const lg_gemm &p, int side, lg_place at) {
        const bool bias_by_row = lg_vector(&p, LG_BIAS)->column_stride == 0 || p.n == 1;
        const double bias = bias_by_row == (side == LG_A) ? lg_bias_at(&p, at) : 0;
        return {p.output == LINALG_I32 ? __int_as_float(static_cast<int>(bias)) : static_cast<float>(bias),
                lg_scale_at(&p, side, at), lg_zero_point_at(&p, side, at), 0};
    }

    // The terms pass through the store's memory, which is idle until the outputs go in.
    template <class Visit>
    LG_DEVICE void with_terms(const line_sums &totals, Visit visit) const {
        auto *terms = reinterpret_cast<line_terms *>(store.memory + store_order_bytes);
#pragma unroll 1
        for (int i = threadIdx.x % warpgroup_size; i < warpgroup_rows + Columns; i += warpgroup_size) {
            const int side = i < warpgroup_rows ? LG_A : LG_B;
            const lg_place at{matrix, lg_min(first_row + (side == LG_A ? i : 0), p.m - 1),
                              lg_min(first_column + (side == LG_A ? 0 : i - warpgroup_rows), p.n - 1)};
            const int *total = side == LG_A ? totals.of[LG_A] : totals.of[LG_B];
            const int64_t index = side == LG_A ? matrix * totals.matrix_stride[LG_A] + at.row
                                               : matrix * totals.matrix_stride[LG_B] + at.column;
            line_terms found = terms_of(p, side, at);
            found.sum = total ? total[index] : 0;
            terms[i] = found;
        }
        any_in_warpgroup(store.consumer, false);
        const line_terms rows[] = {terms[sum_row(threadIdx.x, 0)], terms[sum_row(threadIdx.x, 2)]};
        const line_terms *columns = terms + warpgroup_rows + sum_column(threadIdx.x, 0);
        for_each([&](int i) { visit(i, rows[i / 2 % 2], columns[sum_column(0, i)]); });
        any_in_warpgroup(store.consumer, false);
    }

    // As with_terms(), in a quarter of the instructions.
    LG_DEVICE void scale_and_add_bias(float (&sums)[count], float alpha) const {
        const lg_matrix &bias = *lg_vector(&p, LG_BIAS);
        const bool by_row = bias.column_stride == 0 || p.n == 1;
        const int64_t stride = by_row ? bias.row_stride : bias.column_stride;
        const int last = by_row ? rows_left() - 1 : columns_left() - 1;
        const char *first = corner_of(bias, lg_size_of(p.epilogue.bias_dtype));
        auto *terms = reinterpret_cast<float *>(store.memory + store_order_bytes);
#pragma unroll 1
        for (int i = threadIdx.x % warpgroup_size; i <= last && rows_left() > 0; i += warpgroup_size)
            terms[i] = static_cast<float>(lg_load(p.epilogue.bias_dtype, first, i * stride));
        any_in_warpgroup(store.consumer, false);
        if (by_row)
            for_each([&](int i) { sums[i] = fmaf(alpha, sums[i], terms[sum_row(threadIdx.x, i)]); });
        else
            for_each(
                [&](int i) { sums[i] = fmaf(alpha, sums[i], terms[sum_column(threadIdx.x, 0) + sum_column(0, i)]); });
        any_in_warpgroup(store.consumer, false);
    }

    template <class Raw, class Visit>
    LG_DEVICE void for_each_c(Visit visit) const {
        const int rows = rows_left() - sum_row(threadIdx.x, 0);
        const int columns = columns_left() - sum_column(threadIdx.x, 0);
        const int64_t column_stride = unhoisted(p.c.column_stride);
        const Raw *c = reinterpret_cast<const Raw *>(corner_of(p.c, sizeof(Raw))) +
                       lg_element_offset(&p.c, sum_row(threadIdx.x, 0), sum_column(threadIdx.x, 0));
        for_each([&](int i) {
            const bool exists = sum_row(0, i) < rows && sum_column(0, i) < columns;
            visit(i, exists ? c[sum_row(0, i) * p.c.row_stride + i % 2 * column_stride] : Raw{});
            c += i % 4 == 3 ? 8 * column_stride : 0;
        });
    }

    template <class Keep>
    LG_DEVICE void add_c(float (&values)[count], Keep keep) const {
        const auto add = [&](int i, float c) {
            values[i] = keep(i) ? c : fmaf(static_cast<float>(p.beta), c, values[i]);
        };
        if (p.beta != 0 && p.output == LINALG_F32)
            for_each_c<float>(add);
        else if (p.beta != 0 && c_comes_in_pairs())
            for_each_pair_of_c([&](int i, uint32_t pair) {
                add(i, widened(static_cast<uint16_t>(pair)));
                add(i + 1, widened(pair >> 16));
            });
        else if (p.beta != 0)
            for_each_c<uint16_t>([&](int i, uint16_t c) { add(i, widened(c)); });
    }

    LG_DEVICE float widened(uint16_t c) const {
        return p.output == LINALG_F16 ? __half2float(__ushort_as_half(c)) : lg_bf16_to_float(c);
    }

    LG_DEVICE bool c_comes_in_pairs() const {
        return EitherWay && p.c.column_stride == 1 && rows_left() == warpgroup_rows && columns_left() == Columns &&
               (reinterpret_cast<uintptr_t>(corner_of(p.c, 2)) | p.c.row_stride * 2) % 4 == 0;
    }

    template <class Visit>
    LG_DEVICE void for_each_pair_of_c(Visit visit) const {
        const uint32_t *upper = reinterpret_cast<const uint32_t *>(corner_of(p.c, 2)) +
                                (sum_row(threadIdx.x, 0) * p.c.row_stride + sum_column(threadIdx.x, 0)) / 2;
        const uint32_t *const rows[] = {upper, upper + 4 * p.c.row_stride};
#pragma unroll
        for (int i = 0; i < count; i += 2)
            visit(i, rows[i / 2 % 2][sum_column(0, i) / 2]);
    }

    // Or their bits as they are, if the outputs are int32.
    LG_DEVICE void hand_over_reals(float (&values)[count]) const {
        if (!lg_is_16_bit_float(p.output))
            return hand_over<float>([&](int i) { return values[i]; });
        uint32_t pairs[count / 2];
        const auto pack = [&](auto rounded) {
#pragma unroll
            for (int i = 0; i < count; i += 2) {
                const auto pair = rounded(values[i], values[i + 1]);
                // NOLINTNEXTLINE(bugprone-undefined-memory-manipulation): CUDA's pairs are plain bits
                memcpy(&pairs[i / 2], &pair, sizeof pair);
            }
        };
        if (p.output == LINALG_F16)
            pack([](float x, float y) { return __floats2half2_rn(x, y); });
        else
            pack([](float x, float y) { return __floats2bfloat162_rn(x, y); });

        const store_order order = order_of<uint16_t>(0, false);
        if (by_columns() || (reinterpret_cast<uintptr_t>(order.first) | order.line_stride) % 4 != 0)
            return hand_over<uint16_t>([&](int i) { return static_cast<uint16_t>(pairs[i / 2] >> i % 2 * 16); });
        char *line = store.line(order, sum_row(threadIdx.x, 0)) + sum_column(threadIdx.x, 0) * 2;
#pragma unroll
        for (int i = 0; i < count; i += 2)
            *reinterpret_cast<uint32_t *>(line + sum_row(0, i) * staged_line_bytes(Columns * 2) +
                                          sum_column(0, i) * 2) = pairs[i / 2];
        store.submit(order);
    }

    LG_DEVICE bool by_columns() const {
        return EitherWay && p.d.row_stride == 1 && p.d.column_stride != 1;
    }

    template <class Raw>
    LG_DEVICE store_order order_of(int column, bool columns_are_lines) const {
        constexpr int size = sizeof(Raw);
        constexpr int width = pass_columns(Columns, size);
        char *first = corner_of(p.d, size) + column * p.d.column_stride * size;
        const int columns = min(width, columns_left() - column);
        if (columns_are_lines)
            return {first,      p.d.column_stride * size, size, staged_line_bytes(warpgroup_rows * size), size, columns,
                    rows_left()};
        return {
            first,  p.d.row_stride * size, p.d.column_stride * size, staged_line_bytes(width * size), size, rows_left(),
            columns};
    }

    // Whole rows that follow one another in memory, which then take a single bulk copy.
    template <class Raw, class Value>
    LG_DEVICE void hand_over_as_one_line(store_order order, Value value) const {
        const int column = sum_column(threadIdx.x, 0);
        Raw *upper = reinterpret_cast<Raw *>(store.line(order, 0)) + sum_row(threadIdx.x, 0) * order.length + column;
        Raw *const rows[] = {upper, upper + 8 * order.length};
#pragma unroll
        for (int i = 0; i < pass_columns(Columns, sizeof(Raw)) / 2; i++)
            if (sum_column(0, i) < order.length - column)
                rows[i / 2 % 2][sum_column(0, i)] = value(i);
        order.length *= order.lines;
        order.lines = 1;
        store.submit(order);
    }

    // The store has been acquired.
    template <class Raw, class Value>
    LG_DEVICE void hand_over(Value value) const {
        constexpr int width = pass_columns(Columns, sizeof(Raw));
        const int row = sum_row(threadIdx.x, 0);
        const int column = sum_column(threadIdx.x, 0);
#pragma unroll
        for (int first = 0; first < Columns; first += width) {
            if (first > 0)
                store.acquire();
            const store_order order = order_of<Raw>(first, by_columns());
            const auto line = [&](int index) { return reinterpret_cast<Raw *>(store.line(order, index)); };
            if (by_columns()) {
                constexpr int pitch = staged_line_bytes(warpgroup_rows * sizeof(Raw)) / sizeof(Raw);
                Raw *const lines[] = {line(column) + row, line(column + 1) + row, line(column + 8) + row,
                                      line(column + 9) + row};
#pragma unroll
                for (int i = 0; i < width / 2; i++)
                    lines[i / 4 % 2 * 2 + i % 2][i / 8 * 16 * pitch + sum_row(0, i)] = value(first / 2 + i);
            } else if (EitherWay && first == 0 && p.n <= width && p.d.row_stride == p.n && p.d.column_stride == 1) {
                return hand_over_as_one_line<Raw>(order, value);
            } else {
                Raw *const lines[] = {line(row) + column, line(row + 8) + column};
#pragma unroll
                for (int i = 0; i < width / 2; i++)
                    lines[i / 2 % 2][sum_column(0, i)] = value(first / 2 + i);
            }
            store.submit(order);
        }
    }
};
#endif

} // namespace lg
