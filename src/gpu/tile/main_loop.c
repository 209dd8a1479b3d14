#include "gpu/tile/main_loop.h"

const char *lg_refusal_of_int8_mma(const lg_gemm *problem, const lg_target *target) {
    if (!lg_is_int8(problem->input))
        return NULL;
    if (!lg_has_warp_products(&target->gpu, problem->input))
        return "INT8 needs compute capability 8.0";
    return lg_has_zero_points(problem, LG_A) || lg_has_zero_points(problem, LG_B) ? "it has no zero points" : NULL;
}

lg_main_loop lg_plan_main_loop(const lg_gemm *problem, int rows, int columns, int depth) {
    const lg_gemm *p = problem;
    lg_main_loop stream = {.rows = rows, .columns = columns, .depth = depth};
    const lg_shared_tile_request a = {&p->batch,
                                      &p->a,
                                      p->input,
                                      {(int)lg_min(rows, p->m), depth, 1},
                                      (rows < p->m ? LG_ROWS : 0) | LG_COLUMNS | LG_MATRICES,
                                      p->m,
                                      p->k};
    const lg_shared_tile_request b = {&p->batch,
                                      &p->b,
                                      p->input,
                                      {depth, (int)lg_min(columns, p->n), 1},
                                      LG_ROWS | (columns < p->n ? LG_COLUMNS : 0) | LG_MATRICES,
                                      p->k,
                                      p->n};
    stream.a = lg_plan_shared_tile(&a, &stream.stage_bytes);
    stream.b = lg_plan_shared_tile(&b, &stream.stage_bytes);
    return stream;
}
