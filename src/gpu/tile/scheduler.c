#include "gpu/tile/scheduler.h"

enum { BAND_BLOCKS = 12, MOST_CUTS = 66 };

typedef struct {
    int64_t tiles;
    int64_t corner_rows; /* of tiles; 0 if there is no corner */
} cut_set;

/* The fewest first tiles that number at least `wanted`, and that a transposition maps onto themselves. */
static cut_set symmetric_set(const lg_schedule_request *r, int64_t row_tiles, int64_t wanted) {
    const int64_t height = (int64_t)r->tile_rows * r->cluster;
    const int64_t step = lg_max(height, r->tile_columns);
    const int64_t in_matrix = wanted % (row_tiles * r->column_tiles);
    for (int64_t side = 0;; side += step) {
        const int64_t rows = lg_min(side / height, row_tiles);
        const int64_t corner = rows * lg_min(side / r->tile_columns, r->column_tiles);
        if (corner >= in_matrix)
            return (cut_set){wanted - in_matrix + corner, rows};
    }
}

double lg_plan_schedule(const lg_schedule_request *request, lg_schedule *schedule) {
    const int64_t row_tiles = lg_ceil_div(request->row_tiles, request->cluster);
    const int64_t tiles = row_tiles * request->column_tiles * request->matrices;
    const int64_t slots = request->multiprocessors / request->cluster;
    const int64_t left_over = tiles % slots;
    const int64_t whole_waves = tiles / slots;
    const double tile_seconds = request->tile_seconds + (double)request->steps * request->step_seconds;
    cut_set cut = request->square ? symmetric_set(request, row_tiles, left_over) : (cut_set){left_over};

    int cuts = 1;
    double last_seconds = left_over > 0 ? tile_seconds : 0;
    for (int trial = 2; left_over > 0 && trial <= lg_min(request->steps, MOST_CUTS); trial++) {
        if (cut.tiles * trial * request->cluster > request->most_parts || trial * request->part_seconds > last_seconds)
            break;
        /* A corner of more tiles than were left over leaves room for some parts in the last whole wave. */
        const int64_t waves = lg_ceil_div(cut.tiles * trial - (cut.tiles - left_over), slots);
        const double part = request->tile_seconds + (double)lg_ceil_div(request->steps, trial) * request->step_seconds;
        const double seconds = (double)waves * part + trial * request->part_seconds + request->cut_seconds;
        if (seconds < last_seconds) {
            cuts = trial;
            last_seconds = seconds;
        }
    }
    cut = cuts > 1 ? cut : (cut_set){0};
    const int64_t band = lg_min(BAND_BLOCKS / request->cluster, row_tiles);
    const int64_t first_band = cut.corner_rows > 0 ? cut.corner_rows : band;
    *schedule = (lg_schedule){.cluster = request->cluster,
                              .clusters = (int)lg_min(slots, tiles - cut.tiles + cut.tiles * cuts),
                              .whole_tiles = (int)(tiles - cut.tiles),
                              .cut_tiles = (int)cut.tiles,
                              .cuts = cuts,
                              .steps = (int)request->steps,
                              .steps_per_cut = (int)(request->steps / cuts),
                              .whole_bands = (int)((row_tiles - first_band) / band),
                              .first_band_tiles = (int)(first_band * request->column_tiles),
                              .per_matrix = lg_divisor_of(row_tiles * request->column_tiles),
                              .per_band = lg_divisor_of(band * request->column_tiles),
                              .first_band_rows = lg_divisor_of(first_band),
                              .band_rows = lg_divisor_of(band),
                              .last_band_rows = lg_divisor_of(lg_max((row_tiles - first_band) % band, 1)),
                              .per_cut = lg_divisor_of(lg_max(cut.tiles, 1))};
    return (double)whole_waves * tile_seconds + last_seconds;
}
