#include "gpu/kernels/product.h"

#include "core/normalize.h"
#include "gpu/kernels/direct.h"

/* Offsets are computed for terms past the end, too: up to eight for each thread of the direct kernel. */
enum { LARGEST = 1 << 30, OVERSHOOT = 8 * LG_DIRECT_MOST_THREADS };

lg_problem lg_as_product(const lg_problem *problem, bool transposed) {
    lg_problem p = *problem;
    if (p.op == LINALG_SYRK) {
        p.b = lg_transposed(p.a);
    } else if (p.op == LINALG_TRMM) {
        p.n = problem->k;
        p.k = problem->n;
    } else if (transposed) {
        lg_gemm_transpose(&p);
    }
    p.c = p.op == LINALG_GEMM ? p.c : p.d;
    return p;
}

static bool has_short_offsets(const lg_matrix *x, int64_t rows, int64_t columns) {
    return fabs((double)x->row_stride * (double)rows) + fabs((double)x->column_stride * (double)columns) < LARGEST;
}

const char *lg_refusal_of_short_product(const lg_problem *product) {
    const lg_problem *p = product;
    if (p->op == LINALG_TRMM && p->b.data == p->d.data)
        return "its output must not take b's place";
    const bool fits = has_short_offsets(&p->a, p->m, p->k + OVERSHOOT) &&
                      has_short_offsets(&p->b, p->k + OVERSHOOT, p->n) && has_short_offsets(&p->c, p->m, p->n) &&
                      has_short_offsets(&p->d, p->m, p->n) && p->k < LARGEST &&
                      2 * (double)p->m * (double)p->n * (double)p->batch.shape[0] < LARGEST;
    return fits ? NULL : "it is too large for 32-bit indices";
}

lg_short_product lg_shorten_product(const lg_problem *product) {
    const lg_problem *p = product;
    return (lg_short_product){lg_shorten_matrix(&p->c),
                              lg_shorten_matrix(&p->d),
                              p->k > 0 ? p->alpha : 0,
                              p->beta,
                              (int)p->m,
                              (int)p->n,
                              (int)p->k,
                              lg_is_plain_product(p),
                              p->triangle.unit_diagonal,
                              p->op == LINALG_SYRK,
                              lg_band_read(p)};
}
