#include "ops/gemm/pieces.h"

#include <math.h>

typedef struct {
    int64_t row, column, depth, matrix;
} position;

static lg_gemm piece_at(const lg_gemm *p, lg_piece_size limit, position at) {
    lg_gemm piece = *p;
    piece.m = lg_min(limit.m, p->m - at.row);
    piece.n = lg_min(limit.n, p->n - at.column);
    piece.k = lg_min(limit.k, p->k - at.depth);
    piece.batch = (lg_batch){1, {lg_min(limit.batch, p->batch.shape[0] - at.matrix % p->batch.shape[0])}};
    piece.a = lg_block_in_batch(&p->batch, p->a, p->input, at.matrix, at.row, at.depth);
    piece.b = lg_block_in_batch(&p->batch, p->b, p->b_input, at.matrix, at.depth, at.column);
    piece.d = lg_block_in_batch(&p->batch, p->d, p->output, at.matrix, at.row, at.column);
    piece.c = at.depth > 0 ? piece.d : lg_block_in_batch(&p->batch, p->c, p->output, at.matrix, at.row, at.column);
    piece.beta = at.depth > 0 ? 1 : p->beta;
    for (int i = LG_BIAS; i < lg_operand_count(p); i++)
        piece.operand[i] =
            lg_block_in_batch(&p->batch, p->operand[i], lg_operand_dtype(p, i), at.matrix, at.row, at.column);
    if (at.depth + piece.k < p->k) {
        piece.vectors &= ~(1U << LG_BIAS);
        piece.epilogue.activation = LINALG_NO_ACTIVATION;
    }
    return piece;
}

lg_gemm lg_piece_number(const lg_gemm *problem, lg_piece_size limit, int64_t number) {
    const int64_t down = lg_max(lg_ceil_div(problem->m, limit.m), 1);
    const int64_t across = lg_max(lg_ceil_div(problem->n, limit.n), 1);
    const int64_t groups = lg_ceil_div(problem->batch.shape[0], limit.batch);
    const int64_t group = number / down / across;
    return piece_at(problem, limit,
                    (position){number % down * limit.m, number / down % across * limit.n, 0,
                               group / groups * problem->batch.shape[0] + group % groups * limit.batch});
}

static bool advance(int64_t *index, int64_t step, int64_t size) {
    *index = *index + step < size ? *index + step : 0;
    return *index > 0;
}

linalg_status lg_for_each_piece(const lg_gemm *problem, lg_piece_size limit, lg_piece_function visit, void *state) {
    const int64_t matrices = lg_batch_count(&problem->batch);
    if (lg_is_one_piece(problem, limit))
        return visit(state, problem);

    position at = {0};
    for (bool first = true;; first = false) {
        const lg_gemm piece = piece_at(problem, limit, at);
        const linalg_status status = visit(state, &piece);
        if (status != LINALG_OK)
            return first ? status : LINALG_DEVICE_ERROR;
        if (!advance(&at.depth, piece.k, problem->k) && !advance(&at.row, piece.m, problem->m) &&
            !advance(&at.column, piece.n, problem->n) && !advance(&at.matrix, piece.batch.shape[0], matrices))
            return LINALG_OK;
    }
}

static double parts_of(int64_t size, int64_t limit) {
    return size <= limit ? 1 : (double)lg_ceil_div(size, limit);
}

double lg_piece_count(const lg_gemm *problem, lg_piece_size limit) {
    double count = parts_of(problem->m, limit.m) * parts_of(problem->n, limit.n) * parts_of(problem->k, limit.k);
    for (int axis = 0; axis < problem->batch.axes; axis++)
        count *= parts_of(problem->batch.shape[axis], axis == 0 ? limit.batch : 1);
    return count;
}

/* The next smaller size that divides `whole` evenly; `size` itself when there is none. */
static int64_t next_smaller(int64_t whole, int64_t size, int64_t granule) {
    if (size <= granule)
        return size;
    const int64_t parts = lg_ceil_div(whole, size);
    const int64_t equal = lg_round_up(lg_ceil_div(whole, parts + 1 + parts / 8), granule);
    return lg_min(equal, (size - 1) / granule * granule);
}

bool lg_fit_pieces(lg_piece_size *size, int64_t granule, int64_t cap, lg_piece_bytes bytes, const void *state) {
    const lg_piece_size whole = *size;
    for (double now; (now = bytes(state, *size)) > (double)cap;) {
        if (size->batch > 1) {
            size->batch = next_smaller(whole.batch, size->batch, 1);
            continue;
        }
        lg_piece_size fewer_rows = *size;
        lg_piece_size fewer_columns = *size;
        fewer_rows.m = next_smaller(whole.m, size->m, granule);
        fewer_columns.n = next_smaller(whole.n, size->n, granule);
        const double with_fewer_rows = bytes(state, fewer_rows);
        const double with_fewer_columns = bytes(state, fewer_columns);
        if (fmin(with_fewer_rows, with_fewer_columns) >= now)
            return false;
        const bool cut_rows = fmax(with_fewer_rows, with_fewer_columns) <= (double)cap
                                  ? size->m > size->n
                                  : with_fewer_rows < with_fewer_columns;
        *size = cut_rows ? fewer_rows : fewer_columns;
    }
    return true;
}
