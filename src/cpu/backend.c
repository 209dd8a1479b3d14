#include "core/context.h"
#include "cpu/blas_threads.h"

#include <stdlib.h>

// clang-format off
#define GEMM_ROUTES(ROUTE) \
    ROUTE(lg_cpu_blas) \
    ROUTE(lg_cpu_panels) \
    ROUTE(lg_cpu_reference)
// clang-format on

LG_DEFINE_ROUTE_TABLE(gemm_routes, GEMM_ROUTES);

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
    return LINALG_OK;
}

static linalg_status enter(linalg_context *ctx) {
    lg_cap_blas_threads(ctx->max_threads);
    return LINALG_OK;
}

static linalg_status leave(linalg_context *ctx) {
    lg_restore_blas_threads(ctx->max_threads);
    return LINALG_OK;
}

const lg_backend lg_cpu_backend = {
    .gemm_routes = &gemm_routes, .open = open_cpu, .close = lg_scratch_release, .enter = enter, .leave = leave};
