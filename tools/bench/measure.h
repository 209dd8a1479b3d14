/* One line of a benchmark: ours and the vendor's, checked and then timed together. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "bench/ceilings.h"
#include "harness/families.h"
#include "harness/verify.h"

typedef struct {
    linalg_context *ctx;
    stopwatch watch;
    cpu_peers cpu;
    peer vendor;
    ceilings known;
    bool all_routes;
    uint64_t seed;
    const family *data;
} bench;

typedef struct {
    char name[2 * LG_ROUTE_NAME_SIZE]; /* of the route, or of the vendor's call; empty if there is none */
    double seconds;
    verdict checked;
} timing;

typedef struct {
    timing ours, vendor;
    lg_text vendors_problem; /* empty if it is ours */
    timing routes[MAX_CONTESTANTS];
    int route_count;
    double flops, bytes, floor_seconds;
} measurement;

linalg_status measure(bench *b, const lg_workload_line *line, measurement *result);

#endif
