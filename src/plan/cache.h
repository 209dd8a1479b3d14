/* Remembers the planner's choices, which take a few microseconds to make. Planning is a pure function of the key, and
   keys are compared whole, so what the cache holds or has dropped never changes a result. */
#ifndef LG_PLAN_CACHE_H
#define LG_PLAN_CACHE_H

#include "plan/family.h"
#include "plan/planner.h"

enum { LG_PLAN_CACHE_BITS = 10 };

typedef struct {
    int64_t *key;   /* its words, on the heap */
    int key_length; /* 0 while empty */
    int row, variant, detail;
} lg_choice;

typedef struct lg_plan_cache {
    lg_choice entries[1 << LG_PLAN_CACHE_BITS];
    lg_choice *tuned; /* from a tuning file; they overrule the planner */
    int tuned_count;
} lg_plan_cache;

/* Returns false, and leaves the choice empty, if there is no memory for the key. */
bool lg_set_choice(lg_choice *choice, const lg_plan_key *key, const lg_plan *plan);
void lg_free_choices(lg_choice *choices, int count);

/* The tuning file's choice if it has one, else the planner's. */
linalg_status lg_plan_afresh(const lg_plan_cache *cache, const lg_problem *problem, const lg_target *target,
                             lg_plan *plan);

/* The same, remembered. Of the plan's estimate, sets only the variant and the detail. */
linalg_status lg_plan_cached(lg_plan_cache *cache, const lg_problem *problem, const lg_target *target, lg_plan *plan);

/* For when the target has changed. The tuning file stays. */
void lg_forget_plans(lg_plan_cache *cache);

/* Takes over `tuned`, which may be NULL, in place of the earlier file's choices. */
void lg_follow_tuning(lg_plan_cache *cache, lg_choice *tuned, int count);

#endif
