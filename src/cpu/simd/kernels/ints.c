/* The kernels for sums of ints. */
#include "cpu/simd/kernels/kernels.h"

#define KIND ints
#define UNIT_BYTES 4
#define add_products add_products_of_pairs
typedef int32_t unit;
typedef ints units;
enum { TERMS_PER_UNIT = 2 };

#define WITH_INPUT_DTYPE(dtype, function, ...)                                                                         \
    ((dtype) == LINALG_I8 ? function(LINALG_I8, __VA_ARGS__) : function(LINALG_U8, __VA_ARGS__))
#define UNIT_DTYPE LINALG_I32

SPECIALIZED units load_units(linalg_dtype dtype, const char *address, int zero_point) {
    return dtype == LINALG_I32 ? *(const units *)address : load_pairs(dtype, address, zero_point);
}

#include "cpu/simd/kernels/products.h"
