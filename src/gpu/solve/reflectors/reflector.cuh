// Householder reflectors on matrices in any memory. A group of lanes takes a column at a time. Each group finds every
// reflector for itself, so a step needs only one barrier.
#pragma once

#include "gpu/arch/sm90.cuh"
#include "gpu/solve/reflectors/kernels.h"

namespace lg {

template <class T>
struct strided {
    T *data;
    int64_t down, across;

    static LG_DEVICE strided of(const lg_matrix &x, int64_t matrix) {
        return {reinterpret_cast<T *>(x.data) + matrix * x.batch_strides[0], x.row_stride, x.column_stride};
    }

    LG_DEVICE T &operator()(int64_t row, int64_t column) const {
        return data[row * down + column * across];
    }

    LG_DEVICE strided transposed() const {
        return {data, across, down};
    }
};

// The threads that share a matrix: a block, or on Hopper a cluster.
struct column_groups {
    int lanes, blocks;
    int thread = static_cast<int>(blockIdx.x % blocks * blockDim.x + threadIdx.x);
    int threads = blocks * static_cast<int>(blockDim.x);
    int lane = thread & (lanes - 1);

    LG_DEVICE column_groups(int lanes, int blocks) : lanes(lanes), blocks(blocks) {}

    LG_DEVICE void sync() const {
#ifdef LG_HOPPER
        if (blocks > 1)
            cluster_sync();
#endif
        __syncthreads();
    }

    // Whole warps visit, since they shuffle. So `exists` may be false, and the column is then the first.
    template <class Visit>
    LG_DEVICE void for_each_column(int64_t first, int64_t end, Visit visit) const {
        for (int64_t column = first + over(thread, lanes); __any_sync(whole_warp, column < end);
             column += over(threads, lanes))
            visit(column < end ? column : first, column < end);
    }

    template <class Term>
    LG_DEVICE auto sum(int first, int end, Term term) const {
        decltype(term(0)) total = 0;
#pragma unroll 4
        for (int row = first + lane; row < end; row += lanes)
            total += term(row);
        return sum_over(total, lanes);
    }

    template <class Term>
    LG_DEVICE auto largest(int first, int end, Term term) const {
        decltype(term(0)) found = 0;
        for (int row = first + lane; row < end; row += lanes)
            found = fmax(found, fabs(term(row)));
        for (int distance = lanes / 2; distance > 0; distance /= 2)
            found = fmax(found, __shfl_xor_sync(whole_warp, found, distance));
        return found;
    }
};

// Takes a positive number near 1, or as near as one power of two can.
template <class T>
LG_DEVICE T power_towards_one(T size) {
    constexpr int most = sizeof(T) == 4 ? FLT_MAX_EXP - 2 : DBL_MAX_EXP - 2;
    return ldexp(T{1}, -min(max(ilogb(size), -most), most));
}

// That of column j of a, whose elements below the diagonal become v's when they are scaled.
template <class T>
struct reflector {
    strided<T> a;
    int j, rows;
    T tau, beta = 0, power = 1, inverse = 1;

    static LG_DEVICE reflector finding(const column_groups &g, strided<T> a, int j, int rows) {
        const T below = g.largest(j + 1, rows, [&](int row) { return a(row, j); });
        if (below == 0)
            return {a, j, rows, 0, a(j, j)};
        const T power = power_towards_one(fmax(below, fabs(a(j, j))));
        const T alpha = a(j, j) * power;
        const T norm = sqrt(g.sum(j, rows, [&](int row) { return a(row, j) * power * (a(row, j) * power); }));
        const T beta = -copysign(norm, alpha);
        return {a, j, rows, (beta - alpha) / beta, beta / power, power, 1 / (alpha - beta)};
    }

    LG_DEVICE T v(int row) const {
        return row == j ? 1 : a(row, j) * power * inverse;
    }

    LG_DEVICE void apply(const column_groups &g, strided<T> c, int64_t first, int64_t end) const {
        if (tau == 0)
            return;
        g.for_each_column(first, end, [&](int64_t column, bool exists) {
            const T weight = tau * g.sum(j, exists ? rows : j, [&](int row) { return v(row) * c(row, column); });
#pragma unroll 4
            for (int row = j + g.lane; exists && row < rows; row += g.lanes)
                c(row, column) = fma(-weight, v(row), c(row, column));
        });
        __syncwarp();
    }

    // In LAPACK's form, after a barrier.
    LG_DEVICE void store(const column_groups &g) const {
        for (int row = j + g.thread; row < rows; row += g.threads)
            a(row, j) = row == j ? beta : v(row);
    }
};

// It ends with a barrier.
template <class T>
LG_DEVICE void factor_unblocked(const column_groups &g, strided<T> a, int rows, int columns, T *tau) {
    for (int j = 0; j < min(rows, columns); j++) {
        const auto h = reflector<T>::finding(g, a, j, rows);
        h.apply(g, a, j + 1, columns);
        g.sync();
        h.store(g);
        if (g.thread == 0)
            tau[j] = h.tau;
    }
    g.sync();
}

// Each group keeps its own columns of c, so no barrier is needed.
template <class T>
LG_DEVICE void apply_unblocked(const column_groups &g, strided<T> a, int rows, int reflectors, const T *tau,
                               strided<T> c, int64_t columns, bool transposed) {
    for (int done = 0; done < reflectors; done++) {
        const int j = transposed ? done : reflectors - 1 - done;
        reflector<T>{a, j, rows, tau[j]}.apply(g, c, 0, columns);
    }
}

} // namespace lg
