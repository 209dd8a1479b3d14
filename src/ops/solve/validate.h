/* From a solver's call to its problem, in the caller's orientation. */
#ifndef LG_OPS_SOLVE_VALIDATE_H
#define LG_OPS_SOLVE_VALIDATE_H

#include "ops/description.h"

/* The field of the call that holds an operand. */
const linalg_tensor **lg_tensor_in(linalg_call *call, int operand);

/* From the inputs' descriptors, which are valid. */
linalg_status lg_take_solver_sizes(const linalg_call *call, lg_description *p);

/* Checks everything but the data pointers. */
linalg_status lg_describe_solver(linalg_call *call, linalg_device device, lg_description *problem);

/* Pointers and overlap. */
linalg_status lg_check_solver_memory(linalg_call *call, const lg_description *problem);

static inline bool lg_sets_rcond(const linalg_call *call) {
    return call->rcond && !(*call->rcond < 0);
}

#endif
