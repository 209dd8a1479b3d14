/* The routes through kernels/direct.h: for a product, and for a syrk or a trmm. The variant holds the arrangement. */
#include "core/error.h"
#include "core/normalize.h"
#include "gpu/cost.h"
#include "gpu/device.h"
#include "gpu/direct_plan.h"

enum { LARGEST = 1 << 30 };

static int as_variant(bool transposed, lg_direct_arrangement a) {
    return transposed | a.tile << 1 | a.tall << 3 | a.near << 4 | a.far << 7;
}

static lg_direct_arrangement arrangement_in(int variant) {
    return (lg_direct_arrangement){variant >> 1 & 3, variant >> 3 & 1, variant >> 4 & 7, variant >> 7};
}

/* A syrk or a trmm as a product, with the structure still in its `op`. */
static lg_problem as_product(const lg_problem *problem, bool transposed) {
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

static const char *refusal_of(const lg_problem *p) {
    enum { OVERSHOOT = 8 * LG_DIRECT_MOST_THREADS }; /* offsets are computed for terms past the end, too */
    if (p->op == LINALG_TRMM && p->b.data == p->d.data)
        return "its output must not take b's place";
    const bool fits = has_short_offsets(&p->a, p->m, p->k + OVERSHOOT) &&
                      has_short_offsets(&p->b, p->k + OVERSHOOT, p->n) && has_short_offsets(&p->c, p->m, p->n) &&
                      has_short_offsets(&p->d, p->m, p->n) && p->k < LARGEST &&
                      2 * (double)p->m * (double)p->n * (double)p->batch.shape[0] < LARGEST;
    return fits ? NULL : "it is too large for 32-bit indices";
}

static lg_estimate estimate(const lg_problem *problem, const lg_target *target) {
    const double calls = lg_piece_count(problem, lg_matrices_at_a_time(problem, INT64_MAX));
    const double memory = lg_memory_seconds(target, lg_bytes(problem)) / calls;
    const double arithmetic = 3 * lg_flops(problem) / lg_scalar_rate(target, problem->input);
    lg_estimate best = {"k is too long for one block", INFINITY};
    for (int transposed = 0; transposed <= (problem->op == LINALG_GEMM); transposed++) {
        const lg_problem p = as_product(problem, transposed);
        lg_direct_arrangement how = {0};
        if (refusal_of(&p))
            return lg_refuse(refusal_of(&p));
        const double seconds = calls * lg_arrange_direct(&p, target, memory, &how);
        if (seconds < best.seconds)
            best = (lg_estimate){.seconds = seconds, .variant = as_variant(transposed, how)};
    }
    /* It wins close calls, since it varies less than cuBLAS's choice of kernel. On a longer k so does `skinny`. */
    const double steadiness =
        problem->op == LINALG_GEMM && problem->input != LINALG_F64 && problem->k <= 256 ? 0.87 : 1;
    best.seconds = lg_with_margin(target, lg_slower(steadiness * best.seconds, arithmetic));
    return best;
}

static lg_direct_operand operand_of(const lg_matrix *x) {
    return (lg_direct_operand){x->data, x->batch_strides[0], (int)x->row_stride, (int)x->column_stride};
}

static linalg_status multiply_piece(void *state, const lg_problem *piece) {
    const linalg_context *ctx = state;
    const lg_problem p = as_product(piece, piece->variant & 1);
    lg_direct work = {operand_of(&p.a),
                      operand_of(&p.b),
                      operand_of(&p.c),
                      operand_of(&p.d),
                      (int)p.m,
                      (int)p.n,
                      (int)p.k,
                      .alpha = p.k > 0 ? p.alpha : 0,
                      .beta = p.beta,
                      .plain = lg_is_plain_direct(&p),
                      .unit_diagonal = p.triangle.unit_diagonal,
                      .symmetric = p.op == LINALG_SYRK,
                      .band = lg_band_read(&p),
                      .flips = {p.input == LINALG_U8 ? 0x80 : 0, p.b_input == LINALG_U8 ? 0x80 : 0},
                      .problem = p};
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
