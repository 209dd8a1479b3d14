/* All that the library knows about each dtype. */
#ifndef LG_BASE_DTYPE_H
#define LG_BASE_DTYPE_H

#include "base/arithmetic.h"

#include <linalg/tensor.h>

#include <assert.h>
#include <stdbool.h>

typedef enum { LG_FLOATING_POINT, LG_FLOATING_POINT_16, LG_INTEGER_8, LG_INTEGER } lg_dtype_kind;

/* The enumerator, its name in workload files, its bytes, its kind, and the dtype that its sums are held in. */
// clang-format off
#define LG_DTYPES(ROW) \
    ROW(LINALG_F32, "f32", 4, LG_FLOATING_POINT, LINALG_F32) \
    ROW(LINALG_F64, "f64", 8, LG_FLOATING_POINT, LINALG_F64) \
    ROW(LINALG_F16, "f16", 2, LG_FLOATING_POINT_16, LINALG_F32) \
    ROW(LINALG_BF16, "bf16", 2, LG_FLOATING_POINT_16, LINALG_F32) \
    ROW(LINALG_I8, "i8", 1, LG_INTEGER_8, LINALG_I32) \
    ROW(LINALG_U8, "u8", 1, LG_INTEGER_8, LINALG_I32) \
    ROW(LINALG_I32, "i32", 4, LG_INTEGER, LINALG_I32)
// clang-format on

/* Sets of dtypes. */
#define LG_DTYPE(dtype) (1U << (dtype))

/* Each column becomes one constant, with four bits for a dtype, so that a kernel can look it up with a shift. */
// NOLINTBEGIN(bugprone-macro-parentheses): each row continues an expression
#define LG_COUNT_ROW(dtype, name, bytes, kind, sums) +1
#define LG_BYTES_ROW(dtype, name, bytes, kind, sums) | (uint64_t)((bytes) - 1) << 4 * (dtype)
#define LG_SUMS_ROW(dtype, name, bytes, kind, sums) | (uint64_t)(sums) << 4 * (dtype)
#define LG_WIDE_ROW(dtype, name, bytes, kind, sums) | ((kind) == LG_FLOATING_POINT ? LG_DTYPE(dtype) : 0)
#define LG_16_BIT_ROW(dtype, name, bytes, kind, sums) | ((kind) == LG_FLOATING_POINT_16 ? LG_DTYPE(dtype) : 0)
#define LG_INT8_ROW(dtype, name, bytes, kind, sums) | ((kind) == LG_INTEGER_8 ? LG_DTYPE(dtype) : 0)
// NOLINTEND(bugprone-macro-parentheses)

// NOLINTBEGIN(misc-redundant-expression)
enum {
    LG_DTYPE_COUNT = 0 LG_DTYPES(LG_COUNT_ROW),
    LG_16_BIT_FLOATS = 0 LG_DTYPES(LG_16_BIT_ROW),
    LG_FLOATS = LG_16_BIT_FLOATS LG_DTYPES(LG_WIDE_ROW),
    LG_INT8S = 0 LG_DTYPES(LG_INT8_ROW)
};
// NOLINTEND(misc-redundant-expression)
static_assert(LG_DTYPE_COUNT <= 16, "a column of the table, and a set of dtypes, each fit one word");

/* The rest take a valid dtype. The size is signed, since it multiplies strides. */
LG_INLINE int64_t lg_size_of(linalg_dtype dtype) {
    return (int64_t)((0 LG_DTYPES(LG_BYTES_ROW)) >> 4 * dtype & 15) + 1;
}

/* The dtype that sums are held in. */
LG_INLINE linalg_dtype lg_compute_dtype(linalg_dtype dtype) {
    return (linalg_dtype)((0 LG_DTYPES(LG_SUMS_ROW)) >> 4 * dtype & 15);
}

/* Of either sign. */
LG_INLINE bool lg_is_int8(linalg_dtype dtype) {
    return LG_DTYPE(dtype) & LG_INT8S;
}

LG_INLINE bool lg_is_16_bit_float(linalg_dtype dtype) {
    return LG_DTYPE(dtype) & LG_16_BIT_FLOATS;
}

/* Whether its sums need a wider dtype. */
LG_INLINE bool lg_is_narrow(linalg_dtype dtype) {
    return LG_DTYPE(dtype) & (LG_16_BIT_FLOATS | LG_INT8S);
}

#endif
