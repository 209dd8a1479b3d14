#include "ops/solve/validate.h"

#include "base/tensor.h"

#include <inttypes.h>
#include <math.h>

/* Pivots and info are 32-bit, and so are the vendors' sizes. */
#define LARGEST_SIDE (INT32_MAX - 1)

static const lg_operand operands[] = {LG_A, LG_B, LG_D, LG_SECOND, LG_VALUES, LG_PIVOTS, LG_INFO, LG_FOUND_RANK};

const linalg_tensor **lg_tensor_in(linalg_call *call, int operand) {
    switch (operand) {
    case LG_A: return &call->a;
    case LG_B: return &call->b;
    case LG_C: return &call->c;
    case LG_D: return &call->out;
    case LG_SECOND: return &call->second;
    case LG_VALUES: return &call->values;
    case LG_PIVOTS: return &call->pivots;
    case LG_INFO: return &call->info;
    default: return &call->rank;
    }
}

static linalg_status check_settings(const linalg_call *call) {
    static const char *const names[] = {
        "triangle.upper", "triangle.right", "triangle.transpose", "triangle.unit_diagonal", "alpha", "beta", "rcond"};
    const linalg_triangle t = call->triangle;
    const bool set[] = {t.upper,
                        t.right,
                        t.transpose,
                        t.unit_diagonal,
                        call->alpha && *call->alpha != 1,
                        call->beta && *call->beta != 0,
                        lg_sets_rcond(call)};
    for (int i = 0; i < LG_COUNT(set); i++)
        if (set[i] && !(lg_operators[call->op].settings >> i & 1))
            return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s is set; expected it not to be, for %s", names[i],
                           lg_operators[call->op].name);
    if (call->rcond && isnan(*call->rcond))
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "rcond is NaN; expected a number, or a negative one for the default");
    if (call->op == LINALG_GESVD && !call->out != !call->second)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "only one of u and vt is NULL; expected both or neither");
    return LINALG_OK;
}

/* Adds the operand to the problem's set, if it is there. */
static linalg_status check_descriptor(const linalg_tensor *tensor, int operand, linalg_device device,
                                      lg_description *p) {
    static const char *const fields[LG_OPERANDS] = {"a",      "b",      NULL,   "out", [LG_SECOND] = "second",
                                                    "values", "pivots", "info", "rank"};
    const lg_slot *slot = lg_slot_of(p, operand);
    if (tensor && !slot->name)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s is set; expected NULL for %s", fields[operand],
                       lg_operators[p->op].name);
    if (!slot->name || (!tensor && slot->optional))
        return LINALG_OK;
    LG_TRY(lg_check_descriptor(tensor, slot->name, slot->axes));
    LG_TRY(lg_check_device(tensor, slot->name, device));
    const linalg_dtype dtype = tensor->dtype; // NOLINT(clang-analyzer-core.NullDereference): NULL has been refused
    if (operand == LG_A && !(LG_DTYPE(dtype) & LG_FLOATS))
        return LG_FAIL(LINALG_DTYPE_MISMATCH, "%s has dtype %s; expected f16, bf16, f32 or f64", slot->name,
                       linalg_dtype_name(dtype));
    if (operand == LG_A)
        p->input = p->b_input = p->output = dtype;
    if (dtype != lg_dtype_of(p, operand))
        return LG_FAIL(LINALG_DTYPE_MISMATCH, "%s has dtype %s; expected %s", slot->name, linalg_dtype_name(dtype),
                       linalg_dtype_name(lg_dtype_of(p, operand)));
    p->operands |= 1U << operand;
    return LINALG_OK;
}

linalg_status lg_take_solver_sizes(const linalg_call *call, lg_description *p) {
    const bool turned = p->op == LINALG_SYRK && p->triangle.transpose;
    p->m = lg_size_from_end(call->a, !turned);
    p->n = lg_size_from_end(call->a, p->op == LINALG_SYRK ? !turned : 0);
    p->k = p->op == LINALG_SYRK    ? lg_size_from_end(call->a, turned)
           : p->op == LINALG_ORGQR ? lg_size_from_end(call->values, 0)
           : call->b               ? lg_size_from_end(call->b, p->triangle.right)
                                   : 0;
    const char *name = lg_slot_of(p, LG_A)->name;
    if (p->m != p->n && !lg_is_rectangular(p->op))
        return LG_FAIL(LINALG_SHAPE_MISMATCH, "%s has shape %s; expected square matrices", name,
                       lg_shape_text(call->a).chars);
    if (p->op == LINALG_ORGQR && (p->m < p->n || p->k > p->n))
        return LG_FAIL(
            LINALG_SHAPE_MISMATCH,
            "%s has shape %s and tau %s; expected at least as many rows as columns, and no more of tau than columns",
            name, lg_shape_text(call->a).chars, lg_shape_text(call->values).chars);
    if (lg_max(p->m, p->n) > LARGEST_SIDE)
        return LG_FAIL(LINALG_UNSUPPORTED, "%s has shape %s; expected sides below 2^31 - 1", name,
                       lg_shape_text(call->a).chars);
    return LINALG_OK;
}

