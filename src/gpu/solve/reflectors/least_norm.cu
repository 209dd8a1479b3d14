// The rank of a triangular system, and its least-norm solution where that is not full. The host never learns which.
//
// A few random right-hand sides first estimate how far each column is from the span of the others, and most systems end
// there. The rest get a complete orthogonal decomposition: QR with column pivoting, and a second QR of its rows.
#include "gpu/solve/reflectors/reflector.cuh"

namespace lg {
namespace {

constexpr int probes = 8;
// The chance that eight probes fall so far short is about 1e-9.
constexpr double probe_margin = 16;

struct least_norm {
    lg_step step;
    int lanes, cluster;
};

template <class T>
struct system_of_one {
    const lg_step &s;
    const column_groups g;
    const int n = static_cast<int>(s.n);
    const strided<T> a, c;
    double *const solutions, *const norms = solutions + probes * n;
    T *const tau = reinterpret_cast<T *>(norms + n);
    int *const pivots = reinterpret_cast<int *>(norms + 2 * n); // and then the probes' verdict
    double power = 1;                                           // that norms are scaled by

    static_assert(probes + 3 <= LG_LEAST_NORM_VECTORS);

    LG_DEVICE system_of_one(const least_norm &work, int64_t matrix)
        : s(work.step), g(work.lanes, work.cluster), a(strided<T>::of(s.a, matrix)), c(strided<T>::of(s.x, matrix)),
          solutions(strided<double>::of(s.u, matrix).data) {}

    LG_DEVICE void find_norms(int first) const {
        g.for_each_column(first, n, [&](int64_t column, bool exists) {
            const double squares = g.sum(first, exists ? n : first, [&](int row) {
                const double scaled = a(row, column) * power;
                return scaled * scaled;
            });
            if (exists && g.lane == 0)
                norms[column] = sqrt(squares);
        });
        g.sync();
    }

    LG_DEVICE double largest_norm(int first) const {
        return g.largest(first, n, [&](int column) { return norms[column]; });
    }

    LG_DEVICE void choose_power() {
        g.for_each_column(0, n, [&](int64_t column, bool exists) {
            const T size = g.largest(0, n, [&](int row) { return a(row, column); });
            if (exists && g.lane == 0)
                norms[column] = size;
        });
        g.sync();
        const double size = largest_norm(0);
        power = size > 0 ? power_towards_one(size) : 1;
        g.sync();
    }

    // Uniform, with a mean square of 1.
    static LG_DEVICE double probe_element(unsigned index) {
        for (int round = 0; round < 3; round++)
            index = (index ^ index >> 15) * 0x9e3779b1U + 1;
        return static_cast<int>(index) * (0x1p-31 * 1.7320508);
    }

    // For a warp. Returns the lane's unknown.
    LG_DEVICE double solve_diagonal_block(const strided<T> &l, int first, int probe) const {
        const int lane = threadIdx.x % warp_size;
        const int count = min(n - first, warp_size);
        const int row = first + min(lane, count - 1);
        T terms[warp_size];
#pragma unroll
        for (int k = 0; k < warp_size; k++)
            terms[k] = k < lane && k < count ? l(row, first + k) : 0;
        const double inverse = 1 / (l(row, row) * power);
        double rest = solutions[probe * n + row];
#pragma unroll
        for (int k = 0; k < warp_size; k++)
            rest = fma(-terms[k] * power, __shfl_sync(whole_warp, rest * inverse, k), rest);
        return lane < count ? rest * inverse : 0;
    }

    // For one block of at least a warp for each probe. Element i of a solution is about 1 over column i's distance from
    // the span of the others, and that distance is the least that pivoting can leave on R's diagonal.
    LG_DEVICE bool may_be_deficient(double threshold) const {
        __shared__ double solved[warp_size][probes];
        const strided<T> l = s.triangle.upper ? strided<T>{&a(n - 1, n - 1), -a.down, -a.across} : a;
        const int lane = threadIdx.x % warp_size;
        const int warp = threadIdx.x / warp_size;
        bool is_large = false;
        for (int i = threadIdx.x; i < probes * n; i += blockDim.x)
            solutions[i] = probe_element(i);
        for (int first = 0; first < n; first += warp_size) {
            __syncthreads();
            if (warp < probes)
                solved[lane][warp] = solve_diagonal_block(l, first, warp);
            __syncthreads();
            double squares = 0;
            for (const double x : solved[lane])
                squares = fma(x, x, squares);
            is_large |= !(sqrt(squares / probes) * probe_margin * threshold < 1);
            for (int row = first + warp_size + threadIdx.x; row < n; row += blockDim.x) {
                double sums[probes] = {};
#pragma unroll 16
                for (int k = 0; k < warp_size; k++) {
                    const double term = l(row, first + k) * power;
#pragma unroll
                    for (int p = 0; p < probes; p++)
                        sums[p] = fma(term, solved[k][p], sums[p]);
                }
#pragma unroll
                for (int p = 0; p < probes; p++)
                    solutions[p * n + row] -= sums[p];
            }
        }
        return __syncthreads_or(is_large);
    }

