/* A family of operators shares a problem type, and the routes that take it. */
#ifndef LG_PLAN_FAMILY_H
#define LG_PLAN_FAMILY_H

#include "plan/search.h"

enum { LG_KEY_WORDS = 128, LG_KEYED_PROBLEM_BYTES = 1024 };

/* All that a plan may depend on. Estimates never see a caller's problem, only a copy whose every field has gone through
   lg_keep(). So problems with equal keys get the same plan by construction. */
typedef struct {
    bool ignores_alignment;
    int length;
    int64_t words[LG_KEY_WORDS];
    _Alignas(max_align_t) char copy[LG_KEYED_PROBLEM_BYTES]; /* its addresses lead nowhere */
} lg_plan_key;

static inline int64_t lg_keep(lg_plan_key *key, int64_t value) {
    return key->words[key->length++] = value;
}

/* Its functions take a canonical problem, and a route of the same family. */
typedef struct lg_family {
    void (*make_key)(const lg_problem *problem, lg_plan_key *key);
    const char *(*propose)(const lg_route *route, const lg_problem *problem, lg_search *search);
    linalg_status (*run)(const lg_route *route, linalg_context *ctx, const lg_problem *problem);
    bool (*serves)(const lg_route *route, linalg_operator op);
    double (*flops)(const lg_problem *problem);
    double (*bytes)(const lg_problem *problem);              /* with each distinct matrix read or written once */
    linalg_dtype (*kernel_dtype)(const lg_problem *problem); /* whose costs it has */
} lg_family;

/* From the table of operators. */
const lg_family *lg_family_of(linalg_operator op);

static inline bool lg_serves(const lg_route *route, linalg_operator op) {
    return route->family == lg_family_of(op) && route->family->serves(route, op);
}

/* No CPU route minds alignment, and a heap gives another for each array. */
static inline const lg_problem *lg_make_key(const lg_problem *problem, linalg_device_type device, lg_plan_key *key) {
    key->ignores_alignment = device == LINALG_CPU;
    key->length = 0;
    lg_family_of(problem->op)->make_key(problem, key);
    return (const lg_problem *)key->copy;
}

#endif
