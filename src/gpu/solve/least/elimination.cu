// Cholesky, LU and substitution of the least matrices. A thread holds a whole matrix in its registers, and solves for
// one right-hand side. The threads of a matrix all factor it, which costs less than any exchange between them.
#include "gpu/solve/common/team.cuh"
#include "gpu/solve/least/thread_matrix.cuh"

namespace lg {
namespace {

// A team of one, for factor_and_report(). Every index is a constant once the loops are unrolled.
template <class Stored, int N>
struct least_matrix {
    using real = compute_type<Stored>;
    using bits = team<real, 1>;
    static constexpr int rank = 0;
    real a[N][N];
    int pivots[N];
    int64_t matrix;

    template <class Visit>
    LG_DEVICE void for_each_element(Visit visit) {
        least_mover<Stored, N>::for_each_place([&](int i, int j) { visit(i, j, a[i][j]); });
    }

    LG_DEVICE void load(const lg_solver &p, const least_mover<Stored, N> &mover) {
        lg_matrix from = p.a;
        swap_if(p.triangle.transpose, from.row_stride, from.column_stride);
        matrix = mover.matrix;
        mover.load(from, {N, N, lg_band_read(&p)}, a);
#pragma unroll
        for (int k = 0; k < N; k++)
            pivots[k] = lg_is(&p, LG_FROM_LU) ? *lg_integer_at(&p.pivots, matrix, k) : k + 1;
    }

    LG_DEVICE void mirror_lower_triangle() {
        for_each_element([&](int i, int j, real &value) { value = i < j ? a[j][i] : value; });
    }

    LG_DEVICE real largest() {
        typename bits::bits key = 0;
        for_each_element([&](int, int, real value) { key = max(key, bits::magnitude_of(value)); });
        return bits::value_of(key);
    }

    LG_DEVICE void multiply(real factor) {
        for_each_element([&](int, int, real &value) { value *= factor; });
    }

    // They were loaded with the matrix. Returns whether any is impossible.
    LG_DEVICE bool read_pivots(const lg_solver & /*p*/, int64_t /*matrix*/, bool /*exists*/) const {
        bool impossible = false;
#pragma unroll
        for (const int pivot : pivots)
            impossible |= pivot < 1 || pivot > N;
        return impossible;
    }

    template <class Test>
    LG_DEVICE int first_on_diagonal(Test is_bad) const {
        int first = 0;
#pragma unroll
        for (int k = N - 1; k >= 0; k--)
            first = is_bad(a[k][k]) ? k + 1 : first;
        return first;
    }

    LG_DEVICE int first_zero_on_diagonal() const {
        return first_on_diagonal([](real value) { return value == 0; });
    }

    LG_DEVICE int cholesky(bool &infinite) {
#pragma unroll
        for (int k = 0; k < N; k++) {
            infinite |= a[k][k] == INFINITY;
            const real root = a[k][k] = sqrt(a[k][k]);
            for_each_element([&](int i, int j, real &value) {
                if (i > k && j >= k && j <= i)
                    value = j == k ? value / root : value - a[i][k] * a[j][k];
            });
        }
        return first_on_diagonal([](real value) { return !(value > 0); });
    }

    // A tie goes to the first row, as in LAPACK.
    LG_DEVICE int lu() {
#pragma unroll
        for (int k = 0; k < N - 1; k++) {
            real best = fabs(a[k][k]);
#pragma unroll
            for (int i = k + 1; i < N; i++) {
                pivots[k] = fabs(a[i][k]) > best ? i + 1 : pivots[k];
                best = fmax(best, fabs(a[i][k]));
            }
            for_each_element([&](int i, int j, real &value) { swap_if(i > k && pivots[k] == i + 1, value, a[k][j]); });
            const real pivot = a[k][k] == 0 ? 1 : a[k][k];
            for_each_element([&](int i, int j, real &value) {
                if (i > k && j >= k)
                    value = j == k ? value / pivot : value - a[i][k] * a[k][j];
            });
        }
        return first_zero_on_diagonal();
    }

