/* The route through kernel.h. */
#include "ops/gemm/route.h"
#include "gpu/gemm/direct/mapping.h"
#include "gpu/runtime/device.h"
#include "ops/gemm/pieces.h"
#include "runtime/context.h"

static const char *propose(const lg_gemm *problem, lg_search *search) {
    for (int transposed = 0; transposed < 2; transposed++) {
        const lg_gemm p = lg_as_product(&problem->head, transposed);
        const char *refusal = lg_refusal_of_small_gemm(&p);
        if (refusal)
            return refusal;
        lg_propose_mappings(&p, transposed, search);
    }
    return search->best.refusal ? "k is too long for one block" : NULL;
}

static linalg_status multiply_piece(void *state, const lg_gemm *p) {
    const linalg_context *ctx = state;
    lg_direct work = {lg_small_gemm_of(p, &p->head), lg_small_matrix_of(&p->a), lg_small_matrix_of(&p->b),
                      .flips = {p->input == LINALG_U8 ? 0x80 : 0, p->b_input == LINALG_U8 ? 0x80 : 0}, .problem = *p};
    lg_map_threads(p, &work);
    return LG_LAUNCH(lg_launch_direct, &work, ctx->stream);
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    const lg_gemm p = lg_as_product(&problem->head, problem->variant & 1);
    return lg_for_each_piece(&p, lg_matrices_at_a_time(&p, INT64_MAX), multiply_piece, ctx);
}

static const lg_cost_model model = {"direct", {"1x1", "4x1", "4x4"}};

const lg_gemm_route lg_gpu_direct = {
    {&lg_gemm_family, .name = "direct",
     .summary = "our shortest kernel, for small products; it reads global memory directly", .model = &model,
     .dtypes = LG_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_SPECIALIZED},
    .fuses = true,
    .propose = propose,
    .run = run};
