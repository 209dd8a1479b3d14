#include "gpu/kernels/schedule.h"

enum { BAND_BLOCKS = 12, MOST_CUTS = 66 };

double lg_plan_schedule(const lg_schedule_request *request, lg_schedule *schedule) {
    const int64_t row_tiles = lg_ceil_div(request->row_tiles, request->cluster);
    const int64_t tiles = row_tiles * request->column_tiles * request->matrices;
    const int64_t slots = request->multiprocessors / request->cluster;
    const int64_t left_over = tiles % slots;
    const int64_t whole_waves = tiles / slots;
    const double tile_seconds = request->tile_seconds + (double)request->steps * request->step_seconds;

    int cuts = 1;
    double last_seconds = left_over > 0 ? tile_seconds : 0;
    for (int trial = 2; left_over > 0 && trial <= lg_min(request->steps, MOST_CUTS); trial++) {
        if (left_over * trial * request->cluster > request->most_parts || trial * request->part_seconds > last_seconds)
            break;
        const double part = request->tile_seconds + (double)lg_ceil_div(request->steps, trial) * request->step_seconds;
        const double seconds =
            (double)lg_ceil_div(left_over * trial, slots) * part + trial * request->part_seconds + request->cut_seconds;
        if (seconds < last_seconds) {
            cuts = trial;
            last_seconds = seconds;
        }
    }
    const int64_t cut_tiles = cuts > 1 ? left_over : 0;
    const int64_t band = lg_min(BAND_BLOCKS / request->cluster, row_tiles);
    *schedule = (lg_schedule){.cluster = request->cluster,
                              .clusters = (int)lg_min(slots, tiles - cut_tiles + cut_tiles * cuts),
                              .whole_tiles = (int)(tiles - cut_tiles),
                              .cut_tiles = (int)cut_tiles,
                              .cuts = cuts,
                              .steps = (int)request->steps,
                              .steps_per_cut = (int)(request->steps / cuts),
                              .whole_bands = (int)(row_tiles / band),
                              .per_matrix = lg_divisor_of(row_tiles * request->column_tiles),
                              .per_band = lg_divisor_of(band * request->column_tiles),
                              .band_rows = lg_divisor_of(band),
                              .last_band_rows = lg_divisor_of(lg_max(row_tiles % band, 1)),
                              .per_cut = lg_divisor_of(lg_max(cut_tiles, 1))};
    return (double)whole_waves * tile_seconds + last_seconds;
}
