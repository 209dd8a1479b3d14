// Cholesky, LU and substitution with a block for each matrix. Registers hold the columns that are being changed, so a
// step costs one trip to shared memory. This file puts factorization.cuh and substitution.cuh together for each
// operator.
#include "gpu/solve/registers/kernel.h"
#include "gpu/solve/registers/substitution.cuh"

namespace lg {
namespace {

template <class T, int Groups>
LG_DEVICE void prepare_substitution(const factorer<T, Groups> &t, const lg_solver &p) {
    if (t.rank <= t.s.side) {
        const T diagonal = t.rank < t.n ? t.s.a[t.rank][t.rank] : 1;
        t.s.diagonal[t.rank] = p.op == LINALG_TRMM ? divisor<T>{1, diagonal} : divisor<T>::of(diagonal);
    }
    if (lg_is(&p, LG_FROM_LU) && t.rank < t.n)
        t.order[t.place_after(t.n, t.rank)] = t.rank;
}

template <class Stored, class T, int Groups>
LG_DEVICE void solve(substituter<T, Groups> &sides, const lg_solver &p, int64_t matrix) {
    const bool pivoted = !lg_is(&p, LG_TRIANGULAR | LG_FROM_CHOLESKY);
    sides.start(lg_is(&p, LG_INVERSES));
    if (lg_has(&p, LG_B))
        sides.template move<true, Stored>(p.input, p.b, matrix, pivoted && !p.triangle.transpose);
#pragma unroll 1
    for (int turn = 0; turn < sweep_count(p); turn++) {
        const sweep how = sweep_of(p, turn);
        how.multiplies ? sides.template substitute<false, true>(how.unit_diagonal)
        : how.upper    ? sides.template substitute<true, false>(how.unit_diagonal)
                       : sides.template substitute<false, false>(how.unit_diagonal);
    }
    if (sides.s.factor != 1)
        sides.multiply(sides.s.factor);
    const bool symmetric = p.op == LINALG_POTRI; // each element below the diagonal goes to both its places
#pragma unroll 1
    for (int turn = 0; turn <= symmetric; turn++) {
        lg_matrix to = p.d;
        to.row_stride = turn ? p.d.column_stride : p.d.row_stride;
        to.column_stride = turn ? p.d.row_stride : p.d.column_stride;
        sides.template move<false, Stored>(p.input, to, matrix, p.triangle.transpose, symmetric ? -turn : INT32_MAX);
    }
}

// Each thread gets 48 registers besides those for its columns.
template <class T, int Groups>
constexpr int resident_blocks = 1024 / Groups / (48 + 4 * Groups * sizeof(T));

template <class Stored, int Groups, class T = compute_type<Stored>>
__global__ void __launch_bounds__(2 * Groups * warp_size, (resident_blocks<T, Groups>))
    eliminate_in_registers(LG_PARAMETER lg_registers work) {
    await_previous_kernel();
    const lg_solver &p = work.problem;
    unsigned matrix = blockIdx.x;
    const int64_t first_side = take_remainder(matrix, work.parts) * work.sides_each;
    const int64_t last_side = lg_min(first_side + work.sides_each, work.sides);
    const factorer<T, Groups> t(*reinterpret_cast<block_memory<T, Groups> *>(shared_memory), p);
    lg_matrix a = p.a;
    a.row_stride = p.triangle.transpose ? p.a.column_stride : p.a.row_stride;
    a.column_stride = p.triangle.transpose ? p.a.row_stride : p.a.column_stride;
    t.template load<Stored>(p.input, a, work.end_of_a, matrix, lg_band_read(&p));
    await_copies();
    __syncthreads();
    const T factor = factor_and_report(t, p, work.first_pivot, matrix, true);
    if (t.rank == 0)
        t.s.factor = factor;
    if (work.sides > 0)
        prepare_substitution(t, p);
    __syncthreads();
    if (lg_is(&p, LG_OP(POTRF) | LG_OP(GETRF)))
        t.template store<Stored>(p.input, p.d, matrix, lg_band_read(&p), t.s.factor);
#pragma unroll 1
    for (int64_t side = first_side + t.warp * LG_WARP_COLUMNS; side < last_side; side += t.s.side) {
        substituter<T, Groups> sides(t.s, t.n, side, last_side);
        solve<Stored>(sides, p, matrix);
    }
}

template <class T>
cudaError_t launch_as(const lg_registers &work, void *stream) {
    void (*const kernels[LG_MOST_ROW_GROUPS])(lg_registers) = {
        eliminate_in_registers<T, 1>, eliminate_in_registers<T, 2>, eliminate_in_registers<T, 3>,
        eliminate_in_registers<T, 4>};
    return launch(kernels[work.groups - 1],
                  {work.problem.batch.shape[0] * work.parts.value, 2 * work.groups * warp_size,
                   lg_registers_shared_bytes(work.groups, sizeof(compute_type<T>))},
                  stream, work);
}

} // namespace
} // namespace lg

int lg_launch_registers(const lg_registers *work, void *stream) {
    if (lg_is_16_bit_float(work->problem.input))
        return lg::launch_as<uint16_t>(*work, stream);
    return work->problem.input == LINALG_F64 ? lg::launch_as<double>(*work, stream)
                                             : lg::launch_as<float>(*work, stream);
}
