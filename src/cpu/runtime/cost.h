/* What the CPU routes' cost models share. Times are for one core of about 3 GHz. */
#ifndef LG_CPU_RUNTIME_COST_H
#define LG_CPU_RUNTIME_COST_H

#include "cpu/simd/isa.h"
#include "plan/family.h"

/* At the processor's peak: two vector multiply-adds a cycle. */
static inline double lg_cpu_arithmetic_seconds(const lg_problem *p, const lg_target *target) {
    const double lanes = target->cpu->vector_bytes / (p->input == LINALG_F64 ? 8.0 : 4.0);
    return lg_family_of(p->op)->flops(p) / (4 * lanes * 3e9);
}

static inline double lg_cpu_memory_seconds(const lg_problem *p) {
    return lg_family_of(p->op)->bytes(p) / 20e9;
}

/* Copying both inputs once into the order that a kernel reads. */
static inline double lg_cpu_packing_seconds(const lg_gemm *p) {
    return 0.3e-9 * (double)(p->m + p->n) * (double)p->k * (double)lg_batch_count(&p->batch);
}

#endif
