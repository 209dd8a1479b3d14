/* Remembers the planner's choices, which take a few microseconds to make. Planning is a pure function, so what the
   cache holds or has dropped never changes a result. */
#ifndef LG_PLAN_CACHE_H
#define LG_PLAN_CACHE_H

#include "core/recent.h"

enum { LG_PLAN_CACHE_BITS = 10 };

typedef struct {
    uint64_t fingerprint; /* 0 while empty */
    int row, variant;
} lg_choice;

typedef struct {
    lg_choice entries[1 << LG_PLAN_CACHE_BITS];
    lg_recent_call recent[LG_RECENT_CALLS];
    lg_choice *tuned; /* from a tuning file; they overrule the planner */
    int tuned_count;
} lg_plan_cache;

/* A hash, never 0, of all that an estimate may depend on: not the addresses, only their alignment, and of the
   scalars only whether they are 0 or 1. */
uint64_t lg_fingerprint(const lg_problem *problem);

/* The tuning file's choice if it has one, else the planner's. */
linalg_status lg_plan_afresh(const lg_plan_cache *cache, const lg_problem *problem, const lg_target *target,
                             lg_plan *plan);

/* The same, remembered. Of the plan's estimate, sets only the variant. */
linalg_status lg_plan_cached(lg_plan_cache *cache, const lg_problem *problem, const lg_target *target, lg_plan *plan);

#endif
