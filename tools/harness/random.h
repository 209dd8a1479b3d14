/* A small seeded generator (SplitMix64), the same on every platform. */
#ifndef HARNESS_RANDOM_H
#define HARNESS_RANDOM_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} generator;

static inline uint64_t random_bits(generator *g) {
    uint64_t bits = g->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* Both ends included. */
static inline int64_t random_between(generator *g, int64_t low, int64_t high) {
    return low + (int64_t)(random_bits(g) % (uint64_t)(high - low + 1));
}

static inline bool one_in(generator *g, int n) {
    return random_between(g, 1, n) == 1;
}

/* In (0, 1). */
static inline double random_fraction(generator *g) {
    return ((double)(random_bits(g) >> 12) + 0.5) * 0x1p-52;
}

/* In (-1, 1). */
static inline double random_signed(generator *g) {
    return 2 * random_fraction(g) - 1;
}

static inline double random_normal(generator *g) {
    const double radius = sqrt(-2 * log(random_fraction(g)));
    return radius * cos(M_PI * random_signed(g));
}

static inline int64_t random_log_uniform(generator *g, int64_t low, int64_t high) {
    return (int64_t)((double)low * pow((double)(high + 1) / (double)low, random_fraction(g)));
}

#endif
