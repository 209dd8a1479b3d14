/* Float and double through the linked CBLAS, where the operands lie. */
#include "cpu/blas.h"

#include "core/normalize.h"
#include "cpu/blas_threads.h"
#include "cpu/cost.h"
#include "cpu/threads.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#if __has_include(<cblas.h>)
#include <cblas.h>
#else
#include <mkl_cblas.h>
#endif

// NOLINTNEXTLINE(readability-redundant-declaration): weak, since another BLAS may be linked
__attribute__((weak, visibility("default"))) char *openblas_get_corename(void);

void lg_cblas_gemm(const lg_problem *problem) {
    const lg_problem *p = problem;
    const lg_blas_form form = lg_as_blas(p);
    if (p->input == LINALG_F64)
        cblas_dgemm(CblasColMajor, form.a.transposed ? CblasTrans : CblasNoTrans,
                    form.b.transposed ? CblasTrans : CblasNoTrans, (int)p->m, (int)p->n, (int)p->k, p->alpha,
                    (const double *)p->a.data, (int)form.a.leading, (const double *)p->b.data, (int)form.b.leading,
                    p->beta, (double *)p->d.data, (int)form.d.leading);
    else
        cblas_sgemm(CblasColMajor, form.a.transposed ? CblasTrans : CblasNoTrans,
                    form.b.transposed ? CblasTrans : CblasNoTrans, (int)p->m, (int)p->n, (int)p->k, (float)p->alpha,
                    (const float *)p->a.data, (int)form.a.leading, (const float *)p->b.data, (int)form.b.leading,
                    (float)p->beta, (float *)p->d.data, (int)form.d.leading);
}

/* An OpenBLAS that is older than the processor falls back to kernels for narrower vectors than ours. */
static double narrowness(const lg_target *target) {
    static const struct {
        const char *core;
        double vector_bytes;
    } fallbacks[] = {
        {"Prescott", 8}, {"Nehalem", 8}, {"Sandybridge", 16}, {"Haswell", 32}, {"Zen", 32}}; /* halved without FMA */
    for (int i = 0; openblas_get_corename && target->cpu->vector_bytes > 16 && i < LG_COUNT(fallbacks); i++)
        if (strcmp(openblas_get_corename(), fallbacks[i].core) == 0)
            return fmax(0.8 * target->cpu->vector_bytes / fallbacks[i].vector_bytes, 1);
    return 1;
}

/* BLAS packs both inputs, and spreads one product over the threads but not a batch. */
static lg_estimate estimate(const lg_problem *problem, const lg_target *target) {
    const double products = (double)lg_batch_count(&problem->batch);
    const double alone = 1.05 * narrowness(target) * lg_cpu_arithmetic_seconds(problem, target) +
                         lg_cpu_packing_seconds(problem) + lg_cpu_memory_seconds(problem);
    return (lg_estimate){.refusal = lg_blas_refusal(problem),
                         .seconds = 100e-9 * products + alone / lg_threads_for(alone / products, target)};
}

static linalg_status multiply_piece(void *state, const lg_problem *piece) {
    const linalg_context *ctx = state;
    const int64_t size = lg_size_of(piece->output);
    if (!lg_gemm_in_place(piece))
        for (int64_t column = 0; column < piece->n; column++)
            ctx->target.cpu->widen(piece->output, piece->c.data + column * piece->c.column_stride * size,
                                   piece->c.row_stride, piece->m,
                                   piece->d.data + column * piece->d.column_stride * size);
    lg_cblas_gemm(piece);
    return LINALG_OK;
}

static linalg_status run(linalg_context *ctx, const lg_problem *problem) {
    lg_cap_blas_threads(ctx->max_threads);
    const linalg_status status =
        lg_for_each_piece(problem, (lg_piece_size){INT_MAX, INT_MAX, INT_MAX, 1}, multiply_piece, ctx);
    lg_restore_blas_threads(ctx->max_threads);
    return status;
}

const lg_route lg_cpu_blas = {.name = "cblas",
                              .summary = "cblas_sgemm or cblas_dgemm on the operands where they lie",
                              .dtypes = LG_DTYPE(LINALG_F32) | LG_DTYPE(LINALG_F64),
                              .vendor = true,
                              .estimate = estimate,
                              .run = run};
