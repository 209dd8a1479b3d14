#ifndef BENCH_EVICT_H
#define BENCH_EVICT_H

#include "gpu/runtime/launcher.h"

/* Reads `memory` on the default stream. Writing it would leave dirty lines for the timed call to pay for. */
LG_LAUNCHER launch_eviction(char *memory, int64_t bytes);

#endif
