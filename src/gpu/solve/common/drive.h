/* What the GPU's engines share: the passes, and driving a batch so many `matrices` at a time. */
#ifndef LG_GPU_SOLVE_COMMON_DRIVE_H
#define LG_GPU_SOLVE_COMMON_DRIVE_H

#include "ops/solve/driver.h"
#include "plan/work.h"
#include "runtime/target.h"

/* An engine's state begins with this. */
typedef struct {
    linalg_context *ctx; /* NULL while estimating */
    const lg_target *target;
    lg_work work; /* of the steps that have been counted */
} lg_gpu_engine;

typedef linalg_status lg_step_function(void *state, const lg_step *step);

/* `step` adds to the state's work, and this adds the passes'. Returns the driver's scratch memory. */
int64_t lg_count_drive(const lg_solver *problem, lg_engine engine, int64_t matrices, lg_step_function *step,
                       lg_gpu_engine *state);

/* `memory` is as large as the estimate says. */
linalg_status lg_drive_in_pieces(const lg_solver *problem, lg_engine engine, int64_t matrices, lg_step_function *step,
                                 lg_gpu_engine *state, char *memory);

#endif
