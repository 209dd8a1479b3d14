/* Moves units in and out of vectors, and between their lanes. */
#ifndef LG_CPU_SIMD_KERNELS_SHUFFLES_H
#define LG_CPU_SIMD_KERNELS_SHUFFLES_H

enum { LANES = VECTOR_BYTES / sizeof(unit) };

/* The indices of a shuffle that interleaves two vectors, from lane `first`. */
#define PAIRS_1(first) (first), (first) + LANES
#define PAIRS_2(first) PAIRS_1(first), PAIRS_1((first) + 1)
#define PAIRS_4(first) PAIRS_2(first), PAIRS_2((first) + 2)
#define PAIRS_8(first) PAIRS_4(first), PAIRS_4((first) + 4)
#if VECTOR_BYTES == 16 * UNIT_BYTES
#define INTERLEAVED PAIRS_8
#elif VECTOR_BYTES == 8 * UNIT_BYTES
#define INTERLEAVED PAIRS_4
#elif VECTOR_BYTES == 4 * UNIT_BYTES
#define INTERLEAVED PAIRS_2
#else
#define INTERLEAVED PAIRS_1
#endif

/* Before version 12, GCC has only the form that takes the indices as a vector. */
#if defined(__clang__) || __GNUC__ >= 12
#define SHUFFLE(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define SHUFFLE(x, y, ...) __builtin_shuffle(x, y, (__typeof__((x) < (y))){__VA_ARGS__})
#endif

/* Between memory of any real dtype and units of its compute dtype. */
SPECIALIZED units load_reals(linalg_dtype dtype, const char *from) {
    return sizeof(unit) < sizeof(double) ? (units)load_floats(dtype, from) : *(const units *)from;
}

SPECIALIZED void store_reals(linalg_dtype dtype, units values, char *to) {
    if (sizeof(unit) < sizeof(double))
        store_floats(dtype, (floats)values, to, 1, LANES);
    else
        *(units *)to = values;
}

/* Each round interleaves vectors that are half the square apart. */
SPECIALIZED void transpose(units square[LANES]) {
    UNROLLED
    for (int round = 1; round < LANES; round *= 2) {
        units next[LANES];
        UNROLLED
        for (int i = 0; i < LANES / 2; i++) {
            next[i + i] = SHUFFLE(square[i], square[i + LANES / 2], INTERLEAVED(0));
            next[i + i + 1] = SHUFFLE(square[i], square[i + LANES / 2], INTERLEAVED(LANES / 2));
        }
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = next[i];
    }
}

#endif
