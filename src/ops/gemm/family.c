/* Products, as the planner reaches them. */
#include "ops/gemm/normalize.h"
#include "ops/gemm/packed.h"
#include "ops/gemm/route.h"

typedef struct {
    lg_gemm problem;
    linalg_packed packed;
} keyed_gemm;
static_assert(sizeof(keyed_gemm) <= LG_KEYED_PROBLEM_BYTES, "the key has room for the copy");
static_assert(32 + (1 + LG_GEMM_OPERANDS) * (3 + LG_MAX_BATCH_AXES) <= LG_KEY_WORDS, "and for every word");

/* An operand that is part of the packed matrix keeps its place in it. */
static void keep_packed(lg_plan_key *key, keyed_gemm *to, const lg_gemm *p) {
    const linalg_tensor *whole = &p->packed->tensor;
    const linalg_dtype dtype = (linalg_dtype)lg_keep(key, whole->dtype);
    const int64_t k = lg_keep(key, whole->shape[0]);
    to->packed = (linalg_packed){.tensor = lg_packed_layout(dtype, k, lg_keep(key, whole->shape[1]))};
    to->packed.derived = lg_keep(key, p->packed->derived != NULL) ? LG_NOWHERE : NULL;
    to->packed.tensor.data = lg_imaginary_address(LG_OPERANDS, 0);
    to->problem.packed = &to->packed;
    for (int side = LG_A; side <= LG_B; side++) {
        const uint64_t offset = (uintptr_t)p->operand[side].data - (uintptr_t)whole->data;
        const bool is_inside = offset < (uint64_t)(whole->strides[1] * whole->shape[1] * lg_size_of(dtype));
        if (lg_keep(key, is_inside ? (int64_t)offset : -1) >= 0)
            to->problem.operand[side].data = lg_imaginary_address(LG_OPERANDS, (int64_t)offset);
    }
}

static void make_key(const lg_problem *problem, lg_plan_key *key) {
    lg_gemm *p = (lg_gemm *)problem;
    keyed_gemm *keyed = (keyed_gemm *)key->copy;
    lg_gemm *to = &keyed->problem;
    *to = (lg_gemm){.op = (linalg_operator)lg_keep(key, p->op), .epilogue = {.affine = {{1}, {1}}, .output = {1}}};
    to->scratch_cap = lg_keep(key, p->scratch_cap);
    to->batch_invariant = lg_keep(key, p->batch_invariant);
    to->input = (linalg_dtype)lg_keep(key, p->input);
    to->b_input = (linalg_dtype)lg_keep(key, p->b_input);
    to->output = (linalg_dtype)lg_keep(key, p->output);
    to->precision = (linalg_precision)lg_keep(key, p->precision);
    to->m = lg_keep(key, p->m);
    to->n = lg_keep(key, p->n);
    to->k = lg_keep(key, p->k);
    to->alpha = lg_keep_scalar(key, p->alpha);
    to->beta = lg_keep_scalar(key, p->beta);
    to->epilogue.bias_dtype = (linalg_dtype)lg_keep(key, p->epilogue.bias_dtype);
    to->epilogue.activation = (linalg_activation)lg_keep(key, p->epilogue.activation);
    for (int side = LG_A; side <= LG_B; side++)
        to->epilogue.affine[side].zero_point = (int32_t)lg_keep(key, p->epilogue.affine[side].zero_point != 0);
    to->vectors = (unsigned)lg_keep(key, p->vectors);
    lg_keep_operands(key, lg_gemm_operands(to), lg_gemm_operands(p), LG_MATRIX_OPERANDS | p->vectors);
    if (lg_keep(key, p->c.data == p->d.data)) /* even in a query, where both may be NULL */
        to->d.data = to->c.data;
    if (lg_keep(key, p->packed != NULL))
        keep_packed(key, keyed, p);
}

static const char *propose(const lg_route *route, const lg_problem *problem, lg_search *search) {
    const lg_gemm_route *r = (const lg_gemm_route *)route;
    const lg_gemm *p = (const lg_gemm *)problem;
    if (!r->fuses && lg_has_epilogue(p))
        return "it has no epilogue of its own";
    if (!r->mixes && lg_mixes_inputs(p))
        return "its inputs must have one dtype";
    if (p->batch_invariant && !lg_sums_integers(p) && !(r->invariant && r->invariant(p, search->target)))
        return "its bits are not the batch-invariant ones";
    return r->propose(p, search);
}

static linalg_status run(const lg_route *route, linalg_context *ctx, const lg_problem *problem) {
    return ((const lg_gemm_route *)route)->run(ctx, (const lg_gemm *)problem);
}

static bool serves(const lg_route *route, linalg_operator op) {
    (void)route, (void)op;
    return true;
}

static double flops(const lg_problem *problem) {
    return lg_gemm_flops((const lg_gemm *)problem);
}

static double bytes(const lg_problem *problem) {
    return lg_gemm_bytes((const lg_gemm *)problem);
}

/* INT8 weights are widened in registers, as 16-bit floats are. */
static linalg_dtype kernel_dtype(const lg_problem *problem) {
    return lg_has_int8_weights((const lg_gemm *)problem) ? LINALG_F16 : problem->input;
}

const lg_family lg_gemm_family = {make_key, propose, run, serves, flops, bytes, kernel_dtype};
