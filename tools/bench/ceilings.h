/* The hardware's limits, measured once a run: a large copy, and the vendor's rate on a large product. */
#ifndef BENCH_CEILINGS_H
#define BENCH_CEILINGS_H

#include "bench/peer.h"

typedef struct {
    double bandwidth;
    double flop_rate[LG_DTYPE_COUNT][2]; /* without and with TF32 */
} ceilings;

/* The least time that the problem's bytes and arithmetic need. Makes the peer choose anew. */
linalg_status floor_seconds(ceilings *known, peer *vendor, const stopwatch *watch, const lg_problem *problem,
                            double *seconds);

#endif
