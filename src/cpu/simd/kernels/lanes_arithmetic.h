/* Arithmetic on a vector of matrices, as solvers/team_reflectors.h asks for it. The team is the calling thread. */
#ifndef LG_CPU_SIMD_KERNELS_LANES_ARITHMETIC_H
#define LG_CPU_SIMD_KERNELS_LANES_ARITHMETIC_H

#define TEAM_FUNCTION SPECIALIZED
#define NOT_UNROLLED
#define UNROLLED_TWICE
#define IN_DOUBLE (UNIT_BYTES == 8)

#if UNIT_BYTES == 4
#define X86_REAL(name) X86(name##_ps)
#else
#define X86_REAL(name) X86(name##_pd)
#endif

typedef units real;
typedef __typeof__((real){0} < (real){0}) mask;

typedef struct {
    int rank, size, lane, width;
} team;

static const team alone = {0, 1, 0, 1};

SPECIALIZED real splat(double value) {
    return (unit)value - (real){0};
}

SPECIALIZED real pick(mask chosen, real x, real y) {
#if VECTOR_BYTES == 64
    return (real)_mm512_ternarylogic_epi32((__m512i)chosen, (__m512i)x, (__m512i)y, 0xca);
#elif VECTOR_BYTES == 32
    return X86_REAL(blendv)(y, x, (real)chosen);
#else
    return (real)((chosen & (mask)x) | (~chosen & (mask)y));
#endif
}

SPECIALIZED real magnitude(real x) {
    return (real)((mask)x & ~(mask)splat(-0.0));
}

SPECIALIZED real larger(real x, real y) {
#ifdef X86
    return X86_REAL(max)(y, x);
#else
    return pick(y > x, y, x);
#endif
}

SPECIALIZED real with_sign(real size, real sign) {
    return (real)((mask)magnitude(size) | ((mask)sign & (mask)splat(-0.0)));
}

/* The power of two at or below a positive, normal number. */
SPECIALIZED real binade(real x) {
    return (real)((mask)x & (mask)splat(INFINITY));
}

/* Its inverse, below the top binade. */
SPECIALIZED real inverse_binade(real x) {
    return (real)((mask)splat(IN_DOUBLE ? 0x1p1023 : 0x1p127) - (mask)binade(x));
}

/* Keeps the compiler from fusing a product into the addition that takes it. */
SPECIALIZED real rounded(real product) {
#ifdef X86
    __asm__("" : "+v"(product));
#elif defined __aarch64__
    __asm__("" : "+w"(product));
#endif
    return product;
}

SPECIALIZED real root(real x) {
#ifdef X86
    return X86_REAL(sqrt)(x);
#else
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = IN_DOUBLE ? (unit)sqrt(x[lane]) : sqrtf((float)x[lane]);
    return x;
#endif
}

SPECIALIZED real inverse_root(real x) {
    return splat(1) / root(x);
}

SPECIALIZED bool any_lane(mask chosen) {
#if VECTOR_BYTES == 64
    return _mm512_test_epi32_mask((__m512i)chosen, (__m512i)chosen) != 0;
#elif VECTOR_BYTES == 32
    return _mm256_movemask_ps((__m256)chosen) != 0;
#else
    return (((ints)chosen)[0] | ((ints)chosen)[1] | ((ints)chosen)[2] | ((ints)chosen)[3]) != 0;
#endif
}

SPECIALIZED bool any_team(mask chosen) {
    return any_lane(chosen);
}

SPECIALIZED real sum_over(real value, int threads) {
    (void)threads;
    return value;
}

SPECIALIZED real largest_over(real value, int threads) {
    (void)threads;
    return value;
}

typedef struct {
    int shift, first, every, end;
} share;

SPECIALIZED share share_of(const team *t, bool contiguous, int count, int length) {
    (void)t, (void)contiguous, (void)count;
    return (share){0, 0, 1, length};
}

/* Row 0 changes places with each lane's row `other`. */
static void swap_lines(const team *t, real *first, int apart, int step, int length, real other) {
    (void)t;
    for (int lane = 0; lane < LANES; lane++) {
        const int64_t distance = (int64_t)other[lane] * apart * LANES;
        unit *x = (unit *)first + lane;
        for (int i = 0; distance > 0 && i < length; i++, x += (int64_t)step * LANES) {
            const unit kept = x[0];
            x[0] = x[distance];
            x[distance] = kept;
        }
    }
}

SPECIALIZED void team_sync(const team *t) {
    (void)t;
}

#endif
