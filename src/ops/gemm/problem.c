#include "ops/gemm/problem.h"

lg_gemm lg_gemm_of(lg_product product, linalg_dtype dtype, lg_batch batch, int64_t scratch_cap) {
    return (lg_gemm){.input = dtype,
                     .b_input = dtype,
                     .output = dtype,
                     .m = product.m,
                     .n = product.n,
                     .k = product.k,
                     .batch = batch,
                     .a = product.a,
                     .b = product.b,
                     .c = product.d,
                     .d = product.d,
                     .alpha = product.alpha,
                     .beta = product.beta,
                     .scratch_cap = scratch_cap};
}

double lg_gemm_flops(const lg_gemm *p) {
    return 2 * (double)lg_min(p->m, p->n) * (double)lg_max(p->m, p->n) * (double)p->k *
           (double)lg_batch_count(&p->batch);
}

double lg_gemm_bytes(const lg_gemm *p) {
    return lg_matrix_bytes(&p->batch, &p->a, p->m, p->k, p->input) +
           lg_matrix_bytes(&p->batch, &p->b, p->k, p->n, p->b_input) +
           lg_matrix_bytes(&p->batch, &p->d, p->m, p->n, p->output) +
           (p->beta != 0 ? lg_matrix_bytes(&p->batch, &p->c, p->m, p->n, p->output) : 0);
}
