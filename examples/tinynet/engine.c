#include "engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef TINYNET_CUDA
#include <cuda_runtime_api.h>
#endif

static void require(bool condition, const char *cause) {
    if (condition)
        return;
    fprintf(stderr, "tinynet: %s\n", cause);
    exit(EXIT_FAILURE);
}

static void check(linalg_status status) {
    require(status == LINALG_OK, linalg_last_error());
}

static void print_warning(void *user, linalg_log_level level, const char *message) {
    (void)user, (void)level;
    fprintf(stderr, "linalg: %s\n", message);
}

engine engine_open(linalg_device device, linalg_dtype dtype) {
    const linalg_context_options options = {
        .size = sizeof options, .logger = {.write = print_warning}, .scratch_cap = 64 << 20, .max_threads = 2};
    engine e = {device, dtype, NULL};
    check(linalg_context_create_ex(device, &options, &e.ctx));
    return e;
}

void engine_close(engine *e) {
    linalg_context_destroy(e->ctx);
}

matrix matrix_create(const engine *e, int64_t rows, int64_t columns) {
    const size_t bytes = (size_t)(rows * columns) * sizeof(float);
    matrix m = {rows, columns, calloc(bytes, 1), e->device.type == LINALG_CPU ? malloc(bytes) : NULL};
#ifdef TINYNET_CUDA
    if (e->device.type == LINALG_CUDA)
        cudaMalloc(&m.on_device, bytes);
#endif
    require(m.values && m.on_device, "out of memory");
    return m;
}

void matrix_destroy(const engine *e, matrix *m) {
    free(m->values);
    if (e->device.type == LINALG_CPU)
        free(m->on_device);
#ifdef TINYNET_CUDA
    else
        cudaFree(m->on_device);
#endif
}

matrix reshaped(const matrix *m, int64_t rows) {
    return (matrix){rows, m->rows * m->columns / rows, m->values, m->on_device};
}

static void transfer(const engine *e, void *to, const void *from, size_t bytes) {
    if (e->device.type == LINALG_CPU)
        memcpy(to, from, bytes);
#ifdef TINYNET_CUDA
    else
        require(cudaMemcpy(to, from, bytes, cudaMemcpyDefault) == cudaSuccess, "a copy to or from the GPU failed");
#endif
}

/* Rounds to nearest. Training here stays far below half's largest value. */
static uint16_t to_half(float value) {
    const float rebiased = value * 0x1p-112F;
    uint32_t bits;
    memcpy(&bits, &rebiased, sizeof bits);
    return (uint16_t)((bits >> 16 & 0x8000) | ((bits & 0x7fffffff) + 0x1000) >> 13);
}

static linalg_tensor upload(const engine *e, const matrix *m, linalg_dtype dtype) {
    const size_t count = (size_t)(m->rows * m->columns);
    uint16_t *halves = dtype == LINALG_F16 ? malloc(count * sizeof *halves) : NULL;
    require(halves || dtype != LINALG_F16, "out of memory");
    for (size_t i = 0; halves && i < count; i++)
        halves[i] = to_half(m->values[i]);
    transfer(e, m->on_device, halves ? (const void *)halves : m->values, count * linalg_dtype_size(dtype));
    free(halves);
    return linalg_matrix(m->on_device, e->device, dtype, m->rows, m->columns);
}

void multiply(const engine *e, const matrix *a, bool transpose_a, const matrix *b, bool transpose_b, const matrix *bias,
              matrix *product) {
    const linalg_tensor left = upload(e, a, e->dtype);
    const linalg_tensor right = upload(e, b, e->dtype);
    const linalg_tensor addend = bias ? upload(e, bias, LINALG_F32) : (linalg_tensor){0};
    const linalg_tensor output =
        linalg_matrix(product->on_device, e->device, LINALG_F32, product->rows, product->columns);
    const linalg_gemm_options options = {
        .size = sizeof options, .transpose_a = transpose_a, .transpose_b = transpose_b};
    check(linalg_gemm_ex(e->ctx, &left, &right, bias ? &addend : NULL, &output, &options));
    transfer(e, product->values, product->on_device, (size_t)(product->rows * product->columns) * sizeof(float));
}
