#include "ops/canonical.h"

#include "ops/gemm/normalize.h"
#include "ops/solve/normalize.h"
#include "ops/solve/outcome.h"

void lg_normalize(const lg_description *call, int64_t scratch_cap, lg_any_problem *problem) {
    const bool is_empty = lg_is_empty(call);
    const double alpha = call->input == LINALG_F64 ? call->alpha : (float)call->alpha;
    if (call->op == LINALG_GEMM) {
        lg_gemm_described(call, scratch_cap, &problem->gemm);
    } else if (alpha == 0 && lg_is(call, LG_TRIANGULAR) && !is_empty) { /* a product with no terms stores the zeros */
        const lg_matrix d = call->operand[LG_D];
        const lg_shape shape = lg_shape_of(call, LG_D);
        problem->gemm =
            lg_gemm_of((lg_product){shape.rows, shape.columns, 0, d, d, d}, call->input, call->batch, scratch_cap);
    } else {
        lg_solver_described(call, scratch_cap, &problem->solver);
    }
    if (!is_empty)
        problem->head.op == LINALG_GEMM ? lg_gemm_normalize(&problem->gemm) : lg_solver_normalize(&problem->solver);
}
