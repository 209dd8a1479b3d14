#ifndef LINALG_TENSOR_H
#define LINALG_TENSOR_H

#include <linalg/status.h>

#include <stddef.h>
#include <stdint.h>

#define LINALG_MAX_DIMS 8

typedef enum { LINALG_F32, LINALG_F64, LINALG_F16, LINALG_BF16, LINALG_I8, LINALG_U8, LINALG_I32 } linalg_dtype;
typedef enum { LINALG_CPU, LINALG_CUDA } linalg_device_type;

typedef struct {
    linalg_device_type type;
    int index;
} linalg_device;

/* A view that owns nothing. The last two axes are rows and columns; the others are batch axes. */
typedef struct {
    void *data;
    linalg_device device;
    linalg_dtype dtype;
    int ndim;
    int64_t shape[LINALG_MAX_DIMS];
    int64_t strides[LINALG_MAX_DIMS]; /* in elements; an input's may be zero or negative */
} linalg_tensor;

/* Bytes in one element, or 0 for a value that is no dtype. */
LINALG_API size_t linalg_dtype_size(linalg_dtype dtype);
/* "f32", "bf16" and so on, as workload files spell them. */
LINALG_API const char *linalg_dtype_name(linalg_dtype dtype);

/* Row-major views without gaps. Bad arguments give a view that every operator refuses. */
LINALG_API linalg_tensor linalg_dense(void *data, linalg_device device, linalg_dtype dtype, int ndim,
                                      const int64_t *shape);
LINALG_API linalg_tensor linalg_matrix(void *data, linalg_device device, linalg_dtype dtype, int64_t rows,
                                       int64_t columns);
LINALG_API linalg_tensor linalg_vector(void *data, linalg_device device, linalg_dtype dtype, int64_t length);

/* Views `tensor` with its rows on `axis` (MXNet's `axis`; negative counts from the end). The columns stay last and
   the other axes keep their order. `view` may be `tensor`. */
LINALG_API linalg_status linalg_rows_on_axis(const linalg_tensor *tensor, int axis, linalg_tensor *view);

#endif
