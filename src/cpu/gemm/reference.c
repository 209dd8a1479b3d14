/* Plain loops that take any problem and need no memory. */
#include "ops/gemm/epilogue.h"
#include "ops/gemm/route.h"

static const char *propose(const lg_gemm *p, lg_search *search) {
    const double outputs = (double)p->m * (double)p->n;
    lg_offer(search, (lg_estimate){0},
             &(lg_work){.workers = (double)lg_batch_count(&p->batch),
                        .stores = outputs,
                        .multiplies = outputs * (double)p->k});
    return NULL;
}

static const lg_cost_model model = {"reference"};

static void multiply_output(const lg_gemm *p, lg_place at) {
    const int64_t a = lg_offset_at(p, &p->a, (lg_place){at.matrix, at.row, 0});
    const int64_t b = lg_offset_at(p, &p->b, (lg_place){at.matrix, 0, at.column});
    const double a_zero = lg_zero_point_at(p, LG_A, at);
    const double b_zero = lg_zero_point_at(p, LG_B, at);
    double sum = 0;
    for (int64_t depth = 0; depth < p->k; depth++)
        sum += (lg_load(p->input, p->a.data, a + depth * p->a.column_stride) - a_zero) *
               (lg_load(p->b_input, p->b.data, b + depth * p->b.row_stride) - b_zero);
    lg_finish(p, sum, at, p->d.data + lg_offset_at(p, &p->d, at) * lg_size_of(p->output));
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    (void)ctx;
    for (int64_t index = 0; index < lg_batch_count(&problem->batch); index++)
        for (int64_t column = 0; column < problem->n; column++)
            for (int64_t row = 0; row < problem->m; row++)
                multiply_output(problem, (lg_place){index, row, column});
    return LINALG_OK;
}

static bool invariant(const lg_gemm *problem, const lg_target *target) {
    (void)target;
    return problem->k == 0;
}

const lg_gemm_route lg_cpu_reference = {
    {&lg_gemm_family, .name = "reference", .summary = "plain loops that take any problem and need no memory",
     .model = &model, .dtypes = LG_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_SPECIALIZED},
    .fuses = true,
    .mixes = true,
    .invariant = invariant,
    .propose = propose,
    .run = run};
