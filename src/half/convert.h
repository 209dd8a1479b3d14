/* Single elements, by a dtype that is known at run time. */
#ifndef LG_HALF_CONVERT_H
#define LG_HALF_CONVERT_H

#include "half/half.h"

#include <linalg/tensor.h>

LG_INLINE double lg_load(linalg_dtype dtype, const void *elements, int64_t index) {
    switch (dtype) {
    case LINALG_F32: return ((const float *)elements)[index];
    case LINALG_F64: return ((const double *)elements)[index];
    case LINALG_F16: return lg_f16_to_float(((const uint16_t *)elements)[index]);
    case LINALG_BF16: return lg_bf16_to_float(((const uint16_t *)elements)[index]);
    case LINALG_I8: return ((const int8_t *)elements)[index];
    case LINALG_U8: return ((const uint8_t *)elements)[index];
    case LINALG_I32: return ((const int32_t *)elements)[index];
    }
    return 0;
}

/* FP16 and BF16 are rounded from the float nearest to `value`. An integer dtype must hold it. */
LG_INLINE void lg_store(linalg_dtype dtype, void *elements, int64_t index, double value) {
    switch (dtype) {
    case LINALG_F32: ((float *)elements)[index] = (float)value; break;
    case LINALG_F64: ((double *)elements)[index] = value; break;
    case LINALG_F16: ((uint16_t *)elements)[index] = lg_float_to_f16((float)value); break;
    case LINALG_BF16: ((uint16_t *)elements)[index] = lg_float_to_bf16((float)value); break;
    case LINALG_I32: ((int32_t *)elements)[index] = (int32_t)value; break;
    case LINALG_I8:
    case LINALG_U8: ((uint8_t *)elements)[index] = (uint8_t)(int)value;
    }
}

#endif
