/* All that a plan may depend on. The planner never sees a caller's problem, only the one that is rebuilt from its key,
   so two problems with equal keys get the same plan by construction. */
#ifndef LG_PLAN_KEY_H
#define LG_PLAN_KEY_H

#include "core/packed.h"

enum { LG_KEY_WORDS = 9 + LG_MAX_BATCH_AXES + LG_OPERANDS * (3 + LG_MAX_BATCH_AXES) };

/* Of the addresses it keeps the alignment and which are equal, and of the scalars whether they are 0 or 1. */
typedef struct {
    int length;
    int64_t words[LG_KEY_WORDS];
} lg_plan_key;

/* Of a canonical problem. */
void lg_plan_key_of(const lg_problem *problem, lg_plan_key *key);

/* Its addresses lead nowhere. */
typedef struct {
    lg_problem problem;
    linalg_packed packed;
} lg_keyed_problem;

void lg_problem_of_key(const lg_plan_key *key, lg_keyed_problem *rebuilt);

#endif
