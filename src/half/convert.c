#include "half/convert.h"

/* Inlined with a constant dtype, and once with a stride of 1, so that each loop is specialized and vectorized. */
#define SPECIALIZED static inline __attribute__((always_inline))

SPECIALIZED void widen(linalg_dtype dtype, const void *restrict source, int64_t stride, int64_t count,
                       float *restrict dense) {
    if (stride == 1)
        for (int64_t i = 0; i < count; i++)
            dense[i] = (float)lg_load(dtype, source, i);
    else
        for (int64_t i = 0; i < count; i++)
            dense[i] = (float)lg_load(dtype, source, i * stride);
}

SPECIALIZED void narrow(linalg_dtype dtype, const float *restrict dense, int64_t count, void *restrict destination,
                        int64_t stride) {
    for (int64_t i = 0; i < count; i++)
        lg_store(dtype, destination, i * stride, dense[i]);
}

static void copy_doubles(const double *from, int64_t from_stride, double *to, int64_t to_stride, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i * to_stride] = from[i * from_stride];
}

void lg_widen(linalg_dtype dtype, const void *source, int64_t stride, int64_t count, void *dense) {
    switch (dtype) {
    case LINALG_F16: widen(LINALG_F16, source, stride, count, dense); break;
    case LINALG_BF16: widen(LINALG_BF16, source, stride, count, dense); break;
    case LINALG_F32: widen(LINALG_F32, source, stride, count, dense); break;
    default: copy_doubles(source, stride, dense, 1, count);
    }
}

void lg_narrow(linalg_dtype dtype, const void *dense, int64_t count, void *destination, int64_t stride) {
    switch (dtype) {
    case LINALG_F16: narrow(LINALG_F16, dense, count, destination, stride); break;
    case LINALG_BF16: narrow(LINALG_BF16, dense, count, destination, stride); break;
    case LINALG_F32: narrow(LINALG_F32, dense, count, destination, stride); break;
    default: copy_doubles(dense, 1, destination, stride, count);
    }
}
