/* A route for products. */
#ifndef LG_OPS_GEMM_ROUTE_H
#define LG_OPS_GEMM_ROUTE_H

#include "ops/gemm/problem.h"
#include "plan/family.h"

typedef struct {
    lg_route route;
    bool fuses;          /* it takes problems that have an epilogue */
    bool mixes;          /* it takes a floating-point input with a narrower one */
    bool keeps_symmetry; /* of A * A^T, since it adds the terms of every output in the same order */
    /* Whether it serves batch-invariant calls. For each dtype and target, the routes that do give the same bits. May be
       NULL. Integer products are exact, so every route serves those. */
    bool (*invariant)(const lg_gemm *problem, const lg_target *target);
    /* A pure function. It offers its candidates to the search, or returns why it has none. */
    const char *(*propose)(const lg_gemm *problem, lg_search *search);
    /* LINALG_OUT_OF_MEMORY and LINALG_UNSUPPORTED promise that no input has changed: another route may take over. */
    linalg_status (*run)(linalg_context *ctx, const lg_gemm *problem);
} lg_gemm_route;

extern const lg_family lg_gemm_family;

#define LG_NO_PRODUCT "there is no product, only beta * C"

/* The traffic of a product that takes this many calls. */
static inline lg_work lg_work_of_operands(const lg_gemm *p, double calls) {
    return (lg_work){.calls = calls,
                     .bytes = lg_gemm_bytes(p) / calls,
                     .stored_bytes = lg_matrix_bytes(&p->batch, &p->d, p->m, p->n, p->output) / calls};
}

static inline bool lg_always(const lg_gemm *problem, const lg_target *target) {
    (void)problem, (void)target;
    return true;
}

#endif