    LG_DEVICE void write_pivots(const lg_solver &p, int64_t /*matrix*/, int first_pivot, bool unsound) const {
#pragma unroll
        for (int k = 0; k < N; k++)
            *lg_integer_at(&p.pivots, matrix, k) = (unsound ? k : pivots[k] - 1) + first_pivot;
    }

    LG_DEVICE void write_determinant(const lg_solver &p, int64_t /*matrix*/, real scale, bool failed) const {
        lg_determinant determinant{1, 0};
#pragma unroll
        for (int k = 0; k < N; k++)
            lg_multiply_determinant(&determinant, pivots[k] == k + 1 ? a[k][k] : -a[k][k]);
        lg_put_determinant(&p, matrix, determinant, scale, failed);
    }

    template <bool Backwards>
    LG_DEVICE void swap_elements(real (&x)[N]) const {
#pragma unroll
        for (int i = 0; i < N * N; i++) {
            const int k = Backwards ? N - 1 - i / N : i / N;
            swap_if(pivots[k] == i % N + 1, x[k], x[i % N]);
        }
    }

    template <bool Upper, bool Multiplies>
    LG_DEVICE void substitute(real (&x)[N], bool unit_diagonal) const {
#pragma unroll
        for (int done = 0; done < N; done++) {
            const int k = Upper != Multiplies ? N - 1 - done : done;
            x[k] *= Multiplies && !unit_diagonal ? a[k][k] : 1;
#pragma unroll
            for (int j = Upper ? k + 1 : 0; j < (Upper ? N : k); j++)
                x[k] += (Multiplies ? a[k][j] : -a[k][j]) * x[j];
            if (!Multiplies && !unit_diagonal)
                x[k] /= a[k][k];
        }
    }

    LG_DEVICE void solve(const lg_solver &p, real (&x)[N]) const {
        if (p.op == LINALG_TRMM) {
            p.triangle.upper ? substitute<true, true>(x, p.triangle.unit_diagonal)
                             : substitute<false, true>(x, p.triangle.unit_diagonal);
            return;
        }
        if (!p.triangle.transpose)
            swap_elements<false>(x);
        if (!sweep_of(p, 0).upper)
            substitute<false, false>(x, sweep_of(p, 0).unit_diagonal);
        if (sweep_of(p, 1).upper)
            substitute<true, false>(x, sweep_of(p, 1).unit_diagonal);
        if (p.triangle.transpose)
            swap_elements<true>(x);
    }
};

template <class Stored, int N>
__global__ void __launch_bounds__(LG_LEAST_THREADS) eliminate_alone(LG_PARAMETER lg_least work) {
    using real = compute_type<Stored>;
    const lg_solver &p = work.problem;
    const least_mover<Stored, N> mover(work);
    const int side = mover.side;
    least_matrix<Stored, N> t;
    real x[N];
    await_previous_kernel();
    t.load(p, mover);
    const bool solves = mover.exists() && side < lg_sides_of(&p);
#pragma unroll
    for (int i = 0; i < N; i++)
        x[i] = solves && lg_has(&p, LG_B) ? static_cast<real>(mover.element(p.b, i, side)) : i == side;
    __syncwarp(); // an output may take A's place
    const real factor = factor_and_report(t, p, 0, mover.matrix, mover.exists());
    if (lg_is(&p, LG_OP(POTRF) | LG_OP(GETRF)))
        mover.store(p.d, N, N, [&](int i, int j) { return t.a[i][j] * factor; });
    if (!solves)
        return;
    t.solve(p, x);
    const bool symmetric = p.op == LINALG_POTRI; // each element below the diagonal goes to both its places
#pragma unroll
    for (int i = 0; i < N; i++) {
        if (!symmetric || i >= side)
            mover.element(p.d, i, side) = static_cast<Stored>(x[i] * factor);
        if (symmetric && i > side)
            mover.element(p.d, side, i) = static_cast<Stored>(x[i] * factor);
    }
}

} // namespace
} // namespace lg

int lg_launch_least(const lg_least *work, void *stream) {
    return lg::launch_least(*work, stream, [](auto element, auto side) {
        return lg::eliminate_alone<decltype(element), decltype(side)::value>;
    });
}
