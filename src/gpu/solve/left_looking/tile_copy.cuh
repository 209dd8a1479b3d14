// A tile task's moves between global and shared memory. They go through registers, so that any strides and either dtype
// arrive as doubles in one layout.
#pragma once

#include "gpu/solve/left_looking/tasks.cuh"

namespace lg {

constexpr int tile_side = LG_SOLVER_TILE;
constexpr int half_side = tile_side / 2;
constexpr int team_size = 128;

// The padding keeps rows, columns and fragments alike clear of bank conflicts.
template <int Columns>
struct padded_tile {
    static constexpr int pitch = Columns + 4;
    static constexpr int four_rows = 4 * pitch + 1;
    double elements[tile_side / 4 * four_rows];

    LG_DEVICE double *at(int row, int column) {
        return elements + row * pitch + (row >> 2) + column;
    }
};

using whole_tile = padded_tile<tile_side>;

#ifdef LG_HOPPER

// One thread's share of a row of tiles. A team moves half a tile at a time, with its lanes along the smaller stride.
template <class T>
struct tile_share {
    static constexpr int each = tile_side * half_side / team_size;
    using values = T[each];

    bool by_rows;
    int row, column;
    int rows; // of the tiles
    T *first;
    int64_t step, column_stride;

    LG_DEVICE tile_share(const lg_matrix &x, int64_t matrix, int tile, int all_rows, int member)
        : by_rows(is_row_major(x)), row(by_rows ? member / half_side : member % tile_side),
          column(by_rows ? member % half_side : member / tile_side), rows(min(all_rows - tile * tile_side, tile_side)),
          first(matrix_in<T>(x, matrix) + lg_element_offset(&x, tile * tile_side + row, column)),
          step(by_rows ? 4 * x.row_stride : 2 * x.column_stride), column_stride(x.column_stride) {}

    // Of this thread's elements, where the matrix has so many columns from the half's first.
    LG_DEVICE int existing(int columns) const {
        return row >= rows || column >= columns ? 0 : by_rows ? (rows - row + 3) >> 2 : (columns - column + 1) >> 1;
    }

    LG_DEVICE void fetch(values &to, int first_column, int columns) const {
        const T *from = first + first_column * column_stride;
        const int count = existing(columns);
#pragma unroll
        for (int i = 0; i < each; i++, from += step)
            to[i] = i < count ? *from : 0;
    }

    template <int Columns>
    LG_DEVICE void put(padded_tile<Columns> &tile, int first_column, const values &from) const {
        double *to = tile.at(row, first_column + column);
        const int apart = by_rows ? padded_tile<Columns>::four_rows : 2;
#pragma unroll
        for (int i = 0; i < each; i++)
            to[i * apart] = from[i];
    }

    LG_DEVICE void load(whole_tile &tile, int first_column, int columns) const {
        values left;
        values right;
        fetch(left, first_column, columns);
        fetch(right, first_column + half_side, columns - half_side);
        put(tile, 0, left);
        put(tile, half_side, right);
    }

    LG_DEVICE void store_half(whole_tile &tile, int half, int first_column, int columns) const {
        const double *from = tile.at(row, half * half_side + column);
        const int apart = by_rows ? whole_tile::four_rows : 2;
        const int count = existing(columns - half * half_side);
        T *to = first + (first_column + half * half_side) * column_stride;
        values narrowed;
#pragma unroll
        for (int i = 0; i < each; i++)
            narrowed[i] = static_cast<T>(from[i * apart]);
#pragma unroll
        for (int i = 0; i < each; i++, to += step)
            if (i < count)
                *to = narrowed[i];
    }
};

#endif

} // namespace lg
