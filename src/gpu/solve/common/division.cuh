// Division and square roots without branches, for the dependent steps of a factorization.
#pragma once

#include "gpu/runtime/kernel.cuh"

namespace lg {

// Of a number far from the ends of the range, or of zero or Inf. A division would branch, and so hold up what follows.
template <class T>
LG_DEVICE T reciprocal(T value) {
    T rough;
    if constexpr (sizeof(T) == 4)
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(value));
    else
        asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(value));
    const T error = fma(-value, rough, T{1});
    const T better = sizeof(T) == 4 ? rough : fma(rough, fma(error, error, error), rough);
    return isnan(error) ? rough : fma(better, fma(-value, better, T{1}), better);
}

// By its inverse. A power of two first brings the divisor away from the ends of the range.
template <class T>
struct alignas(2 * sizeof(T)) divisor {
    T power, inverse;

    static LG_DEVICE divisor of(T value) {
        const T power = fabs(value) < T(0x1p-100) ? T(0x1p60) : fabs(value) > T(0x1p100) ? T(0x1p-60) : 1;
        return {power, reciprocal(value * power)};
    }

    LG_DEVICE T roughly(T x) const {
        return x * power * inverse;
    }

    // So that a row that repeats the pivot's cancels to zero.
    LG_DEVICE T exactly(T x, T value) const {
        const T first = roughly(x);
        return fma(fma(-value * power, first, x * power), inverse, first);
    }
};

// Exact for a perfect square. It is NaN for zero, for a negative number and for Inf.
template <class T>
struct square_root {
    T value, inverse;

    // The instruction flushes subnormals.
    static LG_DEVICE T rough_inverse(T square) {
        T rough;
        if constexpr (sizeof(T) == 4)
            asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(square));
        else
            asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(square));
        return rough;
    }

    static LG_DEVICE square_root refined(T square, T inverse) {
        if constexpr (sizeof(T) == 8) {
            const T error = fma(-square * inverse, inverse, T{1});
            inverse = fma(inverse * error, fma(error, T{0.375}, T{0.5}), inverse);
        }
        const T rough = square * inverse;
        return {fma(fma(-rough, rough, square), inverse / 2, rough), inverse};
    }

    static LG_DEVICE square_root of_normal(T square) {
        return refined(square, rough_inverse(square));
    }

    // Both cases are under way before it is known which holds.
    static LG_DEVICE square_root of(T square) {
        constexpr T root_of_scale = 0x1p30;
        const T usual = rough_inverse(square);
        const T of_tiny = rough_inverse(square * (root_of_scale * root_of_scale)) * root_of_scale;
        return refined(square, square < T(0x1p-100) ? of_tiny : usual);
    }

    // Exact wherever the quotient can be.
    LG_DEVICE T divide(T x) const {
        const T rough = x * inverse;
        return fma(fma(-rough, value, x), inverse, rough);
    }
};

} // namespace lg
