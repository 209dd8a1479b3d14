#include <linalg/linalg.h>
#include <stdio.h>

int main(void) {
    const linalg_device cpu = {LINALG_CPU, 0};
    float x[2][3] = {{1, 2, 3}, {4, 5, 6}};
    float w[2][3] = {{1, 0, -1}, {2, 1, 0}};
    float y[2][2];
    const linalg_tensor a = linalg_matrix(x, cpu, LINALG_F32, 2, 3);
    const linalg_tensor b = linalg_matrix(w, cpu, LINALG_F32, 2, 3);
    const linalg_tensor c = linalg_matrix(y, cpu, LINALG_F32, 2, 2);

    linalg_context *ctx = NULL;
    linalg_status status = linalg_context_create(cpu, &ctx);
    if (status == LINALG_OK)
        status = linalg_gemm(ctx, &a, &b, &c, 1.0, 0.0, false, true); /* y = x * w^T */
    if (status == LINALG_OK)
        printf("%g %g %g %g\n", y[0][0], y[0][1], y[1][0], y[1][1]); /* -2 4 -2 13 */
    else
        fprintf(stderr, "%s\n", linalg_last_error());
    linalg_context_destroy(ctx);
    return status != LINALG_OK;
}
