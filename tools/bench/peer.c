#include "bench/peer.h"

#include "cpu/simd/isa.h"
#include "gpu/runtime/models.h"
#include "gpu/runtime/versions.h"
#include "harness/memory.h"
#include "ops/gemm/normalize.h"

#include <limits.h>

linalg_status peer_open(peer *vendor, linalg_context *ctx, const cpu_peers *cpu) {
    *vendor = (peer){.ctx = ctx, .device = ctx->device, .target = ctx->target, .cpu = cpu};
    if (ctx->device.type == LINALG_CPU)
        return LINALG_OK;
    const lg_cublas_library *library = lg_cublas_of(ctx)->library;
    vendor->target = lg_gpu_target(&ctx->target.gpu, library->version);
    vendor->target.costs = ctx->target.costs;
    vendor->workspace.bytes = lg_cublas_workspace_bytes(ctx->target.gpu.architecture);
    LG_TRY(memory_allocate(ctx->device, vendor->workspace.bytes + LG_SCRATCH_ALIGNMENT, &vendor->workspace.memory));
    return lg_cublas_open(&vendor->cublas, library);
}

void peer_close(peer *vendor) {
    if (vendor->device.type == LINALG_CPU)
        return;
    lg_lt_plan_destroy(&vendor->cublas, &vendor->plan);
    lg_cublas_close(&vendor->cublas);
    memory_free(vendor->device, vendor->workspace.memory);
}

bool peer_has_cpu_dtypes(const peer *vendor, const lg_gemm *problem) {
    for (int i = 0; i < vendor->cpu->count; i++)
        if (cpu_call_has_dtypes(&vendor->cpu->calls[i], problem))
            return true;
    return false;
}

static linalg_status call_lt(void *state, const lg_gemm *piece) {
    const peer *vendor = state;
    return lg_lt_multiply(&vendor->cublas, &vendor->plan, piece, vendor->workspace.memory, NULL);
}

linalg_status peer_run(void *state) {
    peer *vendor = state;
    const lg_gemm *p = &vendor->problem;
    if (vendor->device.type == LINALG_CPU)
        return cpu_call_run(vendor->cpu_call, p);
    const lg_piece_size limit = lg_whole_piece(p);
    if (vendor->uses_lt)
        return lg_for_each_piece(p, limit, call_lt, vendor);
    const lg_piece_function single = lg_is_16_bit_float(p->input) ? lg_call_sgemm_ex : lg_call_gemm;
    return lg_for_each_piece(p, limit, limit.batch > 1 || lg_is_int8(p->input) ? lg_call_strided_batched : single,
                             &vendor->cublas);
}

static bool vendor_takes(const peer *vendor, const lg_gemm *p) {
    if (p->m * p->n * lg_batch_count(&p->batch) == 0 || lg_blas_refusal(p) || !lg_gemm_in_place(p) ||
        lg_has_epilogue(p) || lg_size_of(p->input) != lg_size_of(p->b_input) ||
        lg_max(lg_max(p->m, p->n), lg_max(p->k, p->batch.shape[0])) > INT_MAX)
        return false;
    if (vendor->device.type == LINALG_CPU)
        return true;
    if (lg_is_int8(p->input) && (p->input != LINALG_I8 || p->b_input != LINALG_I8))
        return false;
    const unsigned needs = LG_COMPUTE_TYPES | LG_CUBLASLT | (p->input == LINALG_BF16 ? LG_BFLOAT16 : 0);
    return !(needs & ~vendor->target.abilities) && p->a.batch_strides[0] >= 0 && p->b.batch_strides[0] >= 0;
}

/* Of the variants that take the problem. */
static linalg_status keep_fastest(peer *vendor, peer *variants, int count, const stopwatch *watch) {
    contestant field[MAX_CONTESTANTS];
    int entered = 0;
    for (int i = 0; i < count && entered < MAX_CONTESTANTS; i++)
        if (peer_run(&variants[i]) == LINALG_OK)
            field[entered++] = (contestant){peer_run, &variants[i], 0};
    if (entered > 1)
        LG_TRY(race(watch, field, entered, 3, 0.4));
    int best = 0;
    for (int i = 1; i < entered; i++)
        if (field[i].seconds < field[best].seconds)
            best = i;
    if (entered > 0)
        *vendor = *(const peer *)field[best].state;
    return LINALG_OK;
}

static linalg_status choose_on_cpu(peer *vendor, const stopwatch *watch) {
    peer variants[MAX_CPU_CALLS];
    int count = 0;
    for (const cpu_call *call = vendor->cpu->calls; call < vendor->cpu->calls + vendor->cpu->count; call++)
        if (cpu_call_has_dtypes(call, &vendor->problem)) {
            variants[count] = *vendor;
            variants[count].cpu_call = call;
            variants[count++].name = call->name.chars;
        }
    return keep_fastest(vendor, variants, count, watch);
}

static linalg_status choose_on_gpu(peer *vendor, const stopwatch *watch) {
    const lg_gemm *p = &vendor->problem;
    int compute_type = lg_cublas_compute_type(p, &vendor->target);
    if (compute_type == LG_CUBLAS_COMPUTE_32F_PEDANTIC) /* frameworks use the plain type, which may be faster */
        compute_type = LG_CUBLAS_COMPUTE_32F;
    const int math_mode = LG_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION |
                          (compute_type == LG_CUBLAS_COMPUTE_32F_FAST_TF32 ? LG_CUBLAS_TF32_TENSOR_OP_MATH : 0);
    float *scalars = (float *)(vendor->workspace.memory + vendor->workspace.bytes);
    LG_TRY(memory_copy(vendor->device, scalars, (float[]){(float)p->alpha, (float)p->beta}, 2 * sizeof(float)));
    vendor->cublas.device_scalars = lg_cublas_needs_device_scalars(p, &vendor->target) ? scalars : NULL;
    LG_TRY(lg_cublas_bind(&vendor->cublas, NULL, vendor->workspace, math_mode));

    lg_lt_heuristic heuristics[LG_LT_HEURISTICS];
    int found = watch->repeated ? 0 : LG_LT_HEURISTICS; /* the host's cost is held against the plain call */
    const lg_lt_key key = lg_lt_key_of(&vendor->cublas, p, compute_type, vendor->workspace.bytes);
    lg_lt_plan_destroy(&vendor->cublas, &vendor->plan);
    if (found > 0 && lg_lt_plan_create(&vendor->cublas, &key, &vendor->plan, heuristics, &found) != LINALG_OK)
        found = 0;

    peer variants[1 + LG_LT_HEURISTICS];
    for (int i = 0; i <= found; i++) {
        variants[i] = *vendor;
        variants[i].uses_lt = i > 0;
        variants[i].name = i > 0 ? "cublasLt" : "cublas";
        if (i > 0)
            variants[i].plan.choice = heuristics[i - 1];
    }
    return keep_fastest(vendor, variants, 1 + found, watch);
}

linalg_status peer_choose(peer *vendor, const lg_gemm *problem, const stopwatch *watch) {
    vendor->problem = *problem;
    vendor->name = NULL;
    if (!vendor_takes(vendor, problem))
        return LINALG_OK;
    return vendor->device.type == LINALG_CUDA ? choose_on_gpu(vendor, watch) : choose_on_cpu(vendor, watch);
}
