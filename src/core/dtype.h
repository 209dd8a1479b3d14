#ifndef LG_DTYPE_H
#define LG_DTYPE_H

#include <linalg/tensor.h>

#include <stdbool.h>

enum { LG_DTYPE_COUNT = LINALG_I32 + 1 };

/* Sets of dtypes. */
#define LG_DTYPE(dtype) (1U << (dtype))
#define LG_HALVES (LG_DTYPE(LINALG_F16) | LG_DTYPE(LINALG_BF16))
#define LG_REALS (LG_DTYPE(LINALG_F32) | LG_DTYPE(LINALG_F64) | LG_HALVES)

static inline bool lg_is_half(linalg_dtype dtype) {
    return dtype == LINALG_F16 || dtype == LINALG_BF16;
}

/* Of a valid dtype. Signed, since it multiplies strides. */
static inline int64_t lg_size_of(linalg_dtype dtype) {
    static const int8_t sizes[LG_DTYPE_COUNT] = {4, 8, 2, 2, 1, 1, 4};
    return sizes[dtype];
}

/* The dtype that sums, alpha and beta are held in. */
static inline linalg_dtype lg_compute_dtype(linalg_dtype dtype) {
    return lg_is_half(dtype) ? LINALG_F32 : dtype;
}

#endif
