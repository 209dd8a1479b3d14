#include "cpu/runtime/threads.h"
#include "cpu/simd/isa.h"
#include "cpu/vendor/blas.h"
#include "ops/gemm/packed.h"
#include "ops/gemm/route.h"
#include "ops/solve/route.h"
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

// clang-format off
#define ROUTES(ROUTE) \
    ROUTE(lg_gemm_route, lg_cpu_blas) \
    ROUTE(lg_gemm_route, lg_cpu_tiny) \
    ROUTE(lg_gemm_route, lg_cpu_few_rows) \
    ROUTE(lg_gemm_route, lg_cpu_blocked) \
    ROUTE(lg_gemm_route, lg_cpu_onednn) \
    ROUTE(lg_gemm_route, lg_cpu_reference) \
    ROUTE(lg_solver_route, lg_cpu_lapack) \
    ROUTE(lg_solver_route, lg_cpu_lanes)
// clang-format on

LG_DEFINE_ROUTE_TABLE(routes, ROUTES, NULL);

static void *allocate(void *user, size_t bytes, void *stream) {
    (void)user, (void)stream;
    return aligned_alloc(LG_SCRATCH_ALIGNMENT, bytes);
}

static void release(void *user, void *memory, size_t bytes, void *stream) {
    (void)user, (void)bytes, (void)stream;
    free(memory);
}

static linalg_status open_cpu(linalg_context *ctx, const linalg_context_options *options) {
    if (!options->allocator.allocate)
        ctx->allocator = (linalg_allocator){allocate, release, NULL};
    ctx->target.bandwidth = ctx->target.clock = LG_CPU_NOMINAL_RATE;
    ctx->target.threads = lg_available_threads(options->max_threads);
    ctx->target.blas_vector_bytes = lg_blas_vector_bytes();
    LG_TRY(lg_choose_cpu_kernels(&ctx->target.cpu));
    ctx->target.abilities = lg_cpu_abilities(ctx->target.cpu);
    return LINALG_OK;
}

static lg_text identify(const lg_target *target) {
    lg_text words = {0};
    lg_text_add(&words, "a CPU with %s, %d threads%s", target->cpu->name, target->threads,
                target->abilities & LG_CPU_ONEDNN ? ", oneDNN" : "");
    return words;
}

static lg_text device_kind(const lg_target *target) {
    lg_text kind = {0};
    lg_text_add(&kind, "%s", target->cpu->vector_bytes == 64 ? "avx512" : target->cpu->name);
    return kind;
}

static const char *requirement(unsigned abilities) {
    return abilities & LG_CPU_VNNI ? "it needs a processor with AVX-512 VNNI" : "it needs libdnnl.so.3";
}

static linalg_status stay(linalg_context *ctx) {
    (void)ctx;
    return LINALG_OK;
}

static int64_t derived_bytes(const linalg_tensor *packed, const lg_target *target) {
    (void)packed, (void)target;
    return 0;
}

static linalg_status pack(linalg_context *ctx, const lg_matrix *source, const linalg_packed *packed) {
    (void)ctx;
    const linalg_tensor *to = &packed->tensor;
    const int64_t size = lg_size_of(to->dtype);
    memset(packed->memory.memory, 0, (size_t)packed->memory.bytes);
    for (int64_t column = 0; column < to->shape[1]; column++)
        for (int64_t row = 0; row < to->shape[0]; row++)
            memcpy((char *)to->data + (column * to->strides[1] + row) * size,
                   source->data + lg_element_offset(source, row, column) * size, (size_t)size);
    return LINALG_OK;
}

const lg_backend lg_cpu_backend = {.routes = &routes,
                                   .requirement = requirement,
                                   .open = open_cpu,
                                   .close = lg_scratch_release,
                                   .enter = stay,
                                   .leave = stay,
                                   .wait = stay,
                                   .threads = lg_available_threads,
                                   .identify = identify,
                                   .device_kind = device_kind,
                                   .usual_kind = "portable",
                                   .derived_bytes = derived_bytes,
                                   .pack = pack};
