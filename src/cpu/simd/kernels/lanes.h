/* The solvers' kernel for a vector of matrices at a time, in the unit that the including file has defined. */
#ifndef LG_CPU_SIMD_KERNELS_LANES_H
#define LG_CPU_SIMD_KERNELS_LANES_H

#include "cpu/simd/kernels/lanes_transposes.h"

#include "cpu/simd/isa.h"
#include "cpu/simd/kernels/lanes_arithmetic.h"
#include "ops/solve/team_reflectors.h"
#include "ops/solve/team_spectra.h"

#include "cpu/simd/kernels/lanes_elimination.h"

typedef struct {
    const lg_solver *p;
    real *storage[LG_LANES_MATRICES], *vectors;
    int32_t *places[LG_LANES_MATRICES];
    int64_t first; /* of the matrices in the lanes */
    int matrices;
    lookahead *ahead;
} job;

static bool next_matrices(job *j) {
    j->first += j->matrices;
    j->matrices = (int)lg_min(LANES, j->p->batch.shape[0] - j->first);
    aim_lookahead(j->ahead, j->p, j->first + LANES);
    return j->matrices > 0;
}

static void gather(const job *j, const window *from, real *to) {
    move(true, from, j->first, j->matrices, to, j->ahead);
}

static void scatter(const job *j, const window *to, real *from) {
    move(false, to, j->first, j->matrices, from, j->ahead);
}

static window rows_of(const job *j, const lg_matrix *operand, lane_matrix x, int table) {
    return window_of(operand, j->p->input, x.rows, x.columns, x.pitch, 1, j->places[table]);
}

/* Returns 1 in each lane, or NaN where the matrix has failed. */
static real report(const job *j, const findings *found) {
    real factor = splat(1);
    if (lg_has(j->p, LG_INFO) || any_lane(found->unsound | (found->first_bad > splat(0))))
        for (int lane = 0; lane < j->matrices; lane++)
            if (lg_report(j->p, j->first + lane, (int)found->first_bad[lane], found->unsound[lane]))
                factor[lane] = NAN;
    return factor;
}

static void run_syrk(job *j) {
    const lg_solver *p = j->p;
    const lane_matrix a = {j->storage[0], (int)p->n, (int)p->k, (int)p->k};
    const lane_matrix c = {j->storage[1], a.rows, a.rows, a.rows};
    const window windows[] = {rows_of(j, &p->a, a, 0), rows_of(j, &p->d, c, 1)};
    while (next_matrices(j)) {
        gather(j, &windows[0], a.first);
        if (p->beta != 0)
            gather(j, &windows[1], c.first);
        for (int row = 0; row < c.rows; row++)
            for (int column = 0; column <= row; column++)
                row_of(c, row)[column] = splat(p->alpha) * dot(row_of(a, row), 1, row_of(a, column), 0, 1, a.columns) +
                                         (p->beta != 0 ? splat(p->beta) * row_of(c, row)[column] : splat(0));
        mirror(c);
        scatter(j, &windows[1], c.first);
    }
}

static void read_pivots(const job *j, findings *found) {
    for (int k = 0; k < j->p->n; k++)
        for (int lane = 0; lane < LANES; lane++) {
            const int32_t given = *lg_integer_at(&j->p->pivots, j->first + lg_min(lane, j->matrices - 1), k);
            const bool possible = given >= 1 && given <= j->p->n;
            found->unsound[lane] |= -!possible;
            j->vectors[k][lane] = (unit)(possible ? given - 1 : k);
        }
}

static void write_pivots_or_determinants(const job *j, lane_matrix a, real scale, const findings *found) {
    const lg_solver *p = j->p;
    for (int lane = 0; lane < j->matrices; lane++) {
        lg_determinant determinant = {1, 0};
        for (int k = 0; k < lg_rank(p); k++) {
            const int pivot = found->unsound[lane] ? k : (int)j->vectors[k][lane];
            if (p->op == LINALG_GETRF)
                *lg_integer_at(&p->pivots, j->first + lane, k) = pivot + 1;
            else
                lg_multiply_determinant(&determinant, pivot == k ? row_of(a, k)[k][lane] : -row_of(a, k)[k][lane]);
        }
        if (p->op != LINALG_GETRF)
            lg_put_determinant(p, j->first + lane, determinant, scale[lane], found->unsound[lane]);
    }
}

