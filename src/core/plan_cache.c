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

uint64_t lg_fingerprint(const lg_problem *problem) {
    const lg_problem *p = problem;
    const lg_epilogue *e = &p->epilogue;
    const int flags = (p->alpha == 1) | (p->beta == 0) << 1 | (p->beta == 1) << 2 | (p->c.data == p->d.data) << 3 |
                      p->batch_invariant << 4 | (p->packed != NULL) << 5 | lg_has_zero_points(p, LG_A) << 6 |
                      lg_has_zero_points(p, LG_B) << 7;
    const int64_t facts[] = {flags | p->input << 8 | p->b_input << 12 | p->output << 16 | p->precision << 20,
                             e->activation | e->bias_dtype << 4 | p->optional << 8 | p->op << 20 |
                                 p->triangle.upper << 26 | p->triangle.transpose << 27,
                             p->m,
                             p->n,
                             p->k,
                             p->scratch_cap};
    uint64_t hash = 1;
    for (int i = 0; i < LG_COUNT(facts); i++)
        hash = mixed(hash, facts[i]);
    for (int i = 0; i < lg_operand_count(p); i++)
        hash = mixed(hash, matrix_hash(&p->batch, lg_matrix_in(p, i)));
    return hash | 1;
}

linalg_status lg_plan_afresh(const lg_plan_cache *cache, const lg_problem *problem, const lg_target *target,
                             lg_plan *plan) {
    const uint64_t fingerprint = lg_fingerprint(problem);
    for (const lg_choice *choice = cache->tuned; choice && choice < cache->tuned + cache->tuned_count; choice++)
        if (choice->fingerprint == fingerprint) {
            const lg_route *route = lg_backend_for(target->type)->routes->rows[choice->row];
            *plan = (lg_plan){route, choice->row, lg_estimate_route(route, problem, target)};
            plan->estimate.variant = choice->variant;
            return LINALG_OK;
        }
    return lg_plan_problem(problem, target, NULL, plan);
}

linalg_status lg_plan_cached(lg_plan_cache *cache, const lg_problem *problem, const lg_target *target, lg_plan *plan) {
    const uint64_t fingerprint = lg_fingerprint(problem);
    lg_choice *entry = &cache->entries[fingerprint >> (64 - LG_PLAN_CACHE_BITS)];
    if (entry->fingerprint != fingerprint) {
        LG_TRY(lg_plan_afresh(cache, problem, target, plan));
        *entry = (lg_choice){fingerprint, plan->row, plan->estimate.variant};
    }
    *plan = (lg_plan){lg_backend_for(target->type)->routes->rows[entry->row], entry->row, {.variant = entry->variant}};
    return LINALG_OK;
}
