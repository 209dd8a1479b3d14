/* The canonical form of the solvers' problems, which normalize.h describes. */
#include "core/normalize.h"
#include "solvers/signature.h"

static void turn(lg_problem *p, int operand) {
    *lg_matrix_of(p, operand) = lg_transposed(*lg_matrix_of(p, operand));
}

/* The same for the transpose of A. */
static void turn_all(lg_problem *p) {
    const int64_t m = p->m;
    p->m = p->n;
    p->n = m;
    turn(p, LG_A);
    turn(p, LG_D);
    turn(p, LG_SECOND);
}

static void apply_from_the_left(lg_problem *p) {
    const linalg_triangle given = p->triangle;
    const bool transposed = given.transpose != given.right;
    if (given.right) {
        turn(p, LG_B);
        turn(p, LG_D);
    }
    if (transposed)
        turn(p, LG_A);
    p->triangle = (linalg_triangle){.upper = given.upper != transposed, .unit_diagonal = given.unit_diagonal};
}

/* Its vectors become columns, and a wide matrix a tall one. */
static void normalize_gesvd(lg_problem *p) {
    turn(p, LG_SECOND);
    if (p->m >= p->n)
        return;
    const lg_matrix u = p->d;
    const lg_matrix v = *lg_matrix_of(p, LG_SECOND);
    turn_all(p);
    p->d = v;
    *lg_matrix_of(p, LG_SECOND) = u;
    p->triangle.transpose = true;
}

static void orient(lg_problem *p) {
    switch (p->op) {
    case LINALG_TRMM:
    case LINALG_TRSM: apply_from_the_left(p); break;
    case LINALG_SYRK:
    case LINALG_POTRF:
    case LINALG_POTRI:
    case LINALG_POTRS:
        if (p->triangle.upper || p->triangle.transpose)
            turn(p, LG_A);
        if (p->triangle.upper && p->op == LINALG_POTRF)
            turn(p, LG_D);
        p->triangle = (linalg_triangle){0};
        break;
    case LINALG_GELQF:
        turn_all(p);
        p->op = LINALG_QR;
        break;
    case LINALG_SYEVD: turn(p, LG_D); break;
    case LINALG_GESVD: normalize_gesvd(p); break;
    default: break;
    }
}

/* Systems that share A are one system with more right-hand sides. */
static bool fold_into_sides(lg_problem *p, int axis) {
    const bool foldable = lg_has_right_hand_sides(p->op) && !lg_has(p, LG_INFO) && p->a.batch_strides[axis] == 0 &&
                          lg_matrix_in(p, LG_PIVOTS)->batch_strides[axis] == 0 &&
                          lg_continues(&p->b, axis, p->k, p->b.column_stride) &&
                          lg_continues(&p->d, axis, p->k, p->d.column_stride);
    if (foldable && p->k == 1) {
        p->b.column_stride = p->b.batch_strides[axis];
        p->d.column_stride = p->d.batch_strides[axis];
    }
    p->k *= foldable ? p->batch.shape[axis] : 1;
    return foldable;
}

/* Only info and the determinants have elements. */
static void drop_empty_operands(lg_problem *p) {
    p->m = p->n = p->k = 0;
    if (p->op != LINALG_DET && p->op != LINALG_SLOGDET) {
        p->op = LINALG_POTRF;
        p->optional = 1U << LG_A | 1U << LG_D | 1U << LG_INFO;
        p->triangle = (linalg_triangle){0};
    }
}

void lg_normalize_solver(lg_problem *p) {
    if (p->input != LINALG_F64) {
        p->alpha = (float)p->alpha;
        p->beta = (float)p->beta;
    }
    orient(p);
    if (p->alpha == 0 && p->op != LINALG_SYRK) {
        *p = lg_product_of(p, (lg_product){p->n, p->k, 0, p->d, p->d, p->d, 0, 0});
        lg_gemm_normalize(p);
        return;
    }
    if (p->alpha == 0)
        p->k = 0;
    if (lg_rank(p) == 0)
        drop_empty_operands(p);
    lg_simplify_batch(p, fold_into_sides);
    for (int operand = LG_A; operand <= LG_SECOND; operand++) {
        const lg_shape shape = lg_shape_of(p, operand);
        lg_settle_unit_axes(lg_matrix_of(p, operand), shape.rows, shape.columns);
    }
}
