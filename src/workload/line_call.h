/* A workload line as the arguments of a call. */
#ifndef LG_WORKLOAD_LINE_CALL_H
#define LG_WORKLOAD_LINE_CALL_H

#include "ops/canonical.h"
#include "workload/line.h"

/* Descriptors without data, for every operand whether the line has it or not. C's is D's unless it is separate. */
void lg_line_tensors(const lg_workload_line *line, linalg_device device, linalg_tensor tensors[LG_OPERANDS]);

typedef struct {
    linalg_call call;
    linalg_gemm_options options;
} lg_stored_call;

/* The call points into `line`, `tensors` and `stored`. `packed` may be NULL. */
void lg_line_call(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS], const linalg_packed *packed,
                  lg_stored_call *stored);

/* Validates the call, and makes its problem canonical unless that is empty. */
linalg_status lg_line_problem_on(const lg_workload_line *line, const linalg_tensor tensors[LG_OPERANDS],
                                 const linalg_packed *packed, int64_t scratch_cap, lg_any_problem *problem);

/* The same for planning alone: the pointers only carry alignment. The problem is valid until the thread's next call. */
linalg_status lg_line_problem(const lg_workload_line *line, int64_t scratch_cap, lg_any_problem *problem);

#endif
