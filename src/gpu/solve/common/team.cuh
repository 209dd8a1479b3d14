// What the teams that eliminate share: reductions, safe division, and the way from a matrix to its factors and info.
#pragma once

#include "gpu/solve/common/division.cuh"
#include "ops/solve/outcome.h"

namespace lg {

template <class T>
struct alignas(LG_CHUNK) quad {
    T at[4];
};

// One pass of a triangle over the right-hand sides.
struct sweep {
    bool upper, unit_diagonal, multiplies;
};

LG_DEVICE int sweep_count(const lg_solver &p) {
    return lg_is(&p, LG_TRIANGULAR) ? 1 : 2;
}

// A transposed LU has its unit diagonal in the upper triangle.
LG_DEVICE sweep sweep_of(const lg_solver &p, int turn) {
    if (lg_is(&p, LG_TRIANGULAR))
        return {p.triangle.upper, p.triangle.unit_diagonal, p.op == LINALG_TRMM};
    return {turn == 1, !lg_is(&p, LG_FROM_CHOLESKY) && turn == p.triangle.transpose, false};
}

// `lines` holds the row of `a` that has each pivot, or is NULL if they are in order.
template <class T>
__device__ __noinline__ void put_determinant(const lg_solver &p, int64_t matrix, const T *a, int pitch,
                                             const int *lines, const int *pivots, T scale, bool failed) {
    lg_determinant determinant{1, 0};
    for (int k = 0; k < p.n; k++) {
        const T pivot = a[(lines ? lines[k] : k) * pitch + k];
        lg_multiply_determinant(&determinant, pivots[k] == k ? pivot : -pivot);
    }
    lg_put_determinant(&p, matrix, determinant, scale, failed);
}

template <class T, int Size, bool MovesRows = false>
struct team {
    using real = T;
    using bits = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
    static constexpr int size = Size;
    static constexpr int width = Size < warp_size ? Size : warp_size;
    static constexpr int warps = Size / width;

    T *a;
    int pitch, m, n;
    int *order, *pivots; // the row of the matrix at each place; and LAPACK's swaps, counted from 0
    T *notes;            // at least one for each warp
    int rank;

    static LG_DEVICE void sync() {
        Size > warp_size ? __syncthreads() : __syncwarp();
    }

    // So that NaN is the largest.
    static LG_DEVICE bits magnitude_of(T value) {
        bits found;
        memcpy(&found, &value, sizeof found);
        return found << 1 >> 1;
    }

    static LG_DEVICE T value_of(bits magnitude) {
        T value;
        memcpy(&value, &magnitude, sizeof value);
        return value;
    }

    static LG_DEVICE unsigned warp_largest(unsigned key) {
#if __CUDA_ARCH__ >= 800
        constexpr bool in_one_step = 2 * width >= warp_size;
        if constexpr (in_one_step) {
            const bool is_first = threadIdx.x % warp_size < width;
            const unsigned first = __reduce_max_sync(whole_warp, is_first ? key : 0);
            const unsigned second = width < warp_size ? __reduce_max_sync(whole_warp, is_first ? 0 : key) : 0;
            key = is_first ? first : second;
        }
#else
        constexpr bool in_one_step = false;
#endif
#pragma unroll
        for (int distance = in_one_step ? 0 : width / 2; distance > 0; distance /= 2)
            key = max(key, __shfl_xor_sync(whole_warp, key, distance));
        return key;
    }

    static LG_DEVICE unsigned long long warp_largest(unsigned long long key) {
        const unsigned high = warp_largest(static_cast<unsigned>(key >> 32));
        return static_cast<unsigned long long>(high) << 32 |
               warp_largest(key >> 32 == high ? static_cast<unsigned>(key) : 0U);
    }

    LG_DEVICE bits team_largest(bits key) const {
        key = warp_largest(key);
        if constexpr (warps > 1) {
            bits *keys = reinterpret_cast<bits *>(notes);
            sync();
            if (rank % warp_size == 0)
                keys[rank / warp_size] = key;
            sync();
#pragma unroll
            for (int warp = 0; warp < warps; warp++)
                key = max(key, keys[warp]);
            sync();
        }
        return key;
    }

