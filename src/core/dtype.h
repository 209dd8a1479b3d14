#ifndef LG_DTYPE_H
#define LG_DTYPE_H

#include "core/arithmetic.h"

#include <linalg/tensor.h>

#include <stdbool.h>

enum { LG_DTYPE_COUNT = LINALG_I32 + 1 };

/* Sets of dtypes. */
#define LG_DTYPE(dtype) (1U << (dtype))
#define LG_HALVES (LG_DTYPE(LINALG_F16) | LG_DTYPE(LINALG_BF16))
#define LG_REALS (LG_DTYPE(LINALG_F32) | LG_DTYPE(LINALG_F64) | LG_HALVES)
#define LG_BYTES (LG_DTYPE(LINALG_I8) | LG_DTYPE(LINALG_U8))

LG_INLINE bool lg_is_byte(linalg_dtype dtype) {
    return dtype == LINALG_I8 || dtype == LINALG_U8;
}

LG_INLINE bool lg_is_half(linalg_dtype dtype) {
    return dtype == LINALG_F16 || dtype == LINALG_BF16;
}

/* Of a valid dtype. Signed, since it multiplies strides. */
LG_INLINE int64_t lg_size_of(linalg_dtype dtype) {
    return dtype == LINALG_F64 ? 8 : lg_is_half(dtype) ? 2 : lg_is_byte(dtype) ? 1 : 4;
}

/* The dtype that sums are held in. */
static inline linalg_dtype lg_compute_dtype(linalg_dtype dtype) {
    return lg_is_half(dtype) ? LINALG_F32 : lg_is_byte(dtype) ? LINALG_I32 : dtype;
}

#endif
