/* A workload line as the arguments of a call. */
#ifndef LG_LINE_CALL_H
#define LG_LINE_CALL_H

#include "core/validate.h"
#include "core/workload.h"

/* Descriptors without data, for every operand whether the line has it or not. C's is D's unless it is separate. */
void lg_line_tensors(const lg_workload_line *line, linalg_device device, linalg_tensor tensors[LG_OPERANDS]);

/* They point into `line` and `tensors`. */
linalg_call lg_line_solver_call(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS]);
linalg_gemm_options lg_line_options(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS]);

/* Validates the call, and makes its problem canonical unless that is empty. `packed` may be NULL. */
linalg_status lg_line_problem_on(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS],
                                 const linalg_packed *packed, int64_t scratch_cap, lg_problem *problem);

/* The same for planning alone: the pointers only carry alignment. The problem is valid until the thread's next call. */
linalg_status lg_line_problem(const lg_workload_line *line, int64_t scratch_cap, lg_problem *problem);

#endif
