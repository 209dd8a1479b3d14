// A tile's sums leave through shared memory. There the warps' partial sums are added, and the lanes come to follow D's
// layout, so that the stores coalesce.
#pragma once

#include "gpu/arch/dsmem.cuh"
#include "gpu/arch/mma_sync.cuh"
#include "gpu/gemm/fragments/kernel.h"
#include "gpu/tile/small_gemm.cuh"

namespace lg {

struct tile_corner {
    unsigned matrix;
    int row = 0, column = 0;
};

template <class T, int Rows, int Columns>
struct fragments_output {
    using Sum = compute_type<T>;
    using Output = plain_output<T>;
    static constexpr int tile_size = Columns * (Rows + 1) + 4;
    static constexpr int tile_bytes = tile_size * sizeof(Sum);
    static constexpr int quarters = 4;

    const lg_fragments &work;
    const lg_small_gemm &p;
    tile_corner at;
    int part, parts;
    Sum *tile; // of the first part

    LG_DEVICE fragments_output(const lg_fragments &work, tile_corner at, int warp)
        : work(work), p(work.product), at(at), part(warp >> work.tile_bits), parts(1 << work.part_bits),
          tile(reinterpret_cast<Sum *>(shared_memory) + (warp & ((1 << work.tile_bits) - 1)) * tile_size) {}

    // A lane loaded neighbouring rows, which mma.sync takes for every eighth.
    template <class Sums>
    LG_DEVICE void hand_in(const Sums &sums) const {
        Sum *mine = tile + (part * tile_size << work.tile_bits) +
                    place_of(lane_side() * (Rows / 8), lane_depth() * (Columns / 4));
#pragma unroll
        for (int i = 0; i < Rows / 16; i++)
#pragma unroll
            for (int j = 0; j < Columns / 8; j++)
#pragma unroll
                for (int e = 0; e < 4; e++)
                    mine[place_of(2 * i + e / 2, e % 2 * (Columns / 8) + j)] = static_cast<Sum>(sums[i][j][e]);
    }

#ifdef LG_HOPPER
    // While the tile is summed. A lane takes both ends of a row or column.
    LG_DEVICE void prefetch_c() const {
        const int line = threadIdx.x % warp_size;
        if (p.beta == 0 || !p.plain || part > 0 || line >= (by_rows() ? rows() : columns()))
            return;
        const int row = at.row + (by_rows() ? line : 0);
        const int column = at.column + (by_rows() ? 0 : line);
        prefetch(address_in<Output>(p.c, at.matrix, row, column));
        prefetch(address_in<Output>(p.c, at.matrix, by_rows() ? row : row + rows() - 1,
                                    by_rows() ? column + columns() - 1 : column));
    }
#endif

#ifdef LG_HOPPER
    // A block of a cluster has one tile. After its warps' partial sums come an mbarrier, and a place for each block's
    // total.
    LG_DEVICE dsmem_buffer first_blocks_buffer() const {
        return {{shared_address(tile + (tile_size << work.part_bits))}};
    }

    LG_DEVICE void open_buffer(bool exists, int group) const {
        first_blocks_buffer().open(exists && group == 0 ? rows() * columns() * work.groups.value * sizeof(Sum) : 0);
    }

    // Returns whether this is the first block, which has then received the others' totals in place of its own partial
    // sums.
    LG_DEVICE bool gather_in_cluster(bool exists, int group) {
        const dsmem_buffer first = first_blocks_buffer();
        const int offset = (tile_size << work.part_bits) + LG_CHUNK / sizeof(Sum);
        __syncthreads();
        dsmem_buffer::await_all_open();
        if (exists)
            for_each_share(by_rows(), [&](const share &mine) {
                Sum sums[quarters];
                add_parts(mine, sums);
                mine.for_each(
                    [&](int i) { first.send(0, mine.first + i * mine.step + offset + group * tile_size, sums[i]); });
            });
        if (group > 0)
            return false;
        first.await();
        tile += offset;
        parts = static_cast<int>(work.groups.value);
        return true;
    }
#endif

    // The whole block calls it.
    LG_DEVICE void finish(bool exists, int group) const {
        sync();
        const bool is_lean = work.part_bits == 0 && p.plain && !p.symmetric && p.beta == 0;
        if (exists && is_lean)
            by_rows() ? store_leanly<true>() : store_leanly<false>();
        else if (exists)
            for_each_share(by_rows(), [&](const share &mine) { store(mine, group); });
        if (is_int8<T> || !p.symmetric)
            return;
        sync();
        if (exists)
            for_each_share(!by_rows(), [&](const share &mine) { store_mirrored(mine); });
    }

private:
    // A lane's outputs, one in each quarter of the tile, of which the first `count` exist.
    struct share {
        int row, column, down, across, count;
        Sum *first;
        int step;

        template <class Visit>
        LG_DEVICE void for_each(Visit visit) const {
#pragma unroll
            for (int i = 0; i < quarters; i++)
                if (i < count)
                    visit(i);
        }

        LG_DEVICE int offset_in(const lg_small_matrix &x) const {
            return down * x.row_stride + across * x.column_stride;
        }

        LG_DEVICE int below_diagonal(int i) const {
            return row - column + i * (down - across);
        }
    };

    // The odd pitch and the skew keep the banks apart, on the way in and on either way out.
    static LG_DEVICE int place_of(unsigned row, unsigned column) {
        return column * (Rows + 1) + column / (Columns / quarters) + row;
    }

