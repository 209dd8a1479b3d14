/* A program as version 0.1.0's docs teach it. It is built against that version's headers, which lie beside it, and
   against today's. The padding of its structs is dirty. */
#include <linalg/linalg.h>

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define DIRTY_AFTER(value, type, field) memset((char *)&(value) + offsetof(type, field) + sizeof(bool), 0xff, 7)

int main(void) {
    const linalg_device cpu = {LINALG_CPU, 0};
    float x[2][2] = {{2, 0}, {1, 3}};
    float y[2][2];
    const linalg_tensor a = linalg_matrix(x, cpu, LINALG_F32, 2, 2);
    const linalg_tensor d = linalg_matrix(y, cpu, LINALG_F32, 2, 2);
    linalg_context_options settings = {.size = sizeof settings, .max_threads = 1};
    const linalg_gemm_options options = {.size = sizeof options, .transpose_b = true, .activation = LINALG_RELU};
    linalg_call call = {.size = sizeof call, .op = LINALG_POTRF, .a = &d, .out = &d, .route = "lanes"};
    DIRTY_AFTER(settings, linalg_context_options, scratch_per_call);
    DIRTY_AFTER(call, linalg_call, lapack_info);

    linalg_context *ctx = NULL;
    linalg_route routes[2] = {{NULL, true}, {"untouched", true}};
    size_t bytes = 0;
    const bool worked = linalg_context_create_ex(cpu, &settings, &ctx) == LINALG_OK &&
                        linalg_gemm_scratch_size(ctx, &a, &a, NULL, &d, &options, &bytes) == LINALG_OK &&
                        linalg_gemm_ex(ctx, &a, &a, NULL, &d, &options) == LINALG_OK &&
                        linalg_call_route(ctx, &call, &routes[0]) == LINALG_OK && linalg_run(ctx, &call) == LINALG_OK;
    linalg_context_destroy(ctx);
    if (!worked)
        return fprintf(stderr, "%s\n", linalg_last_error());
    printf("%g %g %g %g %s %d %s\n", y[0][0], y[0][1], y[1][0], y[1][1], routes[0].name, routes[0].vendor,
           routes[1].name);
    return 0;
}
