/* Which operands to stage: for cuBLAS, or for our Hopper tiles. */
#include "gpu/gemm/wgmma/route.h"
#include "gpu/gemm/restage/staging.h"
#include "gpu/runtime/launcher.h"
#include "gpu/runtime/versions.h"
#include "gpu/vendor/cublas.h"
#include "ops/gemm/packed.h"
#include "ops/gemm/route.h"

#include <limits.h>

static const lg_cost_model model = {"restage"};

static bool offends_cublas(const lg_gemm *p, lg_operand which, const lg_staging *how) {
    const lg_matrix *matrix = &p->operand[which];
    const lg_blas_matrix form = lg_as_blas_matrix(matrix, which == LG_B ? p->k : p->m, which == LG_A ? p->k : p->n);
    if (!form.valid || (which == LG_D && form.transposed) || matrix->batch_strides[0] < 0 ||
        form.leading * lg_size_of(p->output) > INT_MAX)
        return true;
    if (lg_is_int8(p->input) && form.transposed != (which == LG_A))
        return true;
    if (which != LG_D && lg_packed_column(p, which) >= 0)
        return false; /* it is padded already */
    return how->m_multiple > 1 &&
           (lg_line_alignment(&p->batch, matrix, lg_operand_dtype(p, which)) < LG_CHUNK ||
            (which != LG_B && p->m % how->m_multiple != 0) || (which != LG_D && p->k % how->k_multiple != 0));
}

/* cuBLAS's fast FP16, BF16 and INT8 kernels need every row or column to start and end on a 16-byte boundary. */
static lg_staging for_cublas(const lg_gemm *p, const lg_target *target) {
    const int64_t workspace = lg_cublas_workspace_bytes(target->gpu.architecture);
    const bool aligns =
        lg_is_int8(p->input) || (lg_is_16_bit_float(p->input) && (target->abilities & LG_FP16_TENSOR_CORES));
    const int64_t multiple = aligns ? LG_CHUNK / lg_size_of(p->input) : 1;
    lg_staging how = {.finish = lg_has_epilogue(p),
                      .m_multiple = multiple,
                      .k_multiple =
                          lg_is_int8(p->input) || lg_lies_by_rows(&p->a) || !lg_lies_by_rows(&p->b) ? multiple : 1,
                      .inner_scratch = workspace <= p->scratch_cap / 4 ? workspace : lg_cublas_scalars_bytes(p, target),
                      .calls_cublas = true,
                      .inner = lg_is_vendor_route};
    how.stage[LG_A] = offends_cublas(p, LG_A, &how);
    how.stage[LG_B] = offends_cublas(p, LG_B, &how);
    how.stage_d = offends_cublas(p, LG_D, &how);
    return how;
}

static const char *propose_for_cublas(const lg_gemm *p, lg_search *search) {
    if (p->k == 0)
        return LG_NO_PRODUCT;
    if (lg_has_zero_points(p, LG_A) || lg_has_zero_points(p, LG_B))
        return "cuBLAS has no zero points";
    const lg_staging how = for_cublas(p, search->target);
    if (!how.stage[LG_A] && !how.stage[LG_B] && !how.stage_d && !how.finish)
        return "cuBLAS takes every operand well where it lies";
    return lg_propose_staging(&how, p, 0, search);
}

static linalg_status run_for_cublas(linalg_context *ctx, const lg_gemm *problem) {
    const lg_staging how = for_cublas(problem, &ctx->target);
    return lg_run_staging(ctx, &how, problem);
}

const lg_gemm_route lg_gpu_restage = {
    {&lg_gemm_family, .name = "restage",
     .summary = "copies awkward operands into panels for cuBLAS, and adds any epilogue", .model = &model,
     .dtypes = LG_FLOATS | LG_DTYPE(LINALG_I8), .kind = LINALG_ROUTE_SPECIALIZED},
    .fuses = true,
    .propose = propose_for_cublas,
    .run = run_for_cublas};

/* Our tiles take any output and any sizes. `operands` has a bit for each of A and B. */
static lg_staging for_wgmma(const lg_gemm *p, int operands) {
    return (lg_staging){.stage = {operands & 1, operands & 2},
                        .m_multiple = 1,
                        .k_multiple = 1,
                        .inner_scratch =
                            lg_min(p->scratch_cap / 8, 54 * LG_MIB) / LG_SCRATCH_ALIGNMENT * LG_SCRATCH_ALIGNMENT,
                        .inner = lg_is_wgmma_route};
}

/* An operand that TMA refuses may be left for the kernel to realign, if its panels are misaligned alike. */
static const char *propose_for_wgmma(const lg_gemm *p, lg_search *search) {
    if (p->k == 0)
        return LG_NO_PRODUCT;
    const int offenders = (lg_tma_takes(p, LG_A) ? 0 : 1) | (lg_tma_takes(p, LG_B) ? 0 : 2);
    const char *refusal = "TMA takes both operands where they lie";
    for (int operands = offenders; operands > 0; operands = p->batch.axes == 1 ? (operands - 1) & offenders : 0) {
        const lg_staging how = for_wgmma(p, operands);
        refusal = lg_propose_staging(&how, p, operands, search);
    }
    return search->best.refusal ? refusal : NULL;
}

static linalg_status run_for_wgmma(linalg_context *ctx, const lg_gemm *problem) {
    const lg_staging how = for_wgmma(problem, problem->variant);
    return lg_run_staging(ctx, &how, problem);
}

const lg_gemm_route lg_gpu_restage_wgmma = {{&lg_gemm_family, .name = "restage-wgmma",
                                             .summary = "copies awkward inputs into panels for our Hopper tiles",
                                             .model = &model, .dtypes = LG_16_BIT_FLOATS | LG_INT8S,
                                             .needs = LG_HOPPER_KERNELS, .kind = LINALG_ROUTE_SPECIALIZED},
                                            .fuses = true,
                                            .invariant = lg_always,
                                            .propose = propose_for_wgmma,
                                            .run = run_for_wgmma};