    // Of a matrix whose rows are in their places. Counted from 1, or 0.
    template <class Test>
    LG_DEVICE int first_on_diagonal(Test is_bad) const {
        const int steps = min(m, n);
        int earliness = 0;
        for (int k = rank; k < steps; k += Size)
            earliness = is_bad(a[k * pitch + k]) ? max(earliness, steps - k) : earliness;
        earliness = static_cast<int>(team_largest(earliness));
        return earliness > 0 ? steps - earliness + 1 : 0;
    }

    LG_DEVICE int first_zero_on_diagonal() const {
        return first_on_diagonal([](T value) { return value == 0; });
    }

    // Returns whether any is impossible.
    LG_DEVICE bool read_pivots(const lg_solver &p, int64_t matrix, bool exists) const {
        bool impossible = false;
        for (int k = rank; k < n; k += Size) {
            const int given = exists ? *lg_integer_at(&p.pivots, matrix, k) : 1;
            impossible |= given < 1 || given > n;
            pivots[k] = given < 1 || given > n ? k : given - 1;
        }
        impossible = team_largest(impossible);
        sync();
        return impossible;
    }

    LG_DEVICE void write_pivots(const lg_solver &p, int64_t matrix, int first_pivot, bool unsound) const {
        for (int k = rank; k < min(m, n); k += Size)
            *lg_integer_at(&p.pivots, matrix, k) = (unsound ? k : pivots[k]) + first_pivot;
    }

    LG_DEVICE void write_determinant(const lg_solver &p, int64_t matrix, T scale, bool failed) const {
        put_determinant(p, matrix, a, pitch, MovesRows ? nullptr : order, pivots, scale, failed);
    }

    // Where a row is after the first `swaps` swaps.
    LG_DEVICE int place_after(int swaps, int place) const {
#pragma unroll 4
        for (int k = 0; k < swaps; k++)
            place = place == k ? pivots[k] : place == pivots[k] ? k : place;
        return place;
    }
};

// Returns, to rank 0, what the results must be multiplied by. A team whose matrix does not exist goes through the
// motions. `first_pivot` is as in lg_elimination.
template <class Team, class T = typename Team::real>
LG_DEVICE T factor_and_report(Team &t, const lg_solver &p, int first_pivot, int64_t matrix, bool exists) {
    const bool partial = first_pivot > 0;
    bool unsound = false;
    T scale = 1;
    if (lg_is(&p, LG_TRIANGULAR))
        return static_cast<T>(p.alpha);
    if (lg_is(&p, LG_FROM_CHOLESKY))
        t.mirror_lower_triangle();
    if (p.op != LINALG_POTRF && !partial) {
        const T largest = t.largest();
        unsound = !isfinite(largest);
        if (lg_is(&p, LG_THROUGH_LU) && !(largest > T(0x1p-60) && largest < T(0x1p60))) {
            scale = static_cast<T>(lg_scale_for_elimination(largest, sizeof(T) == 8));
            t.multiply(scale);
        }
    }
    if (lg_is(&p, LG_FROM_LU))
        unsound |= t.read_pivots(p, matrix, exists);
    const int first_bad = p.op == LINALG_POTRF                       ? t.cholesky(unsound)
                          : lg_is(&p, LG_FROM_CHOLESKY | LG_FROM_LU) ? t.first_zero_on_diagonal()
                                                                     : t.lu();
    if (p.op == LINALG_GETRF && exists)
        t.write_pivots(p, matrix, max(first_pivot, 1), unsound);
    if (partial || t.rank > 0 || !exists)
        return 1;
    const bool failed = lg_report(&p, matrix, first_bad, unsound);
    if (lg_is(&p, LG_DETERMINANTS))
        t.write_determinant(p, matrix, scale, failed);
    return failed ? NAN : scale;
}

} // namespace lg
