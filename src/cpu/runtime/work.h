/* What the CPU's routes share in counting their work. The models are for one core, and their cycles are nanoseconds. */
#ifndef LG_CPU_RUNTIME_WORK_H
#define LG_CPU_RUNTIME_WORK_H

#include "cpu/runtime/threads.h"
#include "cpu/simd/isa.h"
#include "plan/family.h"

/* A matrix is the worker. The peak is two vector multiply-adds in each cycle. */
static inline lg_work lg_cpu_work(const lg_problem *p, const lg_batch *batch, const lg_target *target) {
    const lg_family *family = lg_family_of(p->op);
    const double lanes = target->cpu->vector_bytes / (double)lg_size_of(lg_compute_dtype(p->input));
    return (lg_work){.bytes = family->bytes(p),
                     .arithmetic_seconds = family->flops(p) / (4 * lanes * target->clock),
                     .workers = (double)lg_batch_count(batch)};
}

static inline lg_work lg_cpu_gemm_work(const lg_gemm *p, const lg_target *target) {
    lg_work w = lg_cpu_work(&p->head, &p->batch, target);
    w.stored_bytes = lg_matrix_bytes(&p->batch, &p->d, p->m, p->n, p->output);
    w.loads_of_c = p->beta != 0 ? (double)(p->m * p->n) : 0;
    w.epilogues = lg_has_epilogue(p) ? (double)(p->m * p->n) : 0;
    return w;
}

/* Spreads the work over as many threads as have enough to do, or `most_threads`. Their number is the detail. */
static inline void lg_offer_on_threads(lg_search *search, const lg_work *work, int64_t most_threads,
                                       int64_t scratch_each) {
    const double alone = lg_seconds_for(search, work);
    const int threads = (int)lg_min(lg_threads_for(alone, search->target), most_threads);
    lg_offer(
        search,
        (lg_estimate){.detail = threads, .scratch = threads * scratch_each, .seconds = lg_seconds_on(threads, alone)},
        work);
}

#endif
