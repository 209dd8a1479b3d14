#include "gpu/tile/scheduler.h"

enum { BAND_BLOCKS = 12, MOST_SPLITS = 66 };

typedef struct {
    int64_t tiles;
    int64_t corner_rows; /* of tiles; 0 if there is no corner */
} split_set;

/* The fewest first tiles that number at least `wanted`, and that a transposition maps onto themselves. */
static split_set symmetric_set(const lg_schedule_request *r, int64_t row_tiles, int64_t wanted) {
    const int64_t height = (int64_t)r->tile_rows * r->cluster;
    const int64_t step = lg_max(height, r->tile_columns);
    const int64_t in_matrix = wanted % (row_tiles * r->column_tiles);
    for (int64_t side = 0;; side += step) {
        const int64_t rows = lg_min(side / height, row_tiles);
        const int64_t corner = rows * lg_min(side / r->tile_columns, r->column_tiles);
        if (corner >= in_matrix)
            return (split_set){wanted - in_matrix + corner, rows};
    }
}

void lg_plan_schedule(const lg_schedule_request *request, lg_schedule *schedule) {
    const int64_t row_tiles = lg_ceil_div(request->row_tiles, request->cluster);
    const int64_t tiles = row_tiles * request->column_tiles * request->matrices;
    const int64_t slots = request->multiprocessors / request->cluster;
    const int64_t left_over = tiles % slots;
    const double tile_seconds = request->tile_seconds + (double)request->steps * request->step_seconds;
    split_set split = request->square ? symmetric_set(request, row_tiles, left_over) : (split_set){left_over};

    int splits = 1;
    double last_seconds = left_over > 0 ? tile_seconds : 0;
    for (int trial = 2; left_over > 0 && trial <= lg_min(request->steps, MOST_SPLITS); trial++) {
        if (split.tiles * trial * request->cluster > request->most_parts ||
            trial * request->part_seconds > last_seconds)
            break;
        /* A corner of more tiles than were left over leaves room for some splits in the last whole wave. */
        const int64_t waves = lg_ceil_div(split.tiles * trial - (split.tiles - left_over), slots);
        const double part = request->tile_seconds + (double)lg_ceil_div(request->steps, trial) * request->step_seconds;
        const double seconds = (double)waves * part + trial * request->part_seconds + request->split_seconds;
        if (seconds < last_seconds) {
            splits = trial;
            last_seconds = seconds;
        }
    }
    split = splits > 1 ? split : (split_set){0};
    const int64_t band = lg_min(BAND_BLOCKS / request->cluster, row_tiles);
    const int64_t first_band = split.corner_rows > 0 ? split.corner_rows : band;
    *schedule = (lg_schedule){.cluster = request->cluster,
                              .clusters = (int)lg_min(slots, tiles - split.tiles + split.tiles * splits),
                              .whole_tiles = (int)(tiles - split.tiles),
                              .split_tiles = (int)split.tiles,
                              .splits = splits,
                              .steps = (int)request->steps,
                              .steps_per_split = (int)(request->steps / splits),
                              .whole_bands = (int)((row_tiles - first_band) / band),
                              .first_band_tiles = (int)(first_band * request->column_tiles),
                              .per_matrix = lg_divisor_of(row_tiles * request->column_tiles),
                              .per_band = lg_divisor_of(band * request->column_tiles),
                              .first_band_rows = lg_divisor_of(first_band),
                              .band_rows = lg_divisor_of(band),
                              .last_band_rows = lg_divisor_of(lg_max((row_tiles - first_band) % band, 1)),
                              .per_split = lg_divisor_of(lg_max(split.tiles, 1))};
}

void lg_count_scheduled_work(const lg_schedule *schedule, lg_work *work) {
    const lg_schedule *s = schedule;
    const int64_t whole = lg_ceil_div(s->whole_tiles, s->clusters);
    const int64_t parts = lg_ceil_div(s->whole_tiles + (int64_t)s->split_tiles * s->splits, s->clusters) - whole;
    work->workers = 1;
    work->stores = (double)(whole + parts);
    work->steps = (double)(whole * s->steps + parts * lg_ceil_div(s->steps, s->splits));
    work->launches += s->splits > 1; /* the counters are cleared */
    work->partial_sums = s->splits > 1 ? s->splits : 0;
}
