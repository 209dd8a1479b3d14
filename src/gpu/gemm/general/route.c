/* The route of last resort: one kernel for any strides and sizes, on any GPU, without scratch memory. */
#include "ops/gemm/route.h"
#include "gpu/gemm/general/kernel.h"
#include "gpu/runtime/cost.h"
#include "gpu/runtime/device.h"
#include "runtime/context.h"

static lg_estimate estimate(const lg_gemm *p, const lg_target *target) {
    const double tiles = (double)lg_general_tiles(p);
    const double tile_flops = 2.0 * LG_GENERAL_TILE * LG_GENERAL_TILE * (double)lg_round_up(p->k + 1, LG_GENERAL_DEPTH);
    const double compute =
        lg_slower(tiles, 3.0 * target->gpu.multiprocessors) * tile_flops / (0.3 * lg_scalar_rate(target, p->input));
    const double memory = 2 * lg_memory_seconds(target, lg_gemm_bytes(p));
    return (lg_estimate){.seconds = lg_with_margin(target, 2 * LG_LAUNCH_SECONDS + compute + memory)};
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    return LG_LAUNCH(lg_launch_general, problem, ctx->stream);
}

static bool invariant(const lg_gemm *problem, const lg_target *target) {
    (void)target;
    return problem->input == LINALG_F64 || problem->k == 0 || problem->input != problem->b_input;
}

const lg_gemm_route lg_gpu_general = {{&lg_gemm_family, .name = "general",
                                       .summary = "our kernel for any strides and sizes; needs no scratch memory",
                                       .dtypes = LG_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_SPECIALIZED},
                                      .fuses = true,
                                      .mixes = true,
                                      .invariant = invariant,
                                      .estimate = estimate,
                                      .run = run};
