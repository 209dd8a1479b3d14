/* A batch of triangular products, factorizations or solves. */
#ifndef LG_OPS_SOLVE_PROBLEM_H
#define LG_OPS_SOLVE_PROBLEM_H

#include "base/matrix.h"
#include "ops/operators.h"

/* A is m x n and there are k right-hand sides; syrk's A is n x k, and orgqr has k reflectors. Routes see the canonical
   form that normalize.h describes. */
typedef struct {
    LG_PROBLEM_HEAD; /* `input` is the dtype of every operand but the pivots, info and the rank */
    int64_t m, n, k;
    lg_batch batch;
    double alpha, beta, rcond;
    linalg_triangle triangle;
    bool lapack_info;
    unsigned operands; /* those that are there; the others have no strides */
    union {
        struct {
            lg_matrix a, b, d, second, values, pivots, info, rank;
        };
        lg_matrix operand[8];
    };
} lg_solver;

/* The role of `operand[index]`. */
static inline lg_operand lg_role_at(int index) {
    return (lg_operand)(index < 2 ? index : index == 2 ? LG_D : LG_SECOND + index - 3);
}

static inline const lg_matrix *lg_solver_operand(const lg_solver *p, int role) {
    return role >= LG_SECOND ? &p->operand[3 + role - LG_SECOND] : role == LG_D ? &p->d : role == LG_B ? &p->b : &p->a;
}

static inline linalg_dtype lg_solver_dtype(const lg_solver *p, lg_operand role) {
    return lg_holds_integers(role) ? LINALG_I32 : p->input;
}

/* The textbook counts, to leading order. */
double lg_solver_flops(const lg_solver *p);
/* With each distinct matrix read or written once. */
double lg_solver_bytes(const lg_solver *p);

/* A batch goes in pieces of up to `count` matrices along axis 0, each with one batch axis. */
int64_t lg_subbatch_count(const lg_solver *problem, int64_t count);
lg_solver lg_subbatch(const lg_solver *problem, int64_t count, int64_t number);

/* Only a failure of the first piece keeps its status: after that the output is partly written, so no other route may
   take over. */
linalg_status lg_for_each_subbatch(const lg_solver *problem, int64_t count,
                                   linalg_status (*visit)(void *state, const lg_solver *piece), void *state);

#endif
