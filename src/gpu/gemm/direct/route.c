/* The routes through kernels/direct.h: for a product, and for a syrk or a trmm. The variant holds the arrangement. */
#include "ops/gemm/route.h"
#include "gpu/gemm/direct/mapping.h"
#include "gpu/runtime/cost.h"
#include "gpu/runtime/device.h"
#include "ops/gemm/pieces.h"
#include "ops/solve/route.h"
#include "runtime/context.h"

static int as_variant(bool transposed, lg_direct_arrangement a) {
    return transposed | a.tile << 1 | a.tall << 3 | a.near << 4 | a.far << 7;
}

static lg_direct_arrangement arrangement_in(int variant) {
    return (lg_direct_arrangement){variant >> 1 & 3, variant >> 3 & 1, variant >> 4 & 7, variant >> 7};
}

static lg_estimate estimate(const lg_problem *problem, const lg_target *target) {
    const lg_gemm whole = lg_as_product(problem, false);
    const double calls = lg_piece_count(&whole, lg_matrices_at_a_time(&whole, INT64_MAX));
    const double memory = lg_memory_seconds(target, lg_family_of(problem->op)->bytes(problem)) / calls;
    const double arithmetic = 3 * lg_family_of(problem->op)->flops(problem) / lg_scalar_rate(target, problem->input);
    lg_estimate best = {"k is too long for one block", INFINITY};
    for (int transposed = 0; transposed <= (problem->op == LINALG_GEMM); transposed++) {
        const lg_gemm p = lg_as_product(problem, transposed);
        lg_direct_arrangement how = {0};
        const char *refusal = lg_refusal_of_short_product(&p);
        if (refusal)
            return lg_refuse(refusal);
        const double seconds = calls * lg_arrange_direct(&p, target, memory, &how);
        if (seconds < best.seconds)
            best = (lg_estimate){.seconds = seconds, .variant = as_variant(transposed, how)};
    }
    /* It wins close calls, since it varies less than cuBLAS's choice of kernel. On a longer k so does `skinny`. */
    const double steadiness = problem->op == LINALG_GEMM && problem->input != LINALG_F64 && whole.k <= 256 ? 0.92 : 1;
    best.seconds = lg_with_margin(target, lg_slower(steadiness * best.seconds, arithmetic));
    return best;
}

static linalg_status multiply_piece(void *state, const lg_gemm *piece) {
    const lg_small_job *job = state;
    linalg_context *ctx = job->ctx;
    const lg_gemm p = *piece;
    lg_direct work = {lg_shorten_product(&p, job->source), lg_shorten_matrix(&p.a), lg_shorten_matrix(&p.b),
                      .flips = {p.input == LINALG_U8 ? 0x80 : 0, p.b_input == LINALG_U8 ? 0x80 : 0}, .problem = p};
    lg_lay_out_direct(&p, arrangement_in(piece->variant), &work);
    return LG_LAUNCH(lg_launch_direct, &work, ctx->stream);
}

static linalg_status run(linalg_context *ctx, const lg_problem *problem) {
    const lg_gemm p = lg_as_product(problem, problem->variant & 1);
    return lg_for_each_piece(&p, lg_matrices_at_a_time(&p, INT64_MAX), multiply_piece, &(lg_small_job){ctx, problem});
}

static lg_estimate estimate_gemm(const lg_gemm *problem, const lg_target *target) {
    return estimate(&problem->head, target);
}

static lg_estimate estimate_triangular(const lg_solver *problem, const lg_target *target) {
    return estimate(&problem->head, target);
}

static linalg_status run_gemm(linalg_context *ctx, const lg_gemm *problem) {
    return run(ctx, &problem->head);
}

static linalg_status run_triangular(linalg_context *ctx, const lg_solver *problem) {
    return run(ctx, &problem->head);
}

const lg_gemm_route lg_gpu_direct = {
    {&lg_gemm_family, .name = "direct",
     .summary = "our shortest kernel, for small products; it reads global memory directly",
     .dtypes = LG_FLOATS | LG_INT8S, .kind = LINALG_ROUTE_SPECIALIZED},
    .fuses = true,
    .estimate = estimate_gemm,
    .run = run_gemm};

const lg_solver_route lg_gpu_direct_triangular = {{&lg_solver_family, .name = "direct-triangular",
                                                   .summary = "the same kernel, for a small syrk or trmm",
                                                   .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
                                                  .operators = LG_OP(SYRK) | LG_OP(TRMM),
                                                  .estimate = estimate_triangular,
                                                  .run = run_triangular};