/* Inputs broadcast to the batch, and outputs have its shape. */
static linalg_status check_shape(const linalg_tensor *tensor, int operand, const lg_description *p) {
    const lg_slot *slot = lg_slot_of(p, operand);
    const lg_shape shape = lg_shape_of(p, operand);
    linalg_tensor wanted = {.ndim = (int)lg_min(p->batch.axes + slot->axes, LINALG_MAX_DIMS)};
    bool fits = true;
    for (int from_end = 0; from_end < lg_max(wanted.ndim, tensor->ndim); from_end++) {
        const int axis = from_end - slot->axes;
        const int64_t size = axis == -1             ? shape.rows
                             : axis == -2           ? shape.columns
                             : axis < p->batch.axes ? p->batch.shape[axis]
                                                    : 1;
        const int64_t given = lg_size_from_end(tensor, from_end);
        fits = fits && (given == size || (given == 1 && axis >= 0 && !slot->written));
        if (from_end < wanted.ndim)
            wanted.shape[wanted.ndim - 1 - from_end] = size;
    }
    return fits ? LINALG_OK
                : LG_FAIL(LINALG_SHAPE_MISMATCH, "%s has shape %s; expected %s%s", slot->name,
                          lg_shape_text(tensor).chars, lg_shape_text(&wanted).chars,
                          slot->written || p->batch.axes == 0 ? "" : ", or batch axes that broadcast to that");
}

/* From the first output. */
static linalg_status take_batch(linalg_call *call, lg_description *p) {
    const lg_operand first = lg_has(p, LG_D) ? LG_D : lg_has(p, LG_SECOND) ? LG_SECOND : LG_VALUES;
    const linalg_tensor *tensor = *lg_tensor_in(call, first);
    const lg_slot *slot = lg_slot_of(p, first);
    p->batch.axes = tensor->ndim - slot->axes;
    if (p->batch.axes > LG_MAX_BATCH_AXES)
        return LG_FAIL(LINALG_SHAPE_MISMATCH, "%s has shape %s; expected at most %d batch axes", slot->name,
                       lg_shape_text(tensor).chars, LG_MAX_BATCH_AXES);
    for (int axis = 0; axis < p->batch.axes; axis++)
        p->batch.shape[axis] = lg_size_from_end(tensor, axis + slot->axes);
    return LINALG_OK;
}

linalg_status lg_describe_solver(linalg_call *call, linalg_device device, lg_description *problem) {
    LG_TRY(check_settings(call));
    lg_description *p = problem;
    *p = (lg_description){.op = call->op,
                          .alpha = call->alpha ? *call->alpha : 1,
                          .beta = call->beta ? *call->beta : 0,
                          .rcond = call->rcond ? *call->rcond : -1,
                          .triangle = call->triangle,
                          .lapack_info = call->lapack_info};
    for (int i = 0; i < LG_COUNT(operands); i++)
        LG_TRY(check_descriptor(*lg_tensor_in(call, operands[i]), operands[i], device, p));
    LG_TRY(lg_take_solver_sizes(call, p));
    LG_TRY(take_batch(call, p));
    for (int i = 0; i < LG_COUNT(operands); i++)
        if (lg_has(p, operands[i])) {
            const linalg_tensor *tensor = *lg_tensor_in(call, operands[i]);
            LG_TRY(check_shape(tensor, operands[i], p));
            lg_describe(tensor, lg_slot_of(p, operands[i])->axes, false, p->batch.axes, &p->operand[operands[i]]);
        }
    return LINALG_OK;
}

static bool is_touched(const lg_description *p, int operand) {
    if (!lg_has(p, operand) || (p->alpha == 0 && !lg_slot_of(p, operand)->written))
        return false;
    const lg_shape shape = lg_shape_of(p, operand);
    return shape.rows > 0 && shape.columns > 0;
}

linalg_status lg_check_solver_memory(linalg_call *call, const lg_description *problem) {
    const lg_description *p = problem;
    lg_operand touched[LG_COUNT(operands)];
    int count = 0;
    for (int i = 0; i < LG_COUNT(operands) && !lg_is_empty(p); i++)
        if (is_touched(p, operands[i]))
            touched[count++] = operands[i];
    for (int i = 0; i < count; i++) {
        const linalg_tensor *x = *lg_tensor_in(call, touched[i]);
        const lg_slot *slot = lg_slot_of(p, touched[i]);
        LG_TRY(slot->written ? lg_check_output(x, slot->name) : lg_check_data(x, slot->name));
        for (int j = 0; j < i; j++) {
            const lg_slot *earlier = lg_slot_of(p, touched[j]);
            if ((slot->written || earlier->written) && !lg_replaces(p, touched[i], touched[j]))
                LG_TRY(lg_check_apart(x, slot->name, *lg_tensor_in(call, touched[j]), earlier->name));
        }
    }
    return LINALG_OK;
}