    LG_DEVICE bool by_rows() const {
        return abs(p.d.column_stride) < abs(p.d.row_stride) && p.n > 1;
    }

    LG_DEVICE int rows() const {
        return min(Rows, p.m - at.row);
    }

    LG_DEVICE int columns() const {
        return min(Columns, p.n - at.column);
    }

    LG_DEVICE void sync() const {
        work.part_bits > 0 ? __syncthreads() : __syncwarp();
    }

    // Lanes follow D's contiguous axis, and the warps of a tile take turns along the other, in the tile's first
    // quarter.
    template <class Visit>
    LG_DEVICE void for_each_share(bool along_rows, Visit visit) const {
        const int length = along_rows ? Columns : Rows;
        const int quarter = (along_rows ? Rows : Columns) / quarters;
        const int lines = along_rows ? rows() : columns();
        const int index = part * warp_size + threadIdx.x % warp_size;
        const int place = index & (length - 1);
        const int last = place < (along_rows ? columns() : rows()) ? min(lines, quarter) : 0;
        const int down = along_rows ? quarter : 0;
#pragma unroll 1
        for (int line = over(index, length); line < last; line += over(warp_size, length) << work.part_bits) {
            const int row = along_rows ? line : place;
            const int column = along_rows ? place : line;
            visit(share{at.row + row, at.column + column, down, quarter - down,
                        over(lines - line + quarter - 1, quarter), tile + place_of(row, column),
                        place_of(down, quarter - down)});
        }
    }

    LG_DEVICE void add_parts(const share &mine, Sum (&sums)[quarters]) const {
        const Sum *from = mine.first;
#pragma unroll
        for (int i = 0; i < quarters; i++)
            sums[i] = from[i * mine.step];
#pragma unroll 3
        for (int left = parts - 1; left > 0; left--) {
            from += tile_size << work.tile_bits;
#pragma unroll
            for (int i = 0; i < quarters; i++)
                sums[i] += from[i * mine.step];
        }
    }

    LG_DEVICE void store(const share &mine, int group) const {
        Sum sums[quarters];
        add_parts(mine, sums);
        if (work.partial_sums) {
            auto *partial_sums = reinterpret_cast<typename mma_step<T>::sum_type *>(work.partial_sums) + group;
            mine.for_each([&](int i) {
                const int64_t output =
                    (at.matrix * p.n + mine.column + i * mine.across) * p.m + mine.row + i * mine.down;
                partial_sums[output * work.groups.value] = sums[i];
            });
        } else if (!p.plain) {
            mine.for_each([&](int i) {
                store_with_epilogue(work.problem, sums[i],
                                    {at.matrix, mine.row + i * mine.down, mine.column + i * mine.across});
            });
        } else {
            store_plainly(mine, sums);
        }
    }

    // A few instructions for each output, for where they are most of the work.
    template <bool ByRows>
    LG_DEVICE void store_leanly() const {
        constexpr int length = ByRows ? Columns : Rows;
        const int place = threadIdx.x % length;
        const int first = threadIdx.x % warp_size / length;
        const int last = place < (ByRows ? columns() : rows()) ? (ByRows ? rows() : columns()) : 0;
        const int step = warp_size / length * (ByRows ? p.d.row_stride : p.d.column_stride);
        const Sum alpha = is_int8<T> ? 1 : static_cast<Sum>(p.alpha);
        Output *d =
            address_in<Output>(p.d, at.matrix, at.row + (ByRows ? first : place), at.column + (ByRows ? place : first));
#pragma unroll 4
        for (int line = first; line < last; line += warp_size / length, d += step)
            *d = static_cast<Output>(alpha * tile[ByRows ? place_of(line, place) : place_of(place, line)]);
    }

    LG_DEVICE void store_plainly(const share &mine, Sum (&sums)[quarters]) const {
        const bool symmetric = !is_int8<T> && p.symmetric;
        const auto is_wanted = [&](int i) { return i < mine.count && (!symmetric || mine.below_diagonal(i) >= 0); };
#pragma unroll
        for (Sum &sum : sums)
            sum *= is_int8<T> ? 1 : static_cast<Sum>(p.alpha);
        if (p.beta != 0) {
            const Output *c = address_in<Output>(p.c, at.matrix, mine.row, mine.column);
#pragma unroll
            for (int i = 0; i < quarters; i++, c += mine.offset_in(p.c))
                sums[i] += static_cast<Sum>(p.beta) * static_cast<Sum>(is_wanted(i) ? *c : Output{});
        }
        Output *d = address_in<Output>(p.d, at.matrix, mine.row, mine.column);
#pragma unroll
        for (int i = 0; i < quarters; i++, d += mine.offset_in(p.d))
            if (is_wanted(i))
                *d = static_cast<Output>(sums[i]);
        if (symmetric)
            mine.for_each([&](int i) { mine.first[i * mine.step] = sums[i]; });
    }

    LG_DEVICE void store_mirrored(const share &mine) const {
        Output *d = address_in<Output>(p.d, at.matrix, mine.column, mine.row);
        const int step = mine.across * p.d.row_stride + mine.down * p.d.column_stride;
        mine.for_each([&](int i) {
            if (mine.below_diagonal(i) > 0)
                d[i * step] = static_cast<Output>(mine.first[i * mine.step]);
        });
    }
};

} // namespace lg
