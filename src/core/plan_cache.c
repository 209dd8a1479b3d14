#include "core/plan_cache.h"

#include "core/backend.h"
#include "core/error.h"

static uint64_t mixed(uint64_t hash, int64_t value) {
    hash = (hash ^ (uint64_t)value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static int64_t matrix_hash(const lg_batch *batch, const lg_matrix *matrix) {
    uint64_t hash = mixed(1, lg_alignment((uintptr_t)matrix->data, LG_SCRATCH_ALIGNMENT));
    hash = mixed(mixed(hash, matrix->row_stride), matrix->column_stride);
    for (int axis = 0; axis < batch->axes; axis++)
        hash = mixed(mixed(hash, batch->shape[axis]), matrix->batch_strides[axis]);
    return (int64_t)hash;
}

uint64_t lg_fingerprint(const lg_gemm *problem) {
    const lg_gemm *p = problem;
    const int64_t facts[] = {p->input | p->output << 4 | p->precision << 8 | (p->alpha == 1) << 12 |
                                 (p->beta == 0) << 13 | (p->beta == 1) << 14 | (p->c.data == p->d.data) << 15,
                             p->m,
                             p->n,
                             p->k,
                             p->scratch_cap,
                             matrix_hash(&p->batch, &p->a),
                             matrix_hash(&p->batch, &p->b),
                             matrix_hash(&p->batch, &p->c),
                             matrix_hash(&p->batch, &p->d)};
    uint64_t hash = 1;
    for (int i = 0; i < LG_COUNT(facts); i++)
        hash = mixed(hash, facts[i]);
    return hash | 1;
}

linalg_status lg_plan_cached(lg_plan_cache *cache, const lg_gemm *problem, const lg_target *target, lg_plan *plan) {
    const uint64_t fingerprint = lg_fingerprint(problem);
    const uint64_t slot = fingerprint >> (64 - LG_PLAN_CACHE_BITS);
    if (cache->entries[slot].fingerprint != fingerprint) {
        LG_TRY(lg_plan_gemm(problem, target, NULL, plan));
        cache->entries[slot].fingerprint = fingerprint;
        cache->entries[slot].row = plan->row;
    }
    plan->row = cache->entries[slot].row;
    plan->route = lg_backend_for(target->type)->gemm_routes->rows[plan->row];
    return LINALG_OK;
}
