#include "cpu/solve/passes.h"

linalg_status lg_cpu_judge(void *state, const lg_judgement *judgement) {
    (void)state;
    const lg_solver *p = &judgement->problem;
    for (int64_t matrix = 0; matrix < p->batch.shape[0]; matrix++) {
        lg_findings found = lg_no_findings();
        for (int i = 0; judgement->factor.data && i < lg_rank(p); i++)
            lg_examine(judgement, matrix, i, &found);
        lg_conclude(judgement, matrix, found);
    }
    return LINALG_OK;
}

static void negate(const lg_matrix *x, linalg_dtype dtype, int64_t matrix, int64_t rows, int64_t column) {
    for (int64_t row = 0; row < rows; row++) {
        const int64_t at = matrix * x->batch_strides[0] + lg_element_offset(x, row, column);
        lg_store(dtype, x->data, at, 0 - lg_load(dtype, x->data, at));
    }
}

linalg_status lg_cpu_sign(void *state, const lg_signing *signing) {
    (void)state;
    const lg_signing *s = signing;
    for (int64_t matrix = 0; matrix < s->count; matrix++)
        for (int64_t column = 0; column < s->columns; column++) {
            double leader = 0;
            for (int64_t row = 0; row < s->leader_rows; row++) {
                const double value =
                    lg_load(s->dtype, s->leader.data,
                            matrix * s->leader.batch_strides[0] + lg_element_offset(&s->leader, row, column));
                leader = fabs(value) > fabs(leader) ? value : leader;
            }
            if (leader < 0) {
                negate(&s->leader, s->dtype, matrix, s->leader_rows, column);
                negate(&s->follower, s->dtype, matrix, s->follower_rows, column);
            }
        }
    return LINALG_OK;
}
