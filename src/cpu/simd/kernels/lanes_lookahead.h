/* Asks for the next vector of matrices a few cache lines at a time, throughout the work on this one, which so hides
   them. A burst would only stall. */
#ifndef LG_CPU_SIMD_KERNELS_LANES_LOOKAHEAD_H
#define LG_CPU_SIMD_KERNELS_LANES_LOOKAHEAD_H

#include "ops/solve/outcome.h"

enum { STREAMS = 3, LOOKAHEAD_LINE = 64, SPARSEST = 4 };

/* Of A, of B or the second output, and of D. The longest moves a line at each step, and the others in proportion. */
typedef struct {
    const char *first[STREAMS];
    int64_t matrix_bytes[STREAMS], step[STREAMS];
    int64_t steps, done;
    int steps_in_square; /* taken as each is moved */
    const char *next[STREAMS];
} lookahead;

static lookahead lookahead_for(const lg_solver *p) {
    const lg_matrix *operands[STREAMS] = {&p->a, lg_solver_operand(p, lg_has(p, LG_B) ? LG_B : LG_SECOND), &p->d};
    const int64_t most = SPARSEST * lg_max(p->m, p->n) * lg_max(p->n, p->k);
    lookahead ahead = {.steps = 1};
    for (int i = 0; i < STREAMS; i++) {
        const int64_t stride = operands[i]->batch_strides[0];
        const bool follows = operands[i]->data && stride > 0 && stride <= most;
        ahead.first[i] = follows ? operands[i]->data : "";
        ahead.matrix_bytes[i] = follows ? stride * lg_size_of(p->input) : 0;
        ahead.steps = lg_max(ahead.steps, lg_ceil_div(LANES * ahead.matrix_bytes[i], LOOKAHEAD_LINE));
    }
    int64_t moved = 1;
    for (int i = 0; i < STREAMS; i++) {
        ahead.step[i] = LANES * ahead.matrix_bytes[i] / ahead.steps;
        moved += ahead.step[i];
    }
    const bool factoring_helps = lg_is(p, LG_OP(POTRF) | LG_OP(GETRF) | LG_THROUGH_LU);
    const int64_t share = lg_ceil_div((int64_t)LANES * VECTOR_BYTES, factoring_helps ? 2 * moved : moved);
    ahead.steps_in_square = (int)lg_min(share, ahead.steps);
    return ahead;
}

SPECIALIZED void aim_lookahead(lookahead *ahead, const lg_solver *p, int64_t matrix) {
    const bool exists = matrix < p->batch.shape[0];
    ahead->done = exists ? 0 : ahead->steps;
    for (int i = 0; exists && i < STREAMS; i++)
        ahead->next[i] = ahead->first[i] + matrix * ahead->matrix_bytes[i];
}

SPECIALIZED void look_ahead(lookahead *ahead, int steps) {
    const int64_t done = ahead->done;
    if (done >= ahead->steps)
        return;
    for (int64_t i = done; i < done + steps; i++) {
        UNROLLED
        for (int stream = 0; stream < STREAMS; stream++)
            __builtin_prefetch(ahead->next[stream] + i * ahead->step[stream]);
    }
    ahead->done = done + steps;
}

#endif
