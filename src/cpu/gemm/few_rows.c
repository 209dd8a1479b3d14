/* A few rows against a large matrix, which is read once where it lies and widened in registers. */
#include "cpu/runtime/cost.h"
#include "cpu/runtime/threads.h"
#include "ops/gemm/normalize.h"
#include "ops/gemm/route.h"
#include "runtime/context.h"

#include <math.h>

enum { MOST_ROWS = 4096, WIDEST_VECTOR = 64 };

typedef struct {
    lg_gemm problem; /* with the large matrix as A */
    lg_piece_size size;
    int threads;
    int64_t scratch_each;
    double seconds;
} arrangement;

static double seconds_alone(const lg_gemm *p, const lg_target *target) {
    const int64_t lanes = target->cpu->vector_bytes / lg_size_of(lg_compute_dtype(p->input));
    const bool along_k = p->a.column_stride == 1;
    /* What does not fill a vector is gathered one element at a time, and so is a B that is not contiguous along k. */
    const int64_t ragged = along_k ? (p->k % lanes != 0) * (p->m + p->n) : (p->m % (2 * lanes) != 0) * p->k;
    const double widening = (p->b.row_stride == 1 ? 1e-10 : 3.4e-10) * (double)(p->n * p->k);
    const double spilling = p->n * p->k > 1 << 17 ? 2.6e-12 * (double)(p->m * p->n * p->k) : 0; /* B, from the cache */
    const double finishing = (along_k ? 2.9e-9 : 1.4e-10) * (double)(p->m * p->n); /* along k, a sum across a vector */
    const double padding =
        along_k ? (double)lg_round_up(p->m, 4) / (double)p->m : (double)lg_round_up(p->m, 2 * lanes) / (double)p->m;
    return padding * (along_k ? 1.29 : 1.5) * lg_cpu_arithmetic_seconds(&p->head, target) +
           0.95 * lg_cpu_memory_seconds(&p->head) +
           (1.6e-7 + (along_k ? 3.9e-11 : 9e-11) * (double)(lanes * ragged) + widening + spilling + finishing) *
               (double)lg_batch_count(&p->batch);
}

static const char *arrange(const lg_gemm *problem, const lg_target *target, arrangement *a) {
    const lg_gemm *p = &a->problem;
    a->problem = *problem;
    if (p->m < p->n)
        lg_gemm_transpose(&a->problem);
    if (p->k == 0)
        return LG_NO_PRODUCT;
    if (p->n > LG_FEW_ROWS)
        return "both sides are over 32";
    if (p->a.column_stride != 1 && (p->a.row_stride != 1 || lg_is_int8(p->input)))
        return "the large matrix is not contiguous along a side that it can use";

    const double alone = seconds_alone(p, target);
    a->threads = lg_threads_for(alone, target);
    a->seconds = lg_seconds_on(a->threads, alone);
    const int64_t parts = lg_round_up(lg_ceil_div(p->m, p->n > 4 ? MOST_ROWS / 2 : MOST_ROWS),
                                      lg_ceil_div(a->threads, lg_batch_count(&p->batch)));
    a->size = (lg_piece_size){lg_round_up(lg_ceil_div(p->m, parts), LG_BLOCK_ROWS), p->n, p->k, 1};
    const double bytes = (double)lg_size_of(lg_compute_dtype(p->input)) * (double)p->n *
                         (double)(lg_round_up(p->k, WIDEST_VECTOR) + 2 * (a->size.m + 2 * (int64_t)WIDEST_VECTOR));
    a->scratch_each = lg_scratch_size((int64_t)fmin(bytes, 1e15));
    a->threads = (int)lg_min(a->threads, p->scratch_cap / a->scratch_each);
    return a->threads > 0 ? NULL : "the widened rows exceed the scratch cap";
}

static lg_estimate estimate(const lg_gemm *problem, const lg_target *target) {
    arrangement a;
    const char *refusal = arrange(problem, target, &a);
    return refusal ? lg_refuse(refusal) : (lg_estimate){.seconds = a.seconds, .scratch = a.threads * a.scratch_each};
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    arrangement a = {0};
    arrange(problem, &ctx->target, &a);
    return lg_share_pieces(
        ctx, lg_work_on(&(lg_gemm_pieces){&a.problem, a.size, ctx->target.cpu->few_rows}, a.threads, a.scratch_each));
}

const lg_gemm_route lg_cpu_few_rows = {
    {&lg_gemm_family, .name = "few-rows",
     .summary = "our kernel for a few rows against a large matrix, read where it lies", .dtypes = LG_FLOATS | LG_INT8S,
     .kind = LINALG_ROUTE_SPECIALIZED},
    .fuses = true,
    .mixes = true,
    .estimate = estimate,
    .run = run};