    // A reflector would otherwise mix row j into the pivot's block, and its roundoff into that block's zeros.
    LG_DEVICE void raise_largest_row(int j) const {
        const T top = g.largest(j, n, [&](int row) { return a(row, j); });
        const auto from_end =
            static_cast<int>(g.largest(j, n, [&](int row) { return fabs(a(row, j)) == top ? n - row : 1.0; }));
        g.sync();
        for (int column = j + g.thread; column < n; column += g.threads)
            swap_if(true, a(j, column), a(n - from_end, column));
        for (int64_t column = g.thread; column < s.k; column += g.threads)
            swap_if(true, c(j, column), c(n - from_end, column));
        g.sync();
    }

    // It also reflects the right-hand sides. Returns the rank.
    LG_DEVICE int factor_with_pivots(double threshold) const {
        for (int j = 0; j < n; j++) {
            const double largest = largest_norm(j);
            const int pivot = n - static_cast<int>(g.largest(
                                      j, n, [&](int column) { return norms[column] == largest ? n - column : 0.0; }));
            g.sync();
            if (!(largest > threshold))
                return j;
            for (int row = g.thread; row < n; row += g.threads)
                swap_if(true, a(row, j), a(row, pivot));
            if (g.thread == 0)
                pivots[j] = pivot;
            g.sync();
            raise_largest_row(j);
            const auto h = reflector<T>::finding(g, a, j, n);
            h.apply(g, a, j + 1, n);
            h.apply(g, c, 0, s.k);
            find_norms(j + 1);
            h.store(g);
        }
        return n;
    }

    LG_DEVICE void substitute(strided<T> triangle, int rank, bool is_upper) const {
        g.for_each_column(0, s.k, [&](int64_t column, bool exists) {
            for (int done = 0; done < n; done++) {
                const int i = is_upper ? n - 1 - done : done;
                const T known = g.sum(is_upper ? i + 1 : 0,
                                      !exists || i >= rank ? 0
                                      : is_upper           ? n
                                                           : i,
                                      [&](int k) { return triangle(i, k) * c(k, column); });
                if (exists && g.lane == 0)
                    c(i, column) = i < rank ? (c(i, column) - known) / triangle(i, i) : 0;
                __syncwarp();
            }
        });
    }

    template <class Visit>
    LG_DEVICE void for_each_element(int columns, Visit visit) const {
        g.sync();
        g.for_each_column(0, columns, [&](int64_t column, bool exists) {
            for (int row = g.lane; exists && row < n; row += g.lanes)
                visit(row, column);
        });
        g.sync();
    }

    LG_DEVICE int solve() {
        choose_power();
        find_norms(0);
        const double threshold = s.alpha * largest_norm(0);
        if (n > warp_size) { // a smaller one is decomposed about as soon as it is probed
            const bool is_suspect = g.thread < blockDim.x && may_be_deficient(threshold);
            if (g.thread == 0)
                pivots[n] = is_suspect;
            g.sync();
            if (!pivots[n])
                return n;
        }
        const int rank = factor_with_pivots(threshold);
        if (rank == n) {
            g.sync();
            substitute(a, n, true);
        } else {
            for_each_element(rank, [&](int row, int64_t column) { // R's rows become columns
                if (row > column) {
                    a(row, column) = a(column, row);
                    a(column, row) = 0;
                }
            });
            factor_unblocked(g, a, n, rank, tau);
            substitute(a.transposed(), rank, false);
            apply_unblocked(g, a, n, rank, tau, c, s.k, false);
        }
        for_each_element(n, [&](int row, int64_t column) { a(row, column) = row == column; });
        for (int64_t column = g.thread; column < s.k; column += g.threads)
            for (int j = rank - 1; j >= 0; j--)
                swap_if(true, c(j, column), c(pivots[j], column));
        return rank;
    }
};

template <class T>
__global__ void __launch_bounds__(512) solve_least_norm(LG_PARAMETER least_norm work) {
    await_previous_kernel();
    for (int64_t matrix = blockIdx.x / work.cluster; matrix < work.step.count; matrix += gridDim.x / work.cluster) {
        system_of_one<T> system(work, matrix);
        const int rank = system.solve();
        if (system.g.thread == 0)
            work.step.ranks[matrix] = rank;
    }
}

} // namespace
} // namespace lg

int lg_launch_least_norm(const lg_step *step, const lg_gpu_model *gpu, void *stream) {
    using namespace lg;
    const bool has_room = step->count * LG_PORTABLE_CLUSTER <= gpu->multiprocessors;
    const int cluster = gpu->hopper_kernels && has_room && step->n > 256 ? LG_PORTABLE_CLUSTER : 1;
    const int threads = step->n > warp_size ? 512 : lg_reflecting_threads(step->n, lg_max(step->n, step->k));
    return launch(step->dtype == LINALG_F64 ? solve_least_norm<double> : solve_least_norm<float>,
                  {lg_min(step->count, 256 * gpu->multiprocessors) * cluster, threads, 0, cluster}, stream,
                  least_norm{*step, lg_lanes_for(step->n), cluster});
}
