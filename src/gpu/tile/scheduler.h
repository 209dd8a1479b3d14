/* The order in which a persistent grid takes output tiles. Tiles go in whole waves; those left over for a last,
   partial wave use split-K, so that the wave is full. A cluster takes neighbouring rows of tiles.
   In a square output the split-K tiles are whole matrices and the top left corner of one more, so that outputs (i,
   j) and (j, i) are summed alike, and a symmetric product has symmetric bits. */
#ifndef LG_GPU_TILE_SCHEDULER_H
#define LG_GPU_TILE_SCHEDULER_H

#include "gpu/runtime/launcher.h"
#include "plan/work.h"

typedef struct {
    int cluster;  /* 1 or 2 blocks work on each tile of this schedule, one above the other */
    int clusters; /* in the grid */
    int whole_tiles, split_tiles, splits;
    int steps, steps_per_split; /* along k */
    /* A band is some rows of tiles that go across the columns together, to share operands in L2. */
    int whole_bands; /* after the first, which is as high as the corner */
    int first_band_tiles;
    lg_divisor per_matrix, per_band, first_band_rows, band_rows, last_band_rows, per_split;
} lg_schedule;

typedef struct {
    int64_t row_tiles, column_tiles, matrices, steps; /* a row of tiles is one block's */
    int tile_rows, tile_columns;                      /* powers of two */
    bool square;
    int cluster, multiprocessors;
    double step_seconds, tile_seconds; /* of one block; the latter is what a tile costs beside its steps */
    double part_seconds;               /* for passing on and adding one partial sum of a tile */
    double split_seconds;              /* what split-K costs beside that */
    int64_t most_parts;                /* that there is scratch memory for */
} lg_schedule_request;

/* Returns the estimated time. The tiles must number less than 2^30. */
void lg_plan_schedule(const lg_schedule_request *request, lg_schedule *schedule);

/* Of the busiest block: its tiles are `stores`. */
void lg_count_scheduled_work(const lg_schedule *schedule, lg_work *work);

#endif
