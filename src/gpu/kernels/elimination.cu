// Puts the steps of elimination.cuh together for each operator.
#include "gpu/kernels/elimination.cuh"
#include "gpu/kernels/sheet.cuh"

namespace lg {
namespace {

template <class T>
__device__ __noinline__ void put_determinant(const lg_problem &p, int64_t matrix, const T *a, int pitch,
                                             const int *order, const int *pivots, T scale, bool failed) {
    lg_determinant determinant{1, 0};
    for (int k = 0; k < p.n; k++)
        lg_multiply_determinant(&determinant, pivots[k] == k ? a[order[k] * pitch + k] : -a[order[k] * pitch + k]);
    lg_put_determinant(&p, matrix, determinant, scale, failed);
}

template <class T, int Size, int Rows>
struct solver : eliminator<T, Size, Rows> {
    using base = eliminator<T, Size, Rows>;
    using base::n, base::pivots, base::rank;
    const lg_elimination &work;
    int64_t matrix;
    bool exists; // the last block may have teams without a matrix, which go through the motions

    // Returns whether any is impossible.
    LG_DEVICE bool read_pivots() const {
        bool impossible = false;
        for (int k = rank; k < n; k += Size) {
            const int given = exists ? *lg_integer_at(&work.problem, LG_PIVOTS, matrix, k) : 1;
            impossible |= given < 1 || given > n;
            pivots[k] = given < 1 || given > n ? k : given - 1;
        }
        impossible = base::team_largest(impossible);
        base::sync();
        return impossible;
    }

    // Returns what the results must be multiplied by.
    LG_DEVICE T factor() const {
        const lg_problem &p = work.problem;
        const bool partial = work.first_pivot > 0;
        int first_bad = 0;
        bool unsound = false;
        T scale = 1;
        if (lg_is(&p, LG_TRIANGULAR))
            return static_cast<T>(p.alpha);
        if (lg_is(&p, LG_FROM_CHOLESKY))
            base::mirror_lower_triangle();
        if (p.op != LINALG_POTRF && !partial) {
            const T largest = base::largest();
            unsound = !isfinite(largest);
            if (lg_is(&p, LG_THROUGH_LU) && !(largest > T(0x1p-60) && largest < T(0x1p60))) {
                scale = static_cast<T>(lg_scale_for_elimination(largest, sizeof(T) == 8));
                base::multiply(scale);
            }
        }
        if (lg_is(&p, LG_FROM_LU))
            unsound |= read_pivots();
        first_bad = p.op == LINALG_POTRF                       ? base::cholesky(unsound)
                    : lg_is(&p, LG_FROM_CHOLESKY | LG_FROM_LU) ? base::first_zero_on_diagonal()
                                                               : base::lu();
        for (int k = rank; p.op == LINALG_GETRF && exists && k < min(base::m, n); k += Size)
            *lg_integer_at(&p, LG_PIVOTS, matrix, k) = (unsound ? k : pivots[k]) + max(work.first_pivot, 1);
        if (partial || rank > 0 || !exists)
            return 1;
        const bool failed = lg_report(&p, matrix, first_bad, unsound);
        if (lg_is(&p, LG_DETERMINANTS))
            put_determinant(p, matrix, base::a, base::pitch, base::order, pivots, scale, failed);
        return failed ? NAN : scale;
    }

    LG_DEVICE void solve(T *x, int first_line, int lines) const {
        const lg_problem &p = work.problem;
        const bool triangular = lg_is(&p, LG_TRIANGULAR);
        const bool pivoted = !triangular && !lg_is(&p, LG_FROM_CHOLESKY);
        const bool turned = p.triangle.transpose; // A was loaded as its transpose
        if (lg_is(&p, LG_INVERSES))
            base::set_identity(x, first_line, lines, pivoted ? n : 0);
#pragma unroll 1
        for (int turn = 0; turn <= (triangular ? 0 : 2); turn++) {
            if (pivoted && !lg_is(&p, LG_INVERSES) && turn == (turned ? 2 : 0))
                base::swap_elements(x, lines, turned);
            if (turn < 2)
                base::substitute(x, lines,
                                 {triangular ? p.triangle.upper : turn == 1,
                                  triangular ? p.triangle.unit_diagonal : pivoted && turn == turned,
                                  p.op == LINALG_TRMM});
        }
    }
};

template <class T, int Size, int Rows>
__global__ void __launch_bounds__(Size > 128 ? Size : 128) eliminate(LG_PARAMETER lg_elimination work) {
    const lg_problem &p = work.problem;
    unsigned group = blockIdx.x;
    const int64_t first_side = take_remainder(group, work.parts) * work.sides_each;
    const int64_t first_matrix = static_cast<int64_t>(group) * work.teams;
    const int matrices = static_cast<int>(lg_min(work.teams, p.batch.shape[0] - first_matrix));
    const int team = threadIdx.x / Size;
    T *all = reinterpret_cast<T *>(shared_memory);
    T *mine = all + team * work.team_reals;
    const sheets<T, true> block{p.input, all, all, work.team_reals, work.order_at, first_matrix, matrices};
    const solver<T, Size, Rows> s{{mine + work.a.first, work.a.pitch, static_cast<int>(p.m), static_cast<int>(p.n),
                                   reinterpret_cast<int *>(mine + work.order_at),
                                   reinterpret_cast<int *>(mine + work.pivots_at), mine + work.notes_at,
                                   static_cast<int>(threadIdx.x % Size)},
                                  work,
                                  first_matrix + team,
                                  team < matrices};
    block.load(work.a, 0, work.a.lines);
    for (int line = s.rank; line < work.a.padded_lines; line += Size)
        s.order[line] = line;
    const int64_t last_side = lg_min(first_side + work.sides_each, work.sides);
    int64_t side = first_side;
#pragma unroll 1
    do {
        const int lines = static_cast<int>(lg_min(work.b.lines, last_side - side));
        if (lg_has(&p, LG_B))
            block.load(work.b, side, lines);
        await_copies();
        __syncthreads();
        if (side == first_side) {
            const T factor = s.factor();
            if (s.rank == 0)
                mine[0] = factor;
        }
        if (lines > 0)
            s.solve(mine + work.b.first, static_cast<int>(side), lines);
        __syncthreads();
#pragma unroll 1
        for (int i = 0; i < work.store_count; i++) {
            lg_sheet to = work.stores[i];
            if (to.leaves_rest)
                to.band.lowest += static_cast<int>(side);
            block.store(to, side, work.sides > 0 ? lines : to.lines);
        }
        side += work.b.lines;
        if (side < last_side)
            __syncthreads();
    } while (side < last_side);
}

template <int Size, int Rows>
cudaError_t launch_team(const lg_elimination &work, void *stream) {
    const bool in_double = work.problem.input == LINALG_F64;
    return launch(in_double ? eliminate<double, Size, Rows> : eliminate<float, Size, Rows>,
                  {work.blocks, work.threads, work.teams * work.team_reals * (in_double ? 8 : 4)}, stream, work);
}

} // namespace
} // namespace lg

int lg_launch_elimination(const lg_elimination *work, void *stream) {
#define LAUNCHER(size, rows) lg::launch_team<(size), (rows)>,
    cudaError_t (*const launchers[])(const lg_elimination &, void *) = {LG_ELIMINATION_TEAMS(LAUNCHER)};
    return launchers[work->team](*work, stream);
}
