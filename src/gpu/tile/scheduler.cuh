// The device side of scheduler.h: finds a block's next tile, and its range of k.
#pragma once

#include "gpu/runtime/kernel.cuh"
#include "gpu/tile/scheduler.h"

namespace lg {

// One block's share of an item of a schedule.
struct assignment {
    int matrix, row_tile, column_tile;
    int first_step, last_step;
    int split_tile, split; // which of the split-K tiles, counting each block's separately, or -1; and which split of it
};

LG_DEVICE int first_item(const lg_schedule &schedule) {
    return over(blockIdx.x, schedule.cluster);
}

LG_DEVICE int item_count(const lg_schedule &schedule) {
    return schedule.whole_tiles + schedule.split_tiles * schedule.splits;
}

LG_DEVICE assignment assignment_of(const lg_schedule &schedule, int item) {
    const int rank = blockIdx.x & (schedule.cluster - 1);
    assignment mine{0, 0, 0, 0, schedule.steps, -1, 0};
    unsigned index = item + schedule.split_tiles; // those are the first in the output, and the last to be taken
    if (item >= schedule.whole_tiles) {
        index = item - schedule.whole_tiles;
        const int split_tile = take_remainder(index, schedule.per_split);
        const int longer = schedule.steps - schedule.steps_per_split * schedule.splits;
        mine.split = index;
        mine.split_tile = split_tile * schedule.cluster + rank;
        mine.first_step = mine.split * schedule.steps_per_split + min(mine.split, longer);
        mine.last_step = mine.first_step + schedule.steps_per_split + (mine.split < longer);
        index = split_tile;
    }
    unsigned column = take_remainder(index, schedule.per_matrix);
    int row = 0;
    if (static_cast<int>(column) < schedule.first_band_tiles) {
        row = take_remainder(column, schedule.first_band_rows);
    } else {
        unsigned band = column - schedule.first_band_tiles;
        column = take_remainder(band, schedule.per_band);
        row = schedule.first_band_rows.value + band * schedule.band_rows.value +
              take_remainder(column, static_cast<int>(band) < schedule.whole_bands ? schedule.band_rows
                                                                                   : schedule.last_band_rows);
    }
    mine.matrix = index;
    mine.row_tile = row * schedule.cluster + rank;
    mine.column_tile = column;
    return mine;
}

} // namespace lg
