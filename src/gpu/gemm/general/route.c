/* The route of last resort: one kernel for any strides and sizes, on any GPU, without scratch memory. */
#include "ops/gemm/route.h"
#include "gpu/gemm/general/kernel.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/rates.h"
#include "runtime/context.h"

static const char *propose(const lg_gemm *p, lg_search *search) {
    lg_work work = lg_work_of_operands(p, 1);
    work.arithmetic_seconds = lg_gemm_flops(p) / lg_scalar_rate(search->target, p->input);
    work.workers = lg_blocks_each(search->target, (double)lg_general_tiles(p));
    work.waves = ceil(work.workers / 3);
    work.steps = (double)lg_ceil_div(p->k, LG_GENERAL_DEPTH);
    lg_offer(search, (lg_estimate){0}, &work);
    return NULL;
}

static const lg_cost_model model = {"general"};

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    return LG_LAUNCH(lg_launch_general, problem, ctx->stream);
}

static bool invariant(const lg_gemm *problem, const lg_target *target) {
    (void)target;
    return problem->input == LINALG_F64 || problem->k == 0 || problem->input != problem->b_input;
}

const lg_gemm_route lg_gpu_general = {
    {&lg_gemm_family, .name = "general", .summary = "our kernel for any strides and sizes; needs no scratch memory",
     .model = &model, .dtypes = LG_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_SPECIALIZED},
    .fuses = true,
    .mixes = true,
    .invariant = invariant,
    .propose = propose,
    .run = run};
