/* Plain loops that take any problem and need no memory. */
#include "core/route.h"
#include "half/convert.h"

static lg_estimate estimate(const lg_gemm *p, const lg_target *target) {
    (void)target;
    const double outputs = (double)p->m * (double)p->n * (double)lg_batch_count(&p->batch);
    return (lg_estimate){.seconds = 3e-9 * outputs + 1.5e-9 * lg_gemm_flops(p)};
}

static void multiply_matrix(const lg_gemm *p, int64_t index) {
    const int64_t a = lg_batch_offset(&p->batch, &p->a, index);
    const int64_t b = lg_batch_offset(&p->batch, &p->b, index);
    const int64_t c = lg_batch_offset(&p->batch, &p->c, index);
    const int64_t d = lg_batch_offset(&p->batch, &p->d, index);
    for (int64_t column = 0; column < p->n; column++)
        for (int64_t row = 0; row < p->m; row++) {
            double sum = 0;
            for (int64_t depth = 0; depth < p->k; depth++)
                sum += lg_load(p->input, p->a.data, a + lg_element_offset(&p->a, row, depth)) *
                       lg_load(p->input, p->b.data, b + lg_element_offset(&p->b, depth, column));
            sum *= p->alpha;
            if (p->beta != 0)
                sum += p->beta * lg_load(p->output, p->c.data, c + lg_element_offset(&p->c, row, column));
            lg_store(p->output, p->d.data, d + lg_element_offset(&p->d, row, column), sum);
        }
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    (void)ctx;
    for (int64_t index = 0; index < lg_batch_count(&problem->batch); index++)
        multiply_matrix(problem, index);
    return LINALG_OK;
}

const lg_route lg_cpu_reference = {.name = "reference",
                                   .summary = "plain loops that take any problem and need no memory",
                                   .dtypes = LG_REALS,
                                   .estimate = estimate,
                                   .run = run};
