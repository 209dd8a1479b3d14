/* What the routes' cost models share. The constants were fitted on an H100 and scale with the target. */
#ifndef LG_GPU_RUNTIME_COST_H
#define LG_GPU_RUNTIME_COST_H

#include "ops/solve/problem.h"
#include "runtime/target.h"

/* From a launch to its first useful work, with a cold cache. */
#define LG_LAUNCH_SECONDS 2.5e-6

static inline double lg_slower(double x, double y) {
    return x > y ? x : y;
}

static inline double lg_sooner(double x, double y) {
    return x < y ? x : y;
}

static inline double lg_memory_seconds(const lg_target *target, double bytes) {
    return bytes / (0.87 * target->gpu.bandwidth);
}

/* Clock cycles of all the multiprocessors together. */
static inline double lg_cycles_per_second(const lg_target *target) {
    return target->gpu.multiprocessors * target->gpu.clock;
}

/* Sustained floating-point operations a second, without and with tensor cores. */
double lg_scalar_rate(const lg_target *target, linalg_dtype dtype);
double lg_tensor_rate(const lg_target *target, linalg_dtype dtype);

static inline bool lg_is_measured(const lg_target *target) {
    return target->gpu.architecture == 90 && target->gpu.fp64_ratio == 2;
}

/* Our routes must win by more than the models' error. On a GPU that has not been measured they count double, so they
   are chosen only by a margin that no tuning can close. */
static inline double lg_with_margin(const lg_target *target, double seconds) {
    return seconds * (lg_is_measured(target) ? 1.1 : 2);
}

/* The solvers' models were fitted with no margin, and hardly see the rate of arithmetic. */
static inline double lg_solver_seconds(const lg_solver *p, const lg_target *target, double seconds) {
    return lg_is_measured(target)
               ? seconds
               : 2 * lg_slower(seconds, lg_solver_flops(p) / lg_scalar_rate(target, lg_compute_dtype(p->input)));
}

#endif
