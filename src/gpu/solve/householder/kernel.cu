// QR, eigenvalues and singular values of small matrices in one launch. A team of threads runs the algorithms of
// ops/solve/team_spectra.h on each matrix, in shared memory where it fits, so no step waits for a launch or the host.
#include "gpu/solve/common/matrix_copy.cuh"
#include "gpu/solve/householder/kernel.h"

#define NOT_UNROLLED _Pragma("unroll 1")
#include "gpu/solve/common/team_algorithms.cuh"

namespace lg {
namespace {

template <class T, bool InShared>
__global__ void __launch_bounds__(LG_LARGEST_TEAM) decompose(LG_PARAMETER lg_householder work) {
    using steps = algorithms<T, InShared>;
    await_previous_kernel();
    const lg_solver &p = work.problem;
    const int size = work.team_size;
    const int index = over(threadIdx.x, size);
    const int width = min(size, warp_size);
    const typename steps::team t{static_cast<int>(threadIdx.x) & (size - 1), size,
                                 static_cast<int>(threadIdx.x) & (width - 1), width};
    const int64_t first_matrix = static_cast<int64_t>(blockIdx.x) * work.teams;
    const int matrices = static_cast<int>(lg_min(work.teams, p.batch.shape[0] - first_matrix));
    T *all = reinterpret_cast<T *>(shared_memory);
    T *mine = all + index * work.team_reals;
    T *own_matrices = InShared ? mine : reinterpret_cast<T *>(work.overflow) + first_matrix * work.overflow_reals;
    const copies<T, InShared> block{
        p.input, InShared ? all : own_matrices, all, work.team_reals, work.order_at, first_matrix, matrices};
    int *order = reinterpret_cast<int *>(mine + work.order_at);
    typename steps::workspace s{
        static_cast<int>(p.m),    static_cast<int>(p.n),       work.a.pitch,
        work.second_output.pitch, own_matrices + work.a.first, own_matrices + work.second_output.first};
    steps::place_vectors(&s, mine + work.vectors_at);
    s.last = reinterpret_cast<int *>(mine + LG_TEAM_FACTORS - 2);
    s.spare_turns = work.spare_turns;

    block.load(work.a, 0, s.n);
    await_copies();
    __syncthreads();
    T scale = steps::reduce(&t, &s, p.op);
#pragma unroll 1
    for (int half = p.op != LINALG_QR; half < 2; half++) { // R leaves before Q takes its place
        if (half == 1)
            scale += steps::complete(&t, &s, p.op, lg_has(&p, LG_D), p.triangle.transpose);
        if (t.rank == 0) {
            mine[0] = index < matrices && lg_report(&p, first_matrix + index, 0, isnan(scale)) ? NAN : 1;
            mine[1] = scale;
        }
        steps::team_sync(&t);
        for (int j = t.rank; j < s.n && p.op != LINALG_QR && index < matrices; j += size) {
            order[static_cast<int>(s.beside[j])] = j;
            lg_put(&p.values, p.input, first_matrix + index, static_cast<int>(s.beside[j]), s.diagonal[j] * mine[1]);
        }
        __syncthreads();
#pragma unroll 1
        for (int i = half == 0; i <= (half == 0 || p.op == LINALG_GESVD); i++) {
            const lg_matrix_copy &to = i == 0 ? work.first_output : work.second_output;
            block.store(to, 0, to.lines);
        }
        __syncthreads();
    }
}

template <class T>
cudaError_t launch_as(const lg_householder &work, void *stream) {
    return launch(work.overflow ? decompose<T, false> : decompose<T, true>,
                  {lg_ceil_div(work.problem.batch.shape[0], work.teams), work.threads,
                   work.teams * work.team_reals * static_cast<int>(sizeof(T))},
                  stream, work);
}

} // namespace
} // namespace lg

int lg_launch_householder(const lg_householder *work, void *stream) {
    return work->problem.input == LINALG_F64 ? lg::launch_as<double>(*work, stream)
                                             : lg::launch_as<float>(*work, stream);
}
