/* Seeded random problems over every operator, dtype and layout, to find the corners that nobody tuned for. */
#ifndef BENCH_SWEEP_H
#define BENCH_SWEEP_H

#include "workload/parse.h"

/* The caller frees the lines, even on failure. */
linalg_status draw_sweep(linalg_device_type device, uint64_t seed, int count, lg_workload *sweep);

/* Gives some problems the options that the published sweep leaves out, such as a bias or no vectors. */
void add_options_to_sweep(uint64_t seed, lg_workload *sweep);

#endif
