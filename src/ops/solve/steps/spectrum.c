/* The steps of syevd, and of each method for the SVD. */
#include "ops/solve/steps/blocks.h"

static void multiply(driver *d, block x, double alpha, lg_matrix left, block right, double beta) {
    lg_step step = step_with(d, LG_MULTIPLY, left, x, (linalg_triangle){0});
    step.m = x.rows;
    step.n = x.columns;
    step.k = right.rows;
    step.u = right.matrix;
    step.alpha = alpha;
    step.beta = beta;
    take_step(d, step);
}

/* Returns the eigenvectors of x^T x, for x in double. Negating makes the `squares` of its singular values descend. */
static block decompose_square(driver *d, block x, block squares, bool vectors) {
    const block square = scratch_in(d, LINALG_F64, callers(d, LG_SECOND, x.columns, x.columns), BY_COLUMNS);
    multiply(d, square, -1, lg_transposed(x.matrix), x, 0);
    lg_step step = step_on(d, LG_SYEVD, square);
    step.m = step.n;
    step.a = x.matrix; /* for an engine that reviews its method */
    step.k = x.rows;
    step.values = squares.matrix.data;
    step.vectors = vectors;
    take_step(d, step);
    return square;
}

/* Double has over twice float's digits, so the roots of the eigenvalues of x^T x are as good as float needs,
   unless x is badly conditioned. `v` may be absent. */
static void find_right_vectors(driver *d, block x, block values, block v) {
    const block wide = scratch_in(d, LINALG_F64, x, BY_COLUMNS);
    const block squares = scratch_in(d, LINALG_F64, values, BY_COLUMNS);
    copy(d, wide, x, LG_WHOLE);
    const block vectors = decompose_square(d, wide, squares, v.matrix.data != NULL);
    lg_transfer rooting = transfer_of(d, values, squares, LG_WHOLE, LG_LEAVE);
    rooting.roots = true;
    ACT(d, transfer, &rooting);
    if (v.matrix.data)
        copy(d, v, vectors, LG_WHOLE);
}

/* The columns of x v descend in length, and are orthogonal to within roundoff of the longest. So their R is diagonal to
   within the same, and their Q is u whatever the rank. */
static void find_left_vectors(driver *d, block x, block v, block u) {
    multiply(d, u, 1, x.matrix, v, 0);
    lg_step step = step_on(d, LG_GEQRF, u);
    step.values = values_of(d).matrix.data;
    take_step(d, step);
    lg_matrix diagonal = u.matrix;
    diagonal.column_stride += diagonal.row_stride;
    ACT(d, sign, &(lg_signing){diagonal, v.matrix, d->dtype, 1, v.rows, v.columns, x.count});
    step.kind = LG_ORGQR;
    take_step(d, step);
}

/* One step of Newton's iteration towards orthonormal columns. `square` is overwritten. */
static void polish(driver *d, block to, block from, block square) {
    multiply(d, square, 1, lg_transposed(from.matrix), from, 0);
    copy(d, to, from, LG_WHOLE);
    multiply(d, to, -0.5, from.matrix, square, 1.5);
}

/* The eigenvectors of x^T x leave the columns of x so nearly orthogonal that Jacobi's method needs few sweeps. cuSOLVER
   gains nothing from that on a square matrix, so the result gets a row of zeros. `start` receives them. */
static block turned_by_eigenvectors(driver *d, block x, block values, block start, block spare) {
    const block square = decompose_square(d, x, values, true);
    block taller = x;
    taller.rows++;
    taller = scratch_like(d, taller, BY_COLUMNS);
    fill(d, taller, LG_ZEROS);
    polish(d, start, square, spare);
    block turned = taller;
    turned.rows = x.rows;
    multiply(d, turned, 1, x.matrix, start, 0);
    return taller;
}

/* Both methods lose some orthogonality, which polishing restores. */
static void rotate(driver *d, lg_step step, block x, block values, block u, block v) {
    const bool starts = d->engine.svd_method == LG_SVD_BY_GRAM_AND_JACOBI;
    const block like_v = callers(d, LG_SECOND, x.columns, x.columns);
    const block start = scratch_like(d, like_v, BY_COLUMNS);
    const block rotations = scratch_like(d, like_v, BY_COLUMNS);
    const block turned = starts ? turned_by_eigenvectors(d, x, values, start, rotations) : x;
    block left = scratch_like(d, turned, BY_COLUMNS);
    step.kind = LG_GESVDJ;
    step.m = turned.rows;
    step.x = turned.matrix;
    step.u = left.matrix;
    step.v = rotations.matrix;
    take_step(d, step);
    if (!step.vectors)
        return;
    block right = start; /* in the memory of x, which is done with */
    right.matrix.data = x.matrix.data;
    starts ? multiply(d, right, 1, start.matrix, rotations, 0) : copy(d, right, rotations, LG_WHOLE);
    left.rows = x.rows;
    polish(d, u, left, start);
    polish(d, rotations, right, start);
    copy(d, v, rotations, LG_WHOLE);
}

void lg_drive_spectrum(driver *d, block a) {
    const lg_solver *p = d->p;
    const bool singular = p->op == LINALG_GESVD;
    const bool vectors = lg_has(p, LG_D);
    const block outs[] = {callers(d, LG_D, p->m, p->n), callers(d, LG_SECOND, p->n, p->n)};
    const block x = singular ? scratch_like(d, a, BY_COLUMNS) : workable(d, outs[0], BY_COLUMNS);
    const block u = singular && vectors ? workable(d, outs[0], BY_COLUMNS) : x;
    const block v = singular && vectors ? workable(d, outs[1], BY_ROWS) : (block){0};
    const block values = values_of(d);
    inspect(d, a, singular ? LG_WHOLE : LG_LOWER);
    take_in(d, x, a, singular ? LG_WHOLE : LG_LOWER, 1);
    const lg_svd_method method = singular ? d->engine.svd_method : LG_SVD_IN_ONE_STEP;
    if (!singular && d->engine.needs_swaps)
        d->pivots = carve(d, x.count * (p->n + 1) * (int64_t)sizeof(int32_t));
    lg_step step = step_on(d, singular ? LG_GESVD : LG_SYEVD, x);
    step.u = u.matrix;
    step.v = v.matrix;
    step.values = values.matrix.data;
    step.vectors = vectors;
    if (method == LG_SVD_IN_ONE_STEP)
        take_step(d, step);
    else if (method == LG_SVD_BY_GRAM)
        find_right_vectors(d, x, values, v);
    else
        rotate(d, step, x, values, u, v);
    judge(d, (lg_matrix){0});
    give_out(d, callers(d, LG_VALUES, p->n, 1), values, LG_WHOLE, -1);
    if (!vectors)
        return;
    if (method == LG_SVD_BY_GRAM)
        find_left_vectors(d, x, v, u);
    const block *leader = singular && !p->triangle.transpose ? &v : &u;
    const block *follower = leader == &u ? &v : &u;
    ACT(d, sign,
        &(lg_signing){leader->matrix, follower->matrix, d->dtype, leader->rows, follower->rows, p->n, x.count,
                      p->input != LINALG_F64});
    give_out(d, outs[0], u, LG_WHOLE, 0);
    if (singular)
        give_out(d, outs[1], v, LG_WHOLE, 0);
}
