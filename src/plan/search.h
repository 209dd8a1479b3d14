/* A route lists its candidates for a problem, and says what work each would do. The search costs them, and keeps the
 * best. */
#ifndef LG_PLAN_SEARCH_H
#define LG_PLAN_SEARCH_H

#include "plan/costs.h"

/* Sees every candidate, for the tools that measure and fit. */
typedef struct {
    void (*see)(void *state, const lg_estimate *candidate, const lg_work *work);
    void *state;
} lg_observer;

typedef struct {
    const lg_problem *problem;
    const lg_target *target;
    const lg_coefficients *model;
    double margin;
    const lg_observer *observer; /* or NULL */
    lg_estimate best;
} lg_search;

double lg_seconds_for(const lg_search *search, const lg_work *work);

/* The candidate's seconds are those of its work, unless it gives them. Returns them. */
double lg_offer(lg_search *search, lg_estimate candidate, const lg_work *work);

/* Counts a call of another route as part of this one's work. */
static inline void lg_add_inner_call(lg_work *work, const lg_estimate *inner, double times) {
    work->inner_seconds += times * (inner->seconds - inner->start_seconds);
    work->launches += times;
}

#endif
