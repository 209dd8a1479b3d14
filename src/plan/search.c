#include "plan/search.h"

#include <math.h>

static lg_prediction predict(const lg_search *s, const lg_work *work) {
    lg_prediction found = lg_predict(s->model, s->problem, work, s->target);
    if (!s->target->is_measured) /* another device's fit may not know what limits this one */
        found.seconds = fmax(found.seconds, fmax(work->calls, 1) * work->arithmetic_seconds);
    const double inner = fmin(fmax(work->calls, 1) * work->inner_seconds, found.seconds); /* has its margin already */
    found.seconds = s->margin * (found.seconds - inner) + inner;
    found.start_seconds *= s->margin;
    return found;
}

double lg_seconds_for(const lg_search *search, const lg_work *work) {
    return predict(search, work).seconds;
}

double lg_offer(lg_search *search, lg_estimate candidate, const lg_work *work) {
    const lg_prediction found = predict(search, work);
    candidate.seconds = candidate.seconds > 0 ? candidate.seconds : found.seconds;
    candidate.start_seconds = fmin(found.start_seconds, candidate.seconds);
    candidate.launches = fmax(work->calls, 1) * (1 + work->launches);
    if (search->observer)
        search->observer->see(search->observer->state, &candidate, work);
    if (search->best.refusal || candidate.seconds < search->best.seconds)
        search->best = candidate;
    return candidate.seconds;
}
