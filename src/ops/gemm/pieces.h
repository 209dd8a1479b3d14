/* Divides a canonical problem into pieces that a vendor call, or a scratch buffer, can take. */
#ifndef LG_OPS_GEMM_PIECES_H
#define LG_OPS_GEMM_PIECES_H

#include "ops/gemm/problem.h"

typedef struct {
    int64_t m, n, k, batch;
} lg_piece_size;

/* Everything but the outer batch axes. */
static inline lg_piece_size lg_whole_piece(const lg_gemm *problem) {
    return (lg_piece_size){problem->m, problem->n, problem->k, problem->batch.shape[0]};
}

/* Whole matrices. */
static inline lg_piece_size lg_matrices_at_a_time(const lg_gemm *p, int64_t count) {
    return (lg_piece_size){lg_max(p->m, 1), lg_max(p->n, 1), lg_max(p->k, 1), count};
}

/* A piece is canonical, with one batch axis. Pieces after the first along k have beta = 1 and C = D, and
   only the last has the bias and the activation. */
typedef linalg_status (*lg_piece_function)(void *state, const lg_gemm *piece);

/* Visits the pieces with k running fastest, then m, n and the batch. Only a failure of the first piece keeps its
   status: after that the output is partly written, so no other route may take over. */
linalg_status lg_for_each_piece(const lg_gemm *problem, lg_piece_size limit, lg_piece_function visit, void *state);

/* The same pieces in any order, if k is whole. */
lg_gemm lg_piece_number(const lg_gemm *problem, lg_piece_size limit, int64_t number);

static inline bool lg_is_one_piece(const lg_gemm *p, lg_piece_size limit) {
    return p->m <= limit.m && p->n <= limit.n && p->k <= limit.k && p->batch.axes == 1 &&
           p->batch.shape[0] <= limit.batch;
}

double lg_piece_count(const lg_gemm *problem, lg_piece_size limit);

/* The bytes of scratch that a piece of this size needs. A double, since a trial size can be absurd. */
typedef double (*lg_piece_bytes)(const void *state, lg_piece_size size);

/* Shrinks `size` into equal parts until it fits `cap`: the batch first, then whichever of m and n frees more, in
   multiples of `granule`. k stays whole. False if nothing fits. */
bool lg_fit_pieces(lg_piece_size *size, int64_t granule, int64_t cap, lg_piece_bytes bytes, const void *state);

#endif
