/* FP16 and BF16 in plain C. No conversion depends on the rounding mode or on flushing to zero. */
#ifndef LG_HALF_HALF_H
#define LG_HALF_HALF_H

#include "base/arithmetic.h"

#include <string.h>

LG_INLINE uint32_t lg_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

LG_INLINE float lg_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

enum { LG_F16_REBIAS = (127 - 15) << 23 };

/* Selects by masks, so that loops over it vectorize. */
LG_INLINE float lg_f16_to_float(uint16_t half) {
    const int32_t magnitude = half & 0x7fff;
    const uint32_t is_special = -(uint32_t)(magnitude >= 0x7c00);
    const uint32_t is_subnormal = -(uint32_t)(magnitude < 0x400);
    const uint32_t normal = ((uint32_t)magnitude << 13) + LG_F16_REBIAS + (is_special & LG_F16_REBIAS);
    const uint32_t subnormal = lg_float_bits((float)magnitude * 0x1p-24F);
    return lg_float_from_bits((uint32_t)(half & 0x8000) << 16 | (is_subnormal & subnormal) | (~is_subnormal & normal));
}

LG_INLINE float lg_bf16_to_float(uint16_t half) {
    return lg_float_from_bits((uint32_t)half << 16);
}

/* To nearest, ties to even. */
LG_INLINE uint32_t lg_shift_and_round(uint32_t bits, uint32_t shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

LG_INLINE uint16_t lg_float_to_f16(float value) {
    const uint32_t sign = lg_float_bits(value) >> 16 & 0x8000;
    const uint32_t magnitude = lg_float_bits(value) & 0x7fffffff;
    const uint32_t exponent = magnitude >> 23;
    if (exponent > 127 + 15)
        return (uint16_t)(sign | (magnitude > 0x7f800000 ? 0x7e00 : 0x7c00));
    if (exponent >= 127 - 14)
        return (uint16_t)(sign | lg_shift_and_round(magnitude - LG_F16_REBIAS, 13));
    if (exponent >= 127 - 25)
        return (uint16_t)(sign | lg_shift_and_round((magnitude & 0x7fffff) | 0x800000, 126 - exponent));
    return (uint16_t)sign;
}

LG_INLINE uint16_t lg_float_to_bf16(float value) {
    const uint32_t bits = lg_float_bits(value);
    const int is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return (uint16_t)(is_nan ? bits >> 16 | 0x40 : lg_shift_and_round(bits, 16));
}

#endif
