/* Small integer helpers, shared by host code and kernels. */
#ifndef LG_BASE_ARITHMETIC_H
#define LG_BASE_ARITHMETIC_H

#include <stdint.h>

#ifdef __CUDACC__
#define LG_INLINE static inline __host__ __device__
#else
#define LG_INLINE static inline
#endif

#define LG_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define LG_MIB ((int64_t)1 << 20)

LG_INLINE int64_t lg_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

LG_INLINE int64_t lg_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

LG_INLINE int64_t lg_abs(int64_t a) {
    return a < 0 ? -a : a;
}

LG_INLINE int64_t lg_ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

LG_INLINE int64_t lg_round_up(int64_t a, int64_t multiple) {
    return lg_ceil_div(a, multiple) * multiple;
}

/* The largest power of two, at most `limit`, that divides every value OR-ed into `bits`. */
LG_INLINE int lg_alignment(uint64_t bits, int limit) {
    bits |= (uint64_t)limit;
    return (int)(bits & (~bits + 1));
}

#endif
