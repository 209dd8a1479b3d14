#include "base/dtype.h"

size_t linalg_dtype_size(linalg_dtype dtype) {
    return (unsigned)dtype < LG_DTYPE_COUNT ? (size_t)lg_size_of(dtype) : 0;
}

#define NAME_ROW(dtype, name, bytes, kind, sums) [dtype] = (name),

const char *linalg_dtype_name(linalg_dtype dtype) {
    static const char *const names[LG_DTYPE_COUNT] = {LG_DTYPES(NAME_ROW)};
    return (unsigned)dtype < LG_DTYPE_COUNT ? names[dtype] : "an unknown dtype";
}
