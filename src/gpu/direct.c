/* The routes through kernels/direct.h: for a product, and for a syrk or a trmm. The variant holds the arrangement. */
#include "core/error.h"
#include "gpu/cost.h"
#include "gpu/device.h"
#include "gpu/direct_plan.h"

static int as_variant(bool transposed, lg_direct_arrangement a) {
    return transposed | a.tile << 1 | a.tall << 3 | a.near << 4 | a.far << 7;
}

static lg_direct_arrangement arrangement_in(int variant) {
    return (lg_direct_arrangement){variant >> 1 & 3, variant >> 3 & 1, variant >> 4 & 7, variant >> 7};
}

static lg_estimate estimate(const lg_problem *problem, const lg_target *target) {
    const double calls = lg_piece_count(problem, lg_matrices_at_a_time(problem, INT64_MAX));
    const double memory = lg_memory_seconds(target, lg_bytes(problem)) / calls;
    const double arithmetic = 3 * lg_flops(problem) / lg_scalar_rate(target, problem->input);
    lg_estimate best = {"k is too long for one block", INFINITY};
    for (int transposed = 0; transposed <= (problem->op == LINALG_GEMM); transposed++) {
        const lg_problem p = lg_as_product(problem, transposed);
        lg_direct_arrangement how = {0};
        const char *refusal = lg_refusal_of_short_product(&p);
        if (refusal)
            return lg_refuse(refusal);
        const double seconds = calls * lg_arrange_direct(&p, target, memory, &how);
        if (seconds < best.seconds)
            best = (lg_estimate){.seconds = seconds, .variant = as_variant(transposed, how)};
    }
    /* It wins close calls, since it varies less than cuBLAS's choice of kernel. On a longer k so does `skinny`. */
    const double steadiness =
        problem->op == LINALG_GEMM && problem->input != LINALG_F64 && problem->k <= 256 ? 0.92 : 1;
    best.seconds = lg_with_margin(target, lg_slower(steadiness * best.seconds, arithmetic));
    return best;
}

static linalg_status multiply_piece(void *state, const lg_problem *piece) {
    const linalg_context *ctx = state;
    const lg_problem p = lg_as_product(piece, piece->variant & 1);
    lg_direct work = {lg_shorten_product(&p), lg_shorten_matrix(&p.a), lg_shorten_matrix(&p.b),
                      .flips = {p.input == LINALG_U8 ? 0x80 : 0, p.b_input == LINALG_U8 ? 0x80 : 0}, .problem = p};
    lg_lay_out_direct(&p, arrangement_in(piece->variant), &work);
    return LG_LAUNCH(lg_launch_direct, &work, ctx->stream);
}

static linalg_status run(linalg_context *ctx, const lg_problem *p) {
    return lg_for_each_piece(p, lg_matrices_at_a_time(p, INT64_MAX), multiply_piece, ctx);
}

const lg_route lg_gpu_direct = {.name = "direct",
                                .summary = "our shortest kernel, for small products; it reads global memory directly",
                                .dtypes = LG_REALS | LG_BYTES,
                                .fuses = true,
                                .estimate = estimate,
                                .run = run};

const lg_route lg_gpu_direct_triangular = {.name = "direct-triangular",
                                           .summary = "the same kernel, for a small syrk or trmm",
                                           .solvers = LG_OP(SYRK) | LG_OP(TRMM),
                                           .dtypes = LG_REALS,
                                           .estimate = estimate,
                                           .run = run};
