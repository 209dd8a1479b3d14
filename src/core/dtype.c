#include "core/dtype.h"

size_t linalg_dtype_size(linalg_dtype dtype) {
    return (unsigned)dtype < LG_DTYPE_COUNT ? (size_t)lg_size_of(dtype) : 0;
}

const char *linalg_dtype_name(linalg_dtype dtype) {
    static const char *const names[LG_DTYPE_COUNT] = {"f32", "f64", "f16", "bf16", "i8", "u8", "i32"};
    return (unsigned)dtype < LG_DTYPE_COUNT ? names[dtype] : "an unknown dtype";
}
