#include "ops/solve/normalize.h"

#include <float.h>

void lg_solver_described(const lg_description *call, int64_t scratch_cap, lg_solver *problem) {
    lg_solver *p = problem;
    p->head = (lg_problem){call->op, call->input, 0, 0, scratch_cap};
    p->m = call->m;
    p->n = call->n;
    p->k = call->k;
    p->batch = call->batch;
    p->alpha = call->alpha;
    p->beta = call->beta;
    p->rcond = call->rcond;
    p->triangle = call->triangle;
    p->lapack_info = call->lapack_info;
    p->operands = call->operands;
    for (int i = 0; i < LG_COUNT(p->operand); i++)
        p->operand[i] = call->operand[lg_role_at(i)];
}

static void turn(lg_matrix *x) {
    *x = lg_transposed(*x);
}

/* The same for the transpose of A. */
static void turn_all(lg_solver *p) {
    const int64_t m = p->m;
    p->m = p->n;
    p->n = m;
    turn(&p->a);
    turn(&p->d);
    turn(&p->second);
}

static void apply_from_the_left(lg_solver *p) {
    const linalg_triangle given = p->triangle;
    const bool transposed = given.transpose != given.right;
    if (given.right) {
        turn(&p->b);
        turn(&p->d);
    }
    if (transposed)
        turn(&p->a);
    p->triangle = (linalg_triangle){.upper = given.upper != transposed, .unit_diagonal = given.unit_diagonal};
}

/* Its vectors become columns, and a wide matrix a tall one. */
static void normalize_gesvd(lg_solver *p) {
    turn(&p->second);
    if (p->m >= p->n)
        return;
    const lg_matrix u = p->d;
    const lg_matrix v = p->second;
    turn_all(p);
    p->d = v;
    p->second = u;
    p->triangle.transpose = true;
}

static void orient(lg_solver *p) {
    switch (p->op) {
    case LINALG_TRMM:
    case LINALG_TRSM: apply_from_the_left(p); break;
    case LINALG_SYRK:
    case LINALG_POTRF:
    case LINALG_POTRI:
    case LINALG_POTRS:
        if (p->triangle.upper || p->triangle.transpose)
            turn(&p->a);
        if (p->triangle.upper && p->op == LINALG_POTRF)
            turn(&p->d);
        p->triangle = (linalg_triangle){0};
        break;
    case LINALG_GELQF:
        turn_all(p);
        p->op = LINALG_QR;
        break;
    case LINALG_QR_COMPLETE: p->op = p->m <= p->n ? LINALG_QR : p->op; break;
    case LINALG_ORMQR:
        if (p->triangle.right) {
            turn(&p->b);
            turn(&p->d);
        }
        p->triangle = (linalg_triangle){.transpose = p->triangle.transpose != p->triangle.right};
        break;
    case LINALG_LSTSQ:
        p->rcond = p->rcond >= 0 ? p->rcond
                                 : (double)lg_max(p->m, p->n) * (p->input == LINALG_F64 ? DBL_EPSILON : FLT_EPSILON);
        break;
    case LINALG_SYEVD: turn(&p->d); break;
    case LINALG_GESVD: normalize_gesvd(p); break;
    default: break;
    }
}

/* Systems that share A are one system with more right-hand sides. */
static bool fold_into_sides(void *problem, int axis) {
    lg_solver *p = problem;
    const bool foldable = lg_has_right_hand_sides(p->op) && !lg_has(p, LG_INFO) && !lg_has(p, LG_FOUND_RANK) &&
                          p->values.batch_strides[axis] == 0 && p->a.batch_strides[axis] == 0 &&
                          p->pivots.batch_strides[axis] == 0 && lg_continues(&p->b, axis, p->k, p->b.column_stride) &&
                          lg_continues(&p->d, axis, p->k, p->d.column_stride);
    if (foldable && p->k == 1) {
        p->b.column_stride = p->b.batch_strides[axis];
        p->d.column_stride = p->d.batch_strides[axis];
    }
    p->k *= foldable ? p->batch.shape[axis] : 1;
    return foldable;
}

/* Only info and the determinants have elements. */
static void drop_empty_operands(lg_solver *p) {
    p->m = p->n = p->k = 0;
    if (p->op != LINALG_DET && p->op != LINALG_SLOGDET) {
        p->op = LINALG_POTRF;
        p->operands = 1U << LG_A | 1U << LG_D | 1U << LG_INFO;
        p->triangle = (linalg_triangle){0};
    }
}

void lg_solver_normalize(lg_solver *p) {
    if (p->input != LINALG_F64) {
        p->alpha = (float)p->alpha;
        p->beta = (float)p->beta;
    }
    orient(p);
    if (p->alpha == 0)
        p->k = 0;
    if (lg_rank(p) == 0 && !lg_is(p, LG_OP(QR_COMPLETE) | LG_OP(ORMQR) | LG_OP(LSTSQ)))
        drop_empty_operands(p);
    lg_simplify_batch(lg_solver_operands(p), fold_into_sides, p);
    for (int i = 0; lg_role_at(i) <= LG_SECOND; i++) {
        const lg_shape shape = lg_shape_of(p, lg_role_at(i));
        lg_settle_unit_axes(&p->operand[i], shape.rows, shape.columns);
    }
}
