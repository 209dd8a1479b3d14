// Cholesky, LU, and the solves and inverses from them, in one launch. A team of threads keeps each matrix in shared
// memory, so global memory is read and written once. This file puts the steps of algorithms.cuh together for each
// operator.
#include "gpu/solve/common/matrix_copy.cuh"
#include "gpu/solve/elimination/algorithms.cuh"
#include "gpu/solve/elimination/kernel.h"

namespace lg {
namespace {

template <class T, int Size, int Rows>
__global__ void __launch_bounds__(Size > 128 ? Size : 128, Size > warp_size || sizeof(T) == 8 ? 0 : 6)
    eliminate(LG_PARAMETER lg_elimination work) {
    await_previous_kernel();
    const lg_solver &p = work.problem;
    unsigned group = blockIdx.x;
    const int64_t first_side = take_remainder(group, work.parts) * work.sides_each;
    const int64_t first_matrix = static_cast<int64_t>(group) * work.teams;
    const int matrices = static_cast<int>(lg_min(work.teams, p.batch.shape[0] - first_matrix));
    const int index = threadIdx.x / Size;
    T *all = reinterpret_cast<T *>(shared_memory);
    T *mine = all + index * work.team_reals;
    const copies<T, true> block{p.input, all, all, work.team_reals, work.order_at, first_matrix, matrices};
    const eliminator<T, Size, Rows> s{{mine + work.a.first, work.a.pitch, static_cast<int>(p.m), static_cast<int>(p.n),
                                       reinterpret_cast<int *>(mine + work.order_at),
                                       reinterpret_cast<int *>(mine + work.pivots_at), mine + work.notes_at,
                                       static_cast<int>(threadIdx.x % Size)}};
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
            const T factor = factor_and_report(s, p, work.first_pivot, first_matrix + index, index < matrices);
            if (s.rank == 0)
                mine[0] = factor;
        }
        if (lines > 0)
            s.solve(p, mine + work.b.first, static_cast<int>(side), lines);
        __syncthreads();
#pragma unroll 1
        for (int i = 0; i < work.store_count; i++) {
            lg_matrix_copy to = work.stores[i];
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
