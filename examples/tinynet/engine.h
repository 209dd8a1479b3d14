/* The framework's tensors, and its one bridge to linalg. Master values are floats on the host; products take copies
   in the engine's dtype on the engine's device, and give floats back, as mixed-precision training does. */
#ifndef TINYNET_ENGINE_H
#define TINYNET_ENGINE_H

#include <linalg/linalg.h>

typedef struct {
    linalg_device device;
    linalg_dtype dtype;
    linalg_context *ctx;
} engine;

typedef struct {
    int64_t rows, columns;
    float *values;
    void *on_device;
} matrix;

/* These print the cause and exit on failure. */
engine engine_open(linalg_device device, linalg_dtype dtype);
void engine_close(engine *e);
matrix matrix_create(const engine *e, int64_t rows, int64_t columns);
void matrix_destroy(const engine *e, matrix *m);

/* The same values in another shape. */
matrix reshaped(const matrix *m, int64_t rows);

/* product = op(a) * op(b), plus `bias` in each row unless that is NULL. */
void multiply(const engine *e, const matrix *a, bool transpose_a, const matrix *b, bool transpose_b, const matrix *bias,
              matrix *product);

#endif
