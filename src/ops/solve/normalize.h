/* The only code that knows about a solver's transposes and sides. */
#ifndef LG_OPS_SOLVE_NORMALIZE_H
#define LG_OPS_SOLVE_NORMALIZE_H

#include "ops/batch.h"
#include "ops/description.h"
#include "ops/solve/problem.h"

void lg_solver_described(const lg_description *call, int64_t scratch_cap, lg_solver *problem);

/* Rewrites a non-empty problem into the canonical form, which computes the same:
   - batch axes that can be merged, or folded into the right-hand sides, are; axis 0 is the longest; there is at least
   one;
   - an axis of size 1 has the stride that a dense matrix would have, or 0 if it is a batch axis;
   - trmm and trsm apply A, as it is, from the left, and so does ormqr its Q or Q^T; rcond is not negative;
   - syrk's A is n x k, and k is 0 when alpha is; Cholesky factors are lower; gelqf becomes qr, and so does
     qr_complete unless it is tall;
   - eigenvectors and singular vectors are columns; gesvd has m >= n, and `transpose` if it was given the transpose. */
void lg_solver_normalize(lg_solver *p);

static inline lg_batched_operands lg_solver_operands(lg_solver *p) {
    return (lg_batched_operands){&p->batch, p->operand, LG_COUNT(p->operand)};
}

#endif
