/* The kernels for sums of floats. */
#include "cpu/simd/kernels/kernels.h"

#define KIND floats
#define UNIT_BYTES 4
#define add_products add_products_of_floats
typedef float unit;
typedef floats units;
enum { TERMS_PER_UNIT = 1 };

/* Calls function(dtype, ...) with a constant dtype. */
#define WITH_DTYPE(dtype, function, ...)                                                                               \
    ((dtype) == LINALG_F16    ? function(LINALG_F16, __VA_ARGS__)                                                      \
     : (dtype) == LINALG_BF16 ? function(LINALG_BF16, __VA_ARGS__)                                                     \
                              : function(LINALG_F32, __VA_ARGS__))
/* The same for a product's input, which may be weights. */
#define WITH_INPUT_DTYPE(dtype, function, ...)                                                                         \
    ((dtype) == LINALG_I8 ? function(LINALG_I8, __VA_ARGS__) : WITH_DTYPE(dtype, function, __VA_ARGS__))
#define UNIT_DTYPE LINALG_F32

SPECIALIZED units load_units(linalg_dtype dtype, const char *address, int zero_point) {
    (void)zero_point;
    return dtype == LINALG_I8 ? __builtin_convertvector(load_bytes(dtype, address), floats)
                              : load_floats(dtype, address);
}

#include "cpu/simd/kernels/products.h"
#include "cpu/simd/kernels/tiny.h"
#include "cpu/simd/kernels/transfers.h"
