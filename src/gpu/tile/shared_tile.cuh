// Loads and stores the tiles that shared_tile.h describes. All the threads of a block take part.
#pragma once

#include "gpu/arch/cp_async.cuh"
#include "gpu/tile/shared_tile.h"

namespace lg {

// One tile, which may be smaller than planned.
struct staged_tile {
    const lg_shared_tile &tile;
    char *global;
    int origin; // of its first element in shared memory
    int rows, columns, matrices;

    LG_DEVICE staged_tile(const lg_shared_tile &tile, char *global, int rows, int columns, int matrices, int region = 0)
        : tile(tile), global(global),
          origin(region + tile.offset +
                 (tile.method == LG_BY_CHUNKS ? reinterpret_cast<uintptr_t>(global) % LG_CHUNK : 0)),
          rows(rows), columns(columns), matrices(matrices) {}

    LG_DEVICE int at(int row, int column, int matrix) const {
        return origin + row * tile.axis_pitch[0] + column * tile.axis_pitch[1] + matrix * tile.axis_pitch[2];
    }

    template <int ElementBytes>
    LG_DEVICE void fetch() const {
        for_each_unit<ElementBytes, true>();
    }

    template <int ElementBytes>
    LG_DEVICE void write_back() const {
        for_each_unit<ElementBytes, false>();
    }

    // Of elements in a run, runs in a slab, or slabs.
    LG_DEVICE int count(int level) const {
        const unsigned axes = tile.axes[level];
        return (axes & LG_ROWS ? rows : 1) * (axes & LG_COLUMNS ? columns : 1) * (axes & LG_MATRICES ? matrices : 1);
    }

private:
    template <int Bytes, bool Fetches>
    static LG_DEVICE void move(char *global, char *shared) {
        Fetches ? copy_soon<Bytes>(shared, global) : copy_now<Bytes>(global, shared);
    }

    // The bytes of a chunk from `first` to `last`. Narrow elements come in whole words, since nothing smaller can be
    // fetched without waiting for it.
    template <int ElementBytes, bool Fetches>
    LG_DEVICE void move_part(char *global, char *shared, int first, int last) const {
        constexpr bool by_words = Fetches && ElementBytes < 4;
        constexpr int step = by_words ? 4 : ElementBytes;
#pragma unroll
        for (int byte = 0; byte < LG_CHUNK; byte += step)
            if (byte + step > first && byte < last)
                by_words ? copy_word_soon(shared + byte, global + byte, tile.end)
                         : move<ElementBytes, Fetches>(global + byte, shared + byte);
    }

    template <int ElementBytes, bool Fetches>
    LG_DEVICE void for_each_unit() const {
        const int run_bytes = count(0) * ElementBytes;
        if (tile.method == LG_DENSE)
            move_dense<ElementBytes, Fetches>(run_bytes * count(1) * count(2));
        else
            move_anything<ElementBytes, Fetches>(run_bytes);
    }

    template <int ElementBytes, bool Fetches>
    LG_DEVICE void move_dense(int bytes) const {
        const int padding = tile.axes[1] ? tile.pitch[1] - static_cast<int>(tile.units.value) * LG_CHUNK : 0;
        const int chunks = bytes / LG_CHUNK;
#pragma unroll 2
        for (int chunk = threadIdx.x; chunk < chunks; chunk += blockDim.x) {
            unsigned line = chunk;
            take_remainder(line, tile.units);
            move<LG_CHUNK, Fetches>(global + chunk * LG_CHUNK,
                                    shared_memory + origin + chunk * LG_CHUNK + line * padding);
        }
        const int byte = chunks * LG_CHUNK + threadIdx.x * ElementBytes; // only an unpadded tile ends within a chunk
        if (byte < bytes)
            move<ElementBytes, Fetches>(global + byte, shared_memory + origin + byte);
    }

    template <int ElementBytes, bool Fetches>
    LG_DEVICE void move_anything(int run_bytes) const {
        const int lines = count(1);
        const unsigned total = tile.units.value * (tile.axes[2] ? tile.lines.value * count(2) : lines);
#pragma unroll 1
        for (unsigned index = threadIdx.x; index < total; index += blockDim.x) {
            unsigned slab = index;
            const int unit = take_remainder(slab, tile.units);
            const int line = take_remainder(slab, tile.lines);
            if (line >= lines)
                continue;
            char *run = global + line * tile.stride[1] + slab * tile.stride[2];
            const int place = origin + line * tile.pitch[1] + static_cast<int>(slab) * tile.pitch[2];
            if (tile.method == LG_BY_ELEMENTS) {
                if (unit * ElementBytes < run_bytes)
                    move<ElementBytes, Fetches>(run + unit * tile.stride[0],
                                                shared_memory + place + unit * ElementBytes);
                continue;
            }
            const int start = unit * LG_CHUNK - (place & (LG_CHUNK - 1));
            if (start >= 0 && start + LG_CHUNK <= run_bytes)
                move<LG_CHUNK, Fetches>(run + start, shared_memory + place + start);
            else
                move_part<ElementBytes, Fetches>(run + start, shared_memory + place + start, -start, run_bytes - start);
        }
    }
};

} // namespace lg
