#include "gpu/gemm/pack/pack.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/versions.h"
#include "gpu/solve/common/small_routes.h"
#include "ops/gemm/route.h"
#include "runtime/context.h"

// clang-format off
#define ROUTES(ROUTE) \
    ROUTE(lg_gemm_route, lg_gpu_sgemm_ex) \
    ROUTE(lg_gemm_route, lg_gpu_sgemm) \
    ROUTE(lg_gemm_route, lg_gpu_dgemm) \
    ROUTE(lg_gemm_route, lg_gpu_strided_batched) \
    ROUTE(lg_gemm_route, lg_gpu_cublaslt) \
    ROUTE(lg_gemm_route, lg_gpu_restage) \
    ROUTE(lg_gemm_route, lg_gpu_direct) \
    ROUTE(lg_gemm_route, lg_gpu_fragments) \
    ROUTE(lg_gemm_route, lg_gpu_tiny) \
    ROUTE(lg_gemm_route, lg_gpu_slices) \
    ROUTE(lg_gemm_route, lg_gpu_wgmma_32) \
    ROUTE(lg_gemm_route, lg_gpu_wgmma_64) \
    ROUTE(lg_gemm_route, lg_gpu_wgmma_128) \
    ROUTE(lg_gemm_route, lg_gpu_wgmma_128x32) \
    ROUTE(lg_gemm_route, lg_gpu_wgmma_32x128) \
    ROUTE(lg_gemm_route, lg_gpu_wgmma_128x64x2) \
    ROUTE(lg_gemm_route, lg_gpu_wgmma_128x256) \
    ROUTE(lg_gemm_route, lg_gpu_restage_wgmma) \
    ROUTE(lg_gemm_route, lg_gpu_tile_32) \
    ROUTE(lg_gemm_route, lg_gpu_tile_64) \
    ROUTE(lg_gemm_route, lg_gpu_tile_128) \
    ROUTE(lg_gemm_route, lg_gpu_tile_128x32) \
    ROUTE(lg_gemm_route, lg_gpu_tile_32x128) \
    ROUTE(lg_gemm_route, lg_gpu_general) \
    ROUTE(lg_solver_route, lg_gpu_fragments_triangular) \
    ROUTE(lg_solver_route, lg_gpu_dense) \
    ROUTE(lg_solver_route, lg_gpu_least) \
    ROUTE(lg_solver_route, lg_gpu_elimination) \
    ROUTE(lg_solver_route, lg_gpu_registers) \
    ROUTE(lg_solver_route, lg_gpu_householder) \
    ROUTE(lg_solver_route, lg_gpu_blocked) \
    ROUTE(lg_solver_route, lg_gpu_left_looking) \
    ROUTE(lg_solver_route, lg_gpu_cublas_triangular) \
    ROUTE(lg_solver_route, lg_gpu_cusolver) \
    ROUTE(lg_solver_route, lg_gpu_gram)
// clang-format on

static const char *const retired[][2] = {{"skinny", "fragments"}, {"direct-triangular", "fragments-triangular"}, {0}};

LG_DEFINE_ROUTE_TABLE(routes, ROUTES, retired);

/* With the default cap, just enough for cuBLAS's workspace. */
static int64_t home_scratch(int64_t cap) {
    return lg_min(cap, LG_DEFAULT_SCRATCH_CAP) / 16;
}

static lg_text identify(const lg_target *target) {
    lg_text words = {0};
    lg_text_add(&words, "%s, sm_%d, %d multiprocessors, cuBLAS %d.%d", target->gpu.name,
                target->gpu.kernel_architecture, target->gpu.multiprocessors, target->cuda_version / 1000,
                target->cuda_version % 1000 / 10);
    return words;
}

/* Hopper's export parts share their architecture with the H100, but not its FP64. */
static lg_text device_kind(const lg_target *target) {
    lg_text kind = {0};
    const bool is_cut_down = target->gpu.architecture == 90 && target->gpu.fp64_ratio > 2;
    lg_text_add(&kind, "sm_%d%s", target->gpu.architecture, is_cut_down ? "-slow-fp64" : "");
    return kind;
}

const lg_backend lg_gpu_backend = {.routes = &routes,
                                   .requirement = lg_ability_requirement,
                                   .open = lg_gpu_open,
                                   .close = lg_gpu_close,
                                   .enter = lg_gpu_enter,
                                   .leave = lg_gpu_leave,
                                   .wait = lg_gpu_wait,
                                   .identify = identify,
                                   .device_kind = device_kind,
                                   .usual_kind = "sm_90",
                                   .claim_scratch = lg_gpu_claim_scratch,
                                   .home_scratch = home_scratch,
                                   .derived_bytes = lg_gpu_derived_bytes,
                                   .pack = lg_gpu_pack};
