/* The steps of normalizing and keying that every family shares. */
#ifndef LG_OPS_BATCH_H
#define LG_OPS_BATCH_H

#include "base/matrix.h"
#include "plan/family.h"

/* A problem's batch, with the operands that are strided along it. Those that are absent have no strides. */
typedef struct {
    lg_batch *batch;
    lg_matrix *operand;
    int count;
} lg_batched_operands;

/* Whether batch axis `axis` of `matrix` carries on where an axis of this size and stride ends. */
static inline bool lg_continues(const lg_matrix *matrix, int axis, int64_t size, int64_t stride) {
    return size == 1 || matrix->batch_strides[axis] == size * stride;
}

/* Merges batch axes, and puts the longest first. `fold` may absorb an axis into the problem's sizes, and says if it
 * did. */
void lg_simplify_batch(lg_batched_operands p, bool (*fold)(void *problem, int axis), void *problem);

/* Gives an axis of size 1 the stride that a dense matrix would have. */
void lg_settle_unit_axes(lg_matrix *matrix, int64_t rows, int64_t columns);

/* Where a keyed problem's operand number `region` lies. */
char *lg_imaginary_address(int region, int64_t offset);

/* Copies the batch and the `present` operands through the key. Of their addresses it keeps the alignment, and which are
   equal. */
void lg_keep_operands(lg_plan_key *key, lg_batched_operands to, lg_batched_operands from, unsigned present);

/* Of a scalar, only whether it is 0 or 1. */
static inline double lg_keep_scalar(lg_plan_key *key, double scalar) {
    return (double)lg_keep(key, scalar == 0 ? 0 : scalar == 1 ? 1 : 2);
}

#endif
