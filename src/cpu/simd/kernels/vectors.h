/* The few operations that differ between instruction sets. The rest is GCC's vector arithmetic. */
#ifndef LG_CPU_SIMD_KERNELS_VECTORS_H
#define LG_CPU_SIMD_KERNELS_VECTORS_H

#include "half/half.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86(name) _mm512_##name
#define X86_INTEGERS __m512i
#define X86_HALF_INTEGERS __m256i
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86(name) _mm256_##name
#define X86_INTEGERS __m256i
#define X86_HALF_INTEGERS __m128i
#else
#define VECTOR_BYTES 16
#endif

#if defined(X86) || defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

/* Inlined with constant arguments, so that each use is a kernel of its own. */
#define SPECIALIZED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
/* A vector aliases its elements. With may_alias besides, GCC keeps two copies of each sum, and spills. */
#define VECTOR_OF(type, bytes) type __attribute__((vector_size(bytes), aligned(1)))

typedef VECTOR_OF(float, VECTOR_BYTES) floats;
typedef VECTOR_OF(double, VECTOR_BYTES) doubles;
typedef VECTOR_OF(int32_t, VECTOR_BYTES) ints;
typedef VECTOR_OF(uint32_t, VECTOR_BYTES) words;
typedef VECTOR_OF(int16_t, VECTOR_BYTES) shorts;
typedef VECTOR_OF(uint16_t, VECTOR_BYTES / 2) narrow_floats;
typedef VECTOR_OF(uint8_t, VECTOR_BYTES / 2) unsigned_bytes;
typedef VECTOR_OF(int8_t, VECTOR_BYTES / 2) signed_bytes;

SPECIALIZED floats load_floats(linalg_dtype dtype, const char *address) {
    if (dtype == LINALG_F32)
        return *(const floats *)address;
    const narrow_floats bits = *(const narrow_floats *)address;
#ifdef X86
    return dtype == LINALG_F16 ? (floats)X86(cvtph_ps)((X86_HALF_INTEGERS)bits)
                               : (floats)((words)X86(cvtepu16_epi32)((X86_HALF_INTEGERS)bits) << 16);
#else
    if (dtype == LINALG_BF16)
        return (floats)(__builtin_convertvector(bits, words) << 16);
#ifdef __aarch64__
    return vcvt_f32_f16(vreinterpret_f16_u16(bits));
#else
    return (floats){lg_f16_to_float(bits[0]), lg_f16_to_float(bits[1]), lg_f16_to_float(bits[2]),
                    lg_f16_to_float(bits[3])};
#endif
#endif
}

/* The first `count` lanes, `stride` elements apart. The rest are zero. */
SPECIALIZED floats load_some_floats(linalg_dtype dtype, const char *from, int64_t stride, int64_t count) {
    enum { ALL = VECTOR_BYTES / sizeof(float) };
    if (stride == 1 && count >= ALL)
        return load_floats(dtype, from);
    floats wide = {0};
    narrow_floats narrow = {0};
#ifdef __AVX512F__
    if (stride == 1 && dtype == LINALG_F32)
        wide = _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
    else if (stride == 1)
        narrow = (narrow_floats)_mm256_maskz_loadu_epi16((__mmask16)((1U << count) - 1), from);
    else
#endif
        for (int64_t i = 0; i < count && i < ALL; i++)
            if (dtype == LINALG_F32)
                wide[i] = ((const float *)from)[i * stride];
            else
                narrow[i] = ((const uint16_t *)from)[i * stride];
    return dtype == LINALG_F32 ? wide : load_floats(dtype, (const char *)&narrow);
}

/* To nearest, whatever the rounding mode. */
SPECIALIZED narrow_floats round_to_f16(floats values) {
#ifdef X86
    return (narrow_floats)X86(cvtps_ph)(values, _MM_FROUND_TO_NEAREST_INT);
#else
    return (narrow_floats){lg_float_to_f16(values[0]), lg_float_to_f16(values[1]), lg_float_to_f16(values[2]),
                           lg_float_to_f16(values[3])};
#endif
}

