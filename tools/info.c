#include "command.h"

#include "gpu/runtime/versions.h"
#include "gpu/vendor/library.h"
#include "ops/gemm/route.h"
#include "runtime/context.h"

#include <linalg/version.h>

#ifdef LINALG_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

static void describe_gpu(const arguments *args, json *out, const linalg_context *ctx) {
    const lg_gpu_model *gpu = &ctx->target.gpu;
    say(args, "cuda:%d  %s", ctx->device.index, target_text(&ctx->target).chars);
    say(args, "        %d multiprocessors, %.0f GB/s; our kernels are built for sm_%d%s", gpu->multiprocessors,
        gpu->bandwidth / 1e9, gpu->kernel_architecture, gpu->hopper_kernels ? "a" : "");
    json_object(out, NULL);
    json_number(out, "index", ctx->device.index);
    json_string(out, "name", gpu->name);
    json_number(out, "architecture", gpu->architecture);
    json_number(out, "multiprocessors", gpu->multiprocessors);
    json_number(out, "kernel_architecture", gpu->kernel_architecture);
    json_bool(out, "hopper_kernels", gpu->hopper_kernels);
    json_string(out, "planned_cuda", version_text(ctx->target.cuda_version).chars);
    json_end(out);
}

static void describe_gpus(const arguments *args, json *out) {
    linalg_context *ctx = NULL;
    int index = 0;
    json_array(out, "gpus");
    for (; linalg_context_create_ex((linalg_device){LINALG_CUDA, index}, &args->context, &ctx) == LINALG_OK; index++) {
        describe_gpu(args, out, ctx);
        linalg_context_destroy(ctx);
    }
    json_end(out);
    json_string(out, "no_gpu_because", index == 0 ? linalg_last_error() : NULL);
    if (index == 0)
        say(args, "No GPU: %s", linalg_last_error());
}

static void describe_cublas(const arguments *args, json *out) {
    const lg_cublas_library *cublas = NULL;
    if (lg_process_cublas(&cublas) != LINALG_OK) {
        say(args, "%s", linalg_last_error());
        json_string(out, "cublas", NULL);
        return;
    }
    lg_text abilities = {0};
    json_object(out, "cublas");
    json_string(out, "version", version_text(cublas->version).chars);
    json_string(out, "path", cublas->path);
    json_array(out, "abilities");
    for (unsigned ability = 1; ability <= LG_LAST_CUBLAS_ABILITY; ability *= 2)
        if (cublas->abilities & ability) {
            json_string(out, NULL, lg_ability_name((lg_ability)ability));
            lg_text_add(&abilities, " %s", lg_ability_name((lg_ability)ability));
        }
    json_end(out);
    json_end(out);
    say(args, "cuBLAS %s, %s\n  abilities:%s", version_text(cublas->version).chars, cublas->path, abilities.chars);
}

static void describe_routes(const arguments *args, json *out, linalg_device_type type) {
    const lg_route_table *table = lg_backend_for(type)->routes;
    say(args, "\n%s routes:", type == LINALG_CPU ? "CPU" : "GPU");
    json_array(out, type == LINALG_CPU ? "cpu_routes" : "gpu_routes");
    for (int row = 0; row < table->count; row++) {
        const lg_route *route = table->rows[row];
        lg_text dtypes = {0};
        for (int dtype = 0; dtype < LG_DTYPE_COUNT; dtype++)
            if (route->dtypes & LG_DTYPE(dtype))
                lg_text_add(&dtypes, "%s%s", dtypes.length ? " " : "", linalg_dtype_name((linalg_dtype)dtype));
        lg_text operators = {0};
        for (int op = 0; op < LG_OPERATOR_COUNT; op++)
            if (lg_serves(route, (linalg_operator)op))
                lg_text_add(&operators, "%s%s", operators.length ? " " : "", lg_operators[op].name);
        say(args, "  %-17s %-23s %s", route->name, dtypes.chars, route->summary);
        if (route->family != &lg_gemm_family)
            say(args, "%20sfor %s", "", operators.chars);
        json_object(out, NULL);
        json_string(out, "name", route->name);
        json_string(out, "operators", operators.chars);
        json_string(out, "dtypes", dtypes.chars);
        json_string(out, "summary", route->summary);
        json_end(out);
    }
    json_end(out);
}

// NOLINTNEXTLINE(readability-non-const-parameter): every subcommand has this signature
linalg_status info_command(const arguments *args, json *out, bool *wrong) {
    (void)wrong;
    json_string(out, "version", linalg_version());
#ifdef LINALG_WITH_CUDA
    say(args, "linalg %s, built with CUDA %s", linalg_version(), LINALG_TOOLKIT_VERSION);
    json_string(out, "built_with_cuda", LINALG_TOOLKIT_VERSION);
    json_string(out, "built_with_runtime", version_text(CUDART_VERSION).chars);
#else
    say(args, "linalg %s, built without CUDA", linalg_version());
    json_string(out, "built_with_cuda", NULL);
#endif
    describe_gpus(args, out);
    describe_cublas(args, out);
    describe_routes(args, out, LINALG_CPU);
    describe_routes(args, out, LINALG_CUDA);
    return LINALG_OK;
}