/* Returns what the results must be multiplied by. */
static real factor(const job *j, lane_matrix a) {
    const lg_solver *p = j->p;
    findings found = {0};
    real scale = splat(1);
    if (lg_is(p, LG_TRIANGULAR))
        return splat(p->alpha);
    if (p->op == LINALG_POTRF) {
        factor_cholesky(a, &found, j->ahead);
        return report(j, &found);
    }
    const real largest = inspect(a, lg_is(p, LG_FROM_CHOLESKY), &found);
    if (lg_is(p, LG_THROUGH_LU) && any_lane((largest < splat(0x1p-60)) | (largest > splat(0x1p60)))) {
        for (int lane = 0; lane < LANES; lane++)
            scale[lane] = (unit)lg_scale_for_elimination(largest[lane], IN_DOUBLE);
        scale_matrix(a, scale);
    }
    if (lg_is(p, LG_FROM_LU))
        read_pivots(j, &found);
    else if (!lg_is(p, LG_FROM_CHOLESKY))
        factor_lu(a, j->vectors, j->ahead);
    for (int k = 0; k < lg_rank(p); k++)
        note_bad_pivots(&found, row_of(a, k)[k] == splat(0), k);
    if (lg_is(p, LG_OP(GETRF) | LG_DETERMINANTS))
        write_pivots_or_determinants(j, a, scale, &found);
    return report(j, &found) * scale;
}

/* The identity with its rows swapped. The last row follows each column's 1 until it is written itself. */
static void set_permutation(const job *j, lane_matrix x, int swaps) {
    real *places = row_of(x, x.rows - 1);
    real index = splat(0);
    for (int column = 0; column < x.columns; column++, index += splat(1))
        places[column] = index;
    index = splat(0);
    for (int k = 0; k < swaps; k++, index += splat(1)) {
        const real other = j->vectors[k];
        for (int column = 0; column < x.columns; column++)
            places[column] = pick(places[column] == index, other, pick(places[column] == other, index, places[column]));
    }
    index = splat(0);
    for (int row = 0; row < x.rows; row++, index += splat(1))
        for (int column = 0; column < x.columns; column++)
            row_of(x, row)[column] = pick(places[column] == index, splat(1), splat(0));
}

static void solve(const job *j, lane_matrix a, lane_matrix x) {
    const lg_solver *p = j->p;
    const bool cholesky = lg_is(p, LG_FROM_CHOLESKY);
    const bool turned = p->triangle.transpose;
    if (lg_is(p, LG_TRIANGULAR)) {
        substitute(a, x, (sweep){p->triangle.upper, false, p->triangle.unit_diagonal, p->op == LINALG_TRMM});
        return;
    }
    if (lg_is(p, LG_INVERSES))
        set_permutation(j, x, cholesky ? 0 : x.rows);
    for (int k = 0; k < x.rows && !cholesky && !turned && !lg_is(p, LG_INVERSES); k++)
        swap_rows(x, k, j->vectors[k], 0);
    substitute(a, x, (sweep){false, turned, !cholesky && !turned});
    substitute(a, x, (sweep){true, cholesky || turned, turned});
    for (int k = x.rows - 1; k >= 0 && turned; k--)
        swap_rows(x, k, j->vectors[k], 0);
    if (p->op == LINALG_POTRI)
        mirror(x);
}

static void run_elimination(job *j) {
    const lg_solver *p = j->p;
    const lane_matrix a = {j->storage[0], (int)p->m, (int)p->n, (int)p->n | 1};
    const int64_t sides = lg_sides_of(p);
    const int width = (int)lg_min(sides, lg_lanes_sides(p));
    lane_matrix x = {j->storage[1], a.rows, width, (int)lg_round_up(width, AT_ONCE) | 1};
    const bool gives_factor = lg_is(p, LG_OP(POTRF) | LG_OP(GETRF));
    window windows[] = {rows_of(j, &p->a, a, 0), rows_of(j, &p->d, gives_factor ? a : x, 1),
                        lg_has(p, LG_B) ? rows_of(j, &p->b, x, 2) : (window){0}};
    memset(x.first, 0, sizeof(real) * (size_t)(x.rows * x.pitch));
    while (next_matrices(j)) {
        gather(j, &windows[0], a.first);
        const real scale = factor(j, a);
        if (gives_factor) {
            scale_matrix(a, scale);
            scatter(j, &windows[1], a.first);
        }
        for (int64_t column = 0; column < sides; column += width) {
            if (width < sides) {
                const lg_matrix parts[] = {lg_block_of(p->d, p->input, 0, column),
                                           lg_block_of(p->b, p->input, 0, column)};
                x.columns = (int)lg_min(width, sides - column);
                windows[1] = rows_of(j, &parts[0], x, 1);
                windows[2] = rows_of(j, &parts[1], x, 2);
            }
            gather(j, &windows[2], x.first);
            solve(j, a, x);
            scale_matrix(x, scale);
            scatter(j, &windows[1], x.first);
        }
    }
}

