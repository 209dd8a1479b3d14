/* From a solver's call to its problem, in the caller's orientation. */
#ifndef LG_DESCRIBE_H
#define LG_DESCRIBE_H

#include "solvers/signature.h"

/* The field of the call that holds an operand. */
const linalg_tensor **lg_tensor_in(linalg_call *call, int operand);

/* Checks everything but the data pointers. */
linalg_status lg_describe_solver(linalg_call *call, linalg_device device, int64_t scratch_cap, lg_problem *problem);

/* Pointers and overlap. */
linalg_status lg_check_solver_memory(linalg_call *call, const lg_problem *problem);

#endif
