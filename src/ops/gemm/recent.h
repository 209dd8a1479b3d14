/* Plain products that have run lately. A call that differs from one of them only in its addresses skips validating,
   normalizing and planning, which cost a tiny product several times its arithmetic. */
#ifndef LG_OPS_GEMM_RECENT_H
#define LG_OPS_GEMM_RECENT_H

#include "ops/gemm/problem.h"
#include "ops/gemm/validate.h"
#include "plan/planner.h"

enum { LG_RECENT_CALLS = 16 };

typedef struct lg_recent_call {
    lg_plan plan; /* with no route while the place is empty */
    bool swapped; /* normalizing exchanged A and B */
    struct {
        linalg_tensor tensor;
        uintptr_t bytes; /* of its extent */
    } operands[3];       /* a, b and d */
    lg_gemm_call call;
    lg_gemm problem;
} lg_recent_call;

/* Returns NULL, or a call whose problem now has the new addresses. It does not need `call` to be valid. */
lg_recent_call *lg_recall(lg_recent_call recent[LG_RECENT_CALLS], const lg_gemm_call *call);

/* `problem` is the call's, in canonical form. */
void lg_remember(lg_recent_call recent[LG_RECENT_CALLS], const lg_gemm_call *call, const lg_gemm *problem,
                 const lg_plan *plan);

#endif
