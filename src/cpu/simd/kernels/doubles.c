/* The kernels for sums of doubles. */
#include "cpu/simd/kernels/kernels.h"

#define KIND doubles
#define UNIT_BYTES 8
#define add_products add_products_of_doubles
typedef double unit;
typedef doubles units;
enum { TERMS_PER_UNIT = 1 };

#define WITH_DTYPE(dtype, function, ...) function(LINALG_F64, __VA_ARGS__)
#define WITH_INPUT_DTYPE WITH_DTYPE
#define UNIT_DTYPE LINALG_F64

SPECIALIZED units load_units(linalg_dtype dtype, const char *address, int zero_point) {
    (void)dtype, (void)zero_point;
    return *(const units *)address;
}

#include "cpu/simd/kernels/products.h"
#include "cpu/simd/kernels/tiny.h"
#include "cpu/simd/kernels/transfers.h"
