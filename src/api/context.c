
#include "api/dispatch.h"
#include "base/options.h"
#include "ops/gemm/recent.h"
#include "plan/cache.h"
#include "runtime/log.h"
#include "workload/cost_file.h"
#include "workload/line.h"

#include <stdlib.h>

static linalg_status check_request(linalg_device device, const linalg_context_options *options) {
    if (device.type != LINALG_CPU && device.type != LINALG_CUDA)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "device.type is %d; expected LINALG_CPU or LINALG_CUDA",
                       (int)device.type);
    if (device.index < 0)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "device.index is %d; expected 0 or more", device.index);
    if (options->max_threads < 0)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "options.max_threads is %d; expected 0 or more", options->max_threads);
    if (!options->allocator.allocate != !options->allocator.release)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "options.allocator has one function; expected both or neither");
    return LINALG_OK;
}

/* The variable is for the whole process, so a context for another kind of device passes over its file. */
static linalg_status choose_costs(linalg_context *ctx) {
    const char *path = secure_getenv("LINALG_COSTS");
    LG_TRY(lg_use_built_in_costs(&ctx->target));
    const linalg_status status = path && *path ? linalg_context_load_costs(ctx, path) : LINALG_OK;
    return status == LINALG_DEVICE_MISMATCH ? LINALG_OK : status;
}

linalg_status linalg_context_load_costs(linalg_context *ctx, const char *path) {
    LG_TRY(lg_check_context(ctx));
    if (!path)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "path is NULL; expected a file of costs");
    lg_costs *loaded = NULL;
    LG_TRY(lg_load_costs(path, &ctx->target, &loaded));
    free(ctx->loaded_costs);
    ctx->loaded_costs = loaded;
    lg_forget_calls(ctx);
    return LINALG_OK;
}

linalg_status linalg_context_create_ex(linalg_device device, const linalg_context_options *options,
                                       linalg_context **ctx) {
    if (!ctx)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "ctx is NULL; expected a place for the new context");
    *ctx = NULL;
    linalg_context_options known;
    LG_TRY(lg_read_options(options, &known, sizeof known));
    LG_TRY(check_request(device, &known));

    struct {
        linalg_context ctx;
        lg_plan_cache plans;
        lg_recent_call recent_calls[LG_RECENT_CALLS];
    } *whole = calloc(1, sizeof *whole);
    if (!whole)
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate a context");
    linalg_context *made = &whole->ctx;
    *made = (linalg_context){.device = device,
                             .backend = lg_backend_for(device.type),
                             .target = {.type = device.type},
                             .allocator = known.allocator,
                             .scratch_caps = lg_scratch_caps_of(device.type, &known),
                             .scratch_per_call = known.scratch_per_call,
                             .max_threads = known.max_threads,
                             .logger = known.logger,
                             .recording = -1,
                             .last_route = LG_NO_ROUTE,
                             .plans = &whole->plans,
                             .recent_calls = whole->recent_calls};
    linalg_status status = made->backend->open(made, &known);
    if (status == LINALG_OK)
        status = choose_costs(made);
    if (status == LINALG_OK)
        status = lg_start_recording(made, LG_WORKLOAD_VERSION);
    if (status == LINALG_OK)
        *ctx = made;
    else
        linalg_context_destroy(made);
    return status;
}

linalg_status linalg_context_create(linalg_device device, linalg_context **ctx) {
    return linalg_context_create_ex(device, NULL, ctx);
}

linalg_status linalg_context_set_stream(linalg_context *ctx, void *cuda_stream) {
    LG_TRY(lg_check_context(ctx));
    if (cuda_stream && ctx->device.type == LINALG_CPU)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "cuda_stream is %p; expected NULL for a CPU context", cuda_stream);
    ctx->stream = cuda_stream;
    return LINALG_OK;
}

linalg_status linalg_context_wait(linalg_context *ctx) {
    LG_TRY(lg_check_context(ctx));
    return ctx->backend->wait(ctx);
}

const char *linalg_context_last_route(const linalg_context *ctx) {
    return ctx ? ctx->last_route : LG_NO_ROUTE;
}

void linalg_context_destroy(linalg_context *ctx) {
    if (!ctx)
        return;
    ctx->backend->close(ctx);
    lg_stop_recording(ctx);
    lg_follow_tuning(ctx->plans, NULL, 0);
    free(ctx->loaded_costs);
    free(ctx);
}
