#pragma once

#include "gpu/kernels/common.cuh"
#include "gpu/kernels/schedule.h"

namespace lg {

// One block's share of an item of a schedule.
struct assignment {
    int matrix, row_tile, column_tile;
    int first_step, last_step;
    int cut_tile, cut; // which of the cut tiles, counting each block's separately, or -1; and which part of it
};

LG_DEVICE int first_item(const lg_schedule &schedule) {
    return static_cast<int>(blockIdx.x) / schedule.cluster;
}

LG_DEVICE int item_count(const lg_schedule &schedule) {
    return schedule.whole_tiles + schedule.cut_tiles * schedule.cuts;
}

LG_DEVICE assignment assignment_of(const lg_schedule &schedule, int item) {
    const unsigned rank = blockIdx.x % schedule.cluster;
    assignment mine{0, 0, 0, 0, schedule.steps, -1, 0};
    unsigned tile = item;
    if (item >= schedule.whole_tiles) {
        const unsigned part = item - schedule.whole_tiles;
        mine.cut = part / schedule.cut_tiles;
        tile = schedule.whole_tiles + part % schedule.cut_tiles;
        mine.cut_tile = part % schedule.cut_tiles * schedule.cluster + rank;
        const unsigned each = static_cast<unsigned>(schedule.steps) / schedule.cuts;
        const int longer = schedule.steps - each * schedule.cuts;
        mine.first_step = mine.cut * each + min(mine.cut, longer);
        mine.last_step = mine.first_step + each + (mine.cut < longer);
    }
    const unsigned per_matrix = schedule.row_tiles * schedule.column_tiles;
    const unsigned per_band = schedule.band * schedule.column_tiles;
    mine.matrix = tile / per_matrix;
    tile %= per_matrix;
    const int first_row = tile / per_band * schedule.band;
    const unsigned rows = min(schedule.band, schedule.row_tiles - first_row);
    tile %= per_band;
    mine.row_tile = (first_row + tile % rows) * schedule.cluster + rank;
    mine.column_tile = tile / rows;
    return mine;
}

} // namespace lg