/* The first `count` lanes, `stride` elements apart. */
SPECIALIZED void store_floats(linalg_dtype dtype, floats values, char *to, int64_t stride, int64_t count) {
    enum { ALL = VECTOR_BYTES / sizeof(float) };
    narrow_floats narrow = dtype == LINALG_F16 ? round_to_f16(values) : (narrow_floats){0};
    if (dtype == LINALG_BF16) {
        uint16_t rounded[ALL];
#pragma omp simd
        for (int i = 0; i < ALL; i++)
            rounded[i] = lg_float_to_bf16(values[i]);
        memcpy(&narrow, rounded, sizeof narrow);
    }
    if (stride == 1 && count >= ALL && dtype == LINALG_F32)
        *(floats *)to = values;
    else if (stride == 1 && count >= ALL)
        *(narrow_floats *)to = narrow;
#ifdef __AVX512F__
    else if (stride == 1 && dtype == LINALG_F32)
        _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), values);
    else if (stride == 1)
        _mm256_mask_storeu_epi16(to, (__mmask16)((1U << count) - 1), (__m256i)narrow);
#endif
    else
        for (int64_t i = 0; i < count && i < ALL; i++)
            if (dtype == LINALG_F32)
                ((float *)to)[i * stride] = values[i];
            else
                ((uint16_t *)to)[i * stride] = narrow[i];
}

/* 8-bit elements less their zero point need 9 bits. Two of them, neighbours along k, make one 32-bit unit. */
SPECIALIZED ints load_pairs(linalg_dtype dtype, const char *address, int zero_point) {
#ifdef X86
    const X86_HALF_INTEGERS bytes = (X86_HALF_INTEGERS) * (const signed_bytes *)address;
    const shorts widened = (shorts)(dtype == LINALG_I8 ? X86(cvtepi8_epi16)(bytes) : X86(cvtepu8_epi16)(bytes));
#else
    const shorts widened = dtype == LINALG_I8 ? __builtin_convertvector(*(const signed_bytes *)address, shorts)
                                              : __builtin_convertvector(*(const unsigned_bytes *)address, shorts);
#endif
    return (ints)(widened - (int16_t)zero_point);
}

SPECIALIZED ints load_bytes(linalg_dtype dtype, const char *address) {
#ifdef X86
    __m128i bytes = {0};
    memcpy(&bytes, address, VECTOR_BYTES / 4);
    return (ints)(dtype == LINALG_I8 ? X86(cvtepi8_epi32)(bytes) : X86(cvtepu8_epi32)(bytes));
#else
    typedef VECTOR_OF(int8_t, VECTOR_BYTES / 4) signed_quarter;
    typedef VECTOR_OF(uint8_t, VECTOR_BYTES / 4) unsigned_quarter;
    return dtype == LINALG_I8 ? __builtin_convertvector(*(const signed_quarter *)address, ints)
                              : __builtin_convertvector(*(const unsigned_quarter *)address, ints);
#endif
}

/* Unlike the 8-bit instructions before VNNI, this never saturates. */
SPECIALIZED ints add_products_of_pairs(ints sums, ints a, ints b) {
#if defined(__AVX512VNNI__)
    return (ints)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
#elif defined(X86)
    return sums + (ints)X86(madd_epi16)((X86_INTEGERS)a, (X86_INTEGERS)b);
#elif defined(__SSE2__)
    return sums + (ints)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(__aarch64__)
    return sums + vpaddq_s32(vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b)),
                             vmull_high_s16((int16x8_t)a, (int16x8_t)b));
#else
    return sums + (a >> 16) * (b >> 16) + ((ints)((words)a << 16) >> 16) * ((ints)((words)b << 16) >> 16);
#endif
}

/* Named, and not left to the compiler, so that every tile size rounds alike. */
SPECIALIZED floats add_products_of_floats(floats sums, floats a, floats b) {
#ifdef X86
    return X86(fmadd_ps)(a, b, sums);
#elif defined(__aarch64__)
    return vfmaq_f32(sums, a, b);
#else
    return sums + a * b;
#endif
}

SPECIALIZED doubles add_products_of_doubles(doubles sums, doubles a, doubles b) {
#ifdef X86
    return X86(fmadd_pd)(a, b, sums);
#elif defined(__aarch64__)
    return vfmaq_f64(sums, a, b);
#else
    return sums + a * b;
#endif
}

#endif
