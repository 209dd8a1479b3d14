// The arithmetic that ops/solve/team_reflectors.h asks for, on a team of threads. The including file defines
// NOT_UNROLLED.
#pragma once

#include "gpu/runtime/kernel.cuh"

#define TEAM_FUNCTION static LG_DEVICE
#define UNROLLED _Pragma("unroll")
#define UNROLLED_TWICE _Pragma("unroll 2")
#define IN_DOUBLE (sizeof(real) == 8)

namespace lg {
namespace { // NOLINT(cert-dcl59-cpp,misc-anonymous-namespace-in-header): each file compiles its own

// The teams of a warp keep in step, so they can wait for the whole of it.
template <class T, bool InShared>
struct algorithms {
    using real = T;
    using mask = bool;

    struct team {
        int rank, size, lane, width;
    };

    TEAM_FUNCTION real splat(double value) {
        return static_cast<real>(value);
    }

    TEAM_FUNCTION real pick(mask chosen, real x, real y) {
        return chosen ? x : y;
    }

    TEAM_FUNCTION real magnitude(real x) {
        return fabs(x);
    }

    TEAM_FUNCTION real larger(real x, real y) {
        return fmax(x, y);
    }

    TEAM_FUNCTION real with_sign(real size, real sign) {
        return copysign(size, sign);
    }

    TEAM_FUNCTION real root(real x) {
        return sqrt(x);
    }

    // Of a normal number.
    TEAM_FUNCTION real inverse_root(real x) {
        if constexpr (IN_DOUBLE)
            return rsqrt(x);
        else
            asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
        return x;
    }

    TEAM_FUNCTION real binade(real x) {
        if constexpr (IN_DOUBLE)
            return __hiloint2double(__double2hiint(x) & 0x7ff00000, 0);
        else
            return __int_as_float(__float_as_int(x) & 0x7f800000);
    }

    // Its inverse, below the top binade.
    TEAM_FUNCTION real inverse_binade(real x) {
        if constexpr (IN_DOUBLE)
            return __hiloint2double(0x7fe00000 - (__double2hiint(x) & 0x7ff00000), 0);
        else
            return __int_as_float(0x7f000000 - (__float_as_int(x) & 0x7f800000));
    }

    TEAM_FUNCTION bool any_lane(mask chosen) {
        return chosen;
    }

    TEAM_FUNCTION bool any_team(mask chosen) {
        return __any_sync(whole_warp, chosen);
    }

    TEAM_FUNCTION real largest_over(real value, int threads) {
#pragma unroll 1
        for (int distance = threads / 2; distance > 0; distance /= 2)
            value = larger(value, __shfl_xor_sync(whole_warp, value, distance));
        return value;
    }

    struct share {
        int shift, first, every, end;
    };

    // Enough threads share a row or column to keep a team busy, or to coalesce. In shared memory each takes a run,
    // whose length keeps the banks apart.
    TEAM_FUNCTION share share_of(const team *t, bool contiguous, int count, int length) {
        if (!InShared) {
            const int shift = contiguous ? min(32 - __clz(max(length - 1, 0)), 5) : 0;
            return {shift, t->lane & ((1 << shift) - 1), 1 << shift, length};
        }
        const int spare = __clz(max(count - 1, 0)) - 1 - __clz(t->size);
        const int shift = max(min(min(spare, 28 - __clz(length)), 5), 0);
        const int run = (((length + warp_size - 1) / warp_size) | 1) << (5 - shift);
        const int first = (t->rank & ((1 << shift) - 1)) * run;
        return {shift, first, 1, min(first + run, length)};
    }

    // Row or column 0 changes places with `other`.
    TEAM_FUNCTION void swap_lines(const team *t, real *first, int apart, int step, int length, real other) {
        const int distance = static_cast<int>(other) * apart;
#pragma unroll 1
        for (int i = t->rank; i < length; i += t->size) {
            const real kept = first[i * step];
            first[i * step] = first[i * step + distance];
            first[i * step + distance] = kept;
        }
    }

    TEAM_FUNCTION void team_sync(const team *t) {
        t->size > warp_size ? __syncthreads() : __syncwarp();
    }

#include "ops/solve/team_reflectors.h"
#include "ops/solve/team_spectra.h"
};

} // namespace
} // namespace lg
