/* Holds a solver's outputs to LAPACK's scaled residuals, and to the library's conventions. */
#ifndef HARNESS_RESIDUALS_H
#define HARNESS_RESIDUALS_H

#include "harness/verify.h"

enum { RESIDUAL_THRESHOLD = 30 };

/* `outputs` are copies of the trial's buffers as the call left them. The verdict's error is the largest residual. */
void check_solver_matrix(const trial *t, char *const outputs[LG_OPERANDS], int64_t matrix, int64_t effort,
                         verdict *result);

#endif
