#include "plan/costs.h"

#include "plan/family.h"

#include <math.h>
#include <stdlib.h>

enum { LG_PER_SECOND, LG_BANDWIDTH, LG_CLOCK };

#define SERIAL(name, rate) {#name, LG_SERIAL},
#define MEMORY(name, rate) {#name, LG_MEMORY},
#define WORKER(name, rate) {#name, LG_THROUGHPUT}, {#name "_latency", LG_LATENCY},
const lg_term lg_terms[LG_TERMS] = {{"start", LG_SERIAL},
                                    LG_SERIAL_TERMS(SERIAL)
                                        LG_MEMORY_TERMS(MEMORY){"arithmetic_seconds", LG_THROUGHPUT},
                                    {"workers", LG_THROUGHPUT},
                                    {"waves", LG_LATENCY},
                                    LG_WORKER_TERMS(WORKER)};

void lg_expand_work(const lg_work *work, const lg_target *target, double values[LG_TERMS]) {
    const double unit[] = {[LG_PER_SECOND] = 1, [LG_BANDWIDTH] = 1 / target->bandwidth, [LG_CLOCK] = 1 / target->clock};
    const double workers = work->workers * unit[LG_CLOCK];
    const double waves = work->waves * unit[LG_CLOCK];
    double *next = values;
#define ONCE(name, rate) *next++ = work->name * unit[rate];
#define TWICE(name, rate) *next++ = work->name * workers, *next++ = work->name * waves;
    *next++ = 1;
    LG_SERIAL_TERMS(ONCE)
    LG_MEMORY_TERMS(ONCE)
    *next++ = work->arithmetic_seconds;
    *next++ = workers;
    *next++ = waves;
    LG_WORKER_TERMS(TWICE)
}

lg_prediction lg_predict(const lg_coefficients *model, const lg_problem *problem, const lg_work *work,
                         const lg_target *target) {
    const float *by_dtype = model->by_dtype[lg_costed_dtype(lg_family_of(problem->op)->kernel_dtype(problem))];
    const float *by_operator = model->by_operator[problem->op];
    const float *by_kind = model->by_kind[work->kind];
    double values[LG_TERMS];
    double sums[LG_RESOURCES] = {0};
    lg_expand_work(work, target, values);
    for (int i = 0; i < LG_TERMS; i++)
        values[i] *= model->own[i] * by_dtype[i] * by_operator[i] * by_kind[i];
#pragma GCC unroll 64
    for (int i = 0; i < LG_TERMS; i++)
        sums[lg_terms[i].resource] += values[i];
    double overlapping = 0;
    for (int resource = LG_MEMORY; resource < LG_RESOURCES; resource++)
        overlapping += sums[resource] * sums[resource];
    return (lg_prediction){fmax(work->calls, 1) * (sums[LG_SERIAL] + sqrt(overlapping)), values[0]};
}

void lg_reset_coefficients(lg_coefficients *model) {
    float *all = (float *)model;
    for (size_t i = 0; i < sizeof *model / sizeof *all; i++)
        all[i] = i < 2 ? 3e-6F : 1; /* the start, and the launches */
}

lg_costs *lg_unfitted_costs(const lg_route_table *table) {
    lg_costs *costs = calloc(1, sizeof *costs + (size_t)table->count * sizeof *costs->of_row);
    for (int row = 0; costs && row < table->count; row++)
        lg_reset_coefficients(&costs->of_row[row]);
    return costs;
}
