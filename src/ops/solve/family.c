/* Solvers, as the planner reaches them. */
#include "ops/solve/normalize.h"
#include "ops/solve/route.h"

static_assert(sizeof(lg_solver) <= LG_KEYED_PROBLEM_BYTES, "the key has room for the copy");

static void make_key(const lg_problem *problem, lg_plan_key *key) {
    lg_solver *p = (lg_solver *)problem;
    lg_solver *to = (lg_solver *)key->copy;
    *to = (lg_solver){.op = (linalg_operator)lg_keep(key, p->op)};
    to->input = (linalg_dtype)lg_keep(key, p->input);
    to->scratch_cap = lg_keep(key, p->scratch_cap);
    to->m = lg_keep(key, p->m);
    to->n = lg_keep(key, p->n);
    to->k = lg_keep(key, p->k);
    to->alpha = lg_keep_scalar(key, p->alpha);
    to->beta = lg_keep_scalar(key, p->beta);
    to->triangle.upper = lg_keep(key, p->triangle.upper);
    to->triangle.transpose = lg_keep(key, p->triangle.transpose);
    to->triangle.unit_diagonal = lg_keep(key, p->triangle.unit_diagonal);
    to->operands = (unsigned)lg_keep(key, p->operands);
    unsigned present = 0;
    for (int i = 0; i < LG_COUNT(p->operand); i++)
        present |= (unsigned)lg_has(p, lg_role_at(i)) << i;
    lg_keep_operands(key, lg_solver_operands(to), lg_solver_operands(p), present);
}

static const char *propose(const lg_route *route, const lg_problem *problem, lg_search *search) {
    return ((const lg_solver_route *)route)->propose((const lg_solver *)problem, search);
}

static linalg_status run(const lg_route *route, linalg_context *ctx, const lg_problem *problem) {
    return ((const lg_solver_route *)route)->run(ctx, (const lg_solver *)problem);
}

static bool serves(const lg_route *route, linalg_operator op) {
    return ((const lg_solver_route *)route)->operators >> (op == LINALG_GELQF ? LINALG_QR : op) & 1;
}

static double flops(const lg_problem *problem) {
    return lg_solver_flops((const lg_solver *)problem);
}

static double bytes(const lg_problem *problem) {
    return lg_solver_bytes((const lg_solver *)problem);
}

static linalg_dtype kernel_dtype(const lg_problem *problem) {
    return problem->input;
}

const lg_family lg_solver_family = {make_key, propose, run, serves, flops, bytes, kernel_dtype};