/* Puts each lane's rows where `places` says, into `to`. */
static void sort_lines(lane_matrix to, lane_matrix from, const real *places, int matrices) {
    for (int line = 0; line < from.rows; line++)
        for (int lane = 0; lane < matrices; lane++) {
            unit *target = (unit *)row_of(to, (int)places[line][lane]) + lane;
            const unit *source = (const unit *)row_of(from, line) + lane;
            for (int64_t i = 0; i < from.columns; i++)
                target[i * LANES] = source[i * LANES];
        }
}

static void write_r(const job *j, lane_matrix a, lane_matrix spare, const window *to, real scale) {
    for (int line = 0; line < a.rows; line++)
        for (int i = 0; i < lg_rank(j->p); i++)
            row_of(spare, line)[i] = (i <= line ? row_of(a, line)[i] : splat(0)) * scale;
    scatter(j, to, spare.first);
}

static void write_sorted(const job *j, lane_matrix x, const real *places, const window *to, real scale) {
    lane_matrix sorted = x;
    sorted.first = j->storage[2];
    sort_lines(sorted, x, places, j->matrices);
    scale_matrix(sorted, scale);
    scatter(j, to, sorted.first);
}

static void run_orthogonal(job *j) {
    const lg_solver *p = j->p;
    const int rank = (int)lg_rank(p);
    const bool vectors = lg_has(p, LG_D);
    int last[2];
    workspace s = {(int)p->m, (int)p->n, (int)p->m | 1, (int)p->n | 1, j->storage[0], j->storage[1], .last = last};
    place_vectors(&s, j->vectors);
    const lane_matrix a = {s.a, s.n, s.m, s.pitch};
    const lane_matrix left = {s.a, rank, s.m, s.pitch};
    const lane_matrix right = {s.right, s.n, rank, rank | 1};
    const window windows[] = {
        window_of(&p->a, p->input, s.m, s.n, 1, s.pitch, j->places[0]),
        window_of(&p->d, p->input, s.m, vectors ? rank : 0, 1, s.pitch, j->places[1]),
        window_of(&p->second, p->input, rank, lg_has(p, LG_SECOND) ? s.n : 0, 1, right.pitch, j->places[2])};
    memset(j->storage[2], 0, sizeof(real) * (size_t)(s.n * s.pitch));
    memset(j->vectors, 0, sizeof(real) * (size_t)lg_team_vectors(s.m, s.n));
    while (next_matrices(j)) {
        gather(j, &windows[0], s.a);
        real scale = reduce(&alone, &s, p->op);
        if (p->op == LINALG_QR)
            write_r(j, a, right, &windows[2], scale);
        scale += complete(&alone, &s, p->op, vectors, p->triangle.transpose);
        const real validity = report(j, &(findings){splat(0), scale * splat(0) != splat(0)});
        if (p->op == LINALG_QR) {
            scale_matrix(left, validity);
            scatter(j, &windows[1], s.a);
            continue;
        }
        for (int lane = 0; lane < j->matrices; lane++)
            for (int i = 0; i < rank; i++)
                lg_put(&p->values, p->input, j->first + lane, (int)s.beside[i][lane],
                       s.diagonal[i][lane] * scale[lane]);
        for (int side = 0; vectors && side <= (p->op == LINALG_GESVD); side++)
            write_sorted(j, side ? right : left, s.beside, &windows[1 + side], validity);
    }
}

void KERNEL(lanes, KIND)(const lg_solver *piece, char *scratch) {
    const int64_t size = lg_lanes_matrix_size(piece);
    lookahead ahead = lookahead_for(piece);
    job j = {.p = piece, .ahead = &ahead, .vectors = (real *)scratch + LG_LANES_MATRICES * size};
    for (int i = 0; i < LG_LANES_MATRICES; i++) {
        j.storage[i] = (real *)scratch + i * size;
        j.places[i] = (int32_t *)(j.vectors + lg_team_vectors(piece->m, piece->n)) + i * size;
    }
    (piece->op == LINALG_SYRK ? run_syrk : lg_is(piece, LG_ORTHOGONAL) ? run_orthogonal : run_elimination)(&j);
}

#endif
