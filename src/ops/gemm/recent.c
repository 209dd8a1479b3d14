#include "ops/gemm/recent.h"

#include "runtime/scratch.h"

static bool is_plain(const lg_gemm_call *call) {
    uintptr_t extras = (uintptr_t)call->route | (uintptr_t)call->packed | (uintptr_t)call->activation;
    for (int i = 0; i < LG_COUNT(call->vector); i++)
        extras |= (uintptr_t)call->vector[i];
    for (int i = 0; i < LG_COUNT(call->affine); i++)
        extras |= (call->affine[i].scale != 0 && call->affine[i].scale != 1) || call->affine[i].zero_point != 0;
    return !extras && call->a && call->b && call->d && call->a->data != call->b->data &&
           (call->c ? call->c->data == call->d->data : call->beta == 0);
}

static int place_of(const lg_gemm_call *call) {
    const uint64_t *a = (const uint64_t *)call->a->shape;
    const uint64_t *d = (const uint64_t *)call->d->shape;
    return (int)((a[0] + (a[1] << 16) + (d[0] << 32) + (d[1] << 48)) * 0x9e3779b97f4a7c15U >> 60) % LG_RECENT_CALLS;
}

/* A plan may depend on the alignment. */
static bool is_alike(const linalg_tensor *x, const linalg_tensor *known) {
    if (x->ndim != known->ndim || x->dtype != known->dtype || x->device.type != known->device.type ||
        x->device.index != known->device.index || !x->data ||
        lg_alignment((uintptr_t)x->data, LG_SCRATCH_ALIGNMENT) !=
            lg_alignment((uintptr_t)known->data, LG_SCRATCH_ALIGNMENT))
        return false;
    for (int axis = 0; axis < x->ndim; axis++)
        if (x->shape[axis] != known->shape[axis] || x->strides[axis] != known->strides[axis])
            return false;
    return true;
}

static bool is_apart_from_output(const lg_recent_call *known, int input, const void *x, const void *d) {
    return (uintptr_t)d - (uintptr_t)x >= known->operands[input].bytes &&
           (uintptr_t)x - (uintptr_t)d >= known->operands[2].bytes;
}

lg_recent_call *lg_recall(lg_recent_call recent[LG_RECENT_CALLS], const lg_gemm_call *call) {
    if (!is_plain(call))
        return NULL;
    lg_recent_call *known = &recent[place_of(call)];
    const lg_gemm_call *before = &known->call;
    if (!known->plan.route || call->alpha != before->alpha || call->beta != before->beta ||
        call->transpose_a != before->transpose_a || call->transpose_b != before->transpose_b ||
        call->precision != before->precision || call->batch_invariant != before->batch_invariant ||
        !is_alike(call->a, &known->operands[0].tensor) || !is_alike(call->b, &known->operands[1].tensor) ||
        !is_alike(call->d, &known->operands[2].tensor) ||
        (call->c && call->c != call->d && !is_alike(call->c, call->d)) ||
        !is_apart_from_output(known, 0, call->a->data, call->d->data) ||
        !is_apart_from_output(known, 1, call->b->data, call->d->data))
        return NULL;
    known->problem.a.data = known->swapped ? call->b->data : call->a->data;
    known->problem.b.data = known->swapped ? call->a->data : call->b->data;
    known->problem.c.data = known->problem.d.data = call->d->data;
    return known;
}

/* 0 if a stride is negative, since normalizing may then move the address. */
static uintptr_t extent_of(const linalg_tensor *x) {
    int64_t last = 0;
    for (int axis = 0; axis < x->ndim; axis++) {
        if (x->strides[axis] < 0)
            return 0;
        last += (x->shape[axis] - 1) * x->strides[axis];
    }
    return (uintptr_t)((last + 1) * lg_size_of(x->dtype));
}

void lg_remember(lg_recent_call recent[LG_RECENT_CALLS], const lg_gemm_call *call, const lg_gemm *problem,
                 const lg_plan *plan) {
    if (!plan->route || !is_plain(call) || problem->k == 0 || !lg_gemm_in_place(problem))
        return;
    const linalg_tensor *tensors[] = {call->a, call->b, call->d};
    lg_recent_call *known = &recent[place_of(call)];
    known->plan = *plan;
    known->swapped = problem->a.data == call->b->data;
    known->call = *call;
    known->problem = *problem;
    for (int i = 0; i < LG_COUNT(tensors); i++) {
        known->operands[i].tensor = *tensors[i];
        known->operands[i].bytes = extent_of(tensors[i]);
        known->plan.route = known->operands[i].bytes > 0 ? known->plan.route : NULL;
    }
}
