#include "gpu/tile/small_gemm.h"

#include "ops/gemm/normalize.h"

/* Offsets are computed for terms past the end, too: up to eight for each thread of the direct kernel. */
enum { LARGEST = 1 << 30, OVERSHOOT = 4096 };

lg_gemm lg_as_product(const lg_problem *problem, bool transposed) {
    if (problem->op == LINALG_GEMM) {
        lg_gemm p = *(const lg_gemm *)problem;
        if (transposed)
            lg_gemm_transpose(&p);
        return p;
    }
    const lg_solver *s = (const lg_solver *)problem;
    const lg_product terms = s->op == LINALG_SYRK
                                 ? (lg_product){s->n, s->n, s->k, s->a, lg_transposed(s->a), s->d, s->alpha, s->beta}
                                 : (lg_product){s->n, s->k, s->n, s->a, s->b, s->d, s->alpha, s->beta};
    lg_gemm p = lg_gemm_of(terms, s->input, s->batch, s->scratch_cap);
    p.head = s->head;
    return p;
}

static bool has_short_offsets(const lg_matrix *x, int64_t rows, int64_t columns) {
    return fabs((double)x->row_stride * (double)rows) + fabs((double)x->column_stride * (double)columns) < LARGEST;
}

const char *lg_refusal_of_small_gemm(const lg_gemm *product) {
    const lg_gemm *p = product;
    if (p->op == LINALG_TRMM && p->b.data == p->d.data)
        return "its output must not take b's place";
    const bool fits = has_short_offsets(&p->a, p->m, p->k + OVERSHOOT) &&
                      has_short_offsets(&p->b, p->k + OVERSHOOT, p->n) && has_short_offsets(&p->c, p->m, p->n) &&
                      has_short_offsets(&p->d, p->m, p->n) && p->k < LARGEST &&
                      2 * (double)p->m * (double)p->n * (double)p->batch.shape[0] < LARGEST;
    return fits ? NULL : "it is too large for 32-bit indices";
}

lg_small_gemm lg_small_gemm_of(const lg_gemm *product, const lg_problem *source) {
    const lg_solver *trmm = source->op == LINALG_TRMM ? (const lg_solver *)source : NULL;
    const lg_gemm *p = product;
    return (lg_small_gemm){lg_small_matrix_of(&p->c),
                           lg_small_matrix_of(&p->d),
                           p->k > 0 ? p->alpha : 0,
                           p->beta,
                           (int)p->m,
                           (int)p->n,
                           (int)p->k,
                           lg_is_plain_product(p),
                           trmm && trmm->triangle.unit_diagonal,
                           p->op == LINALG_SYRK,
                           trmm ? lg_band_read(trmm) : LG_WHOLE};
}
