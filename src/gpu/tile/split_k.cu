// The reduction of split-K: adds each output's partial sums in a fixed order, and applies the epilogue.
#include "gpu/arch/mma_sync.cuh"
#include "gpu/tile/split_k.h"

namespace lg {
namespace {

constexpr int threads = 256;

struct reduction_work {
    const char *partial_sums;
    int groups, team_bits; // the lanes that share an output
    unsigned outputs;
    lg_divisor rows, columns;
    lg_gemm problem;
};

template <class T>
__global__ void __launch_bounds__(threads) reduce_split_k(LG_PARAMETER reduction_work work) {
    using Sum = typename mma_step<T>::sum_type;
    const int team = 1 << work.team_bits;
    const int rank = threadIdx.x & (team - 1);
    const unsigned output = blockIdx.x * (threads >> work.team_bits) + (threadIdx.x >> work.team_bits);
    unsigned matrix = min(output, work.outputs - 1);
    const Sum *parts = reinterpret_cast<const Sum *>(work.partial_sums) + static_cast<int64_t>(matrix) * work.groups;
    const int row = take_remainder(matrix, work.rows);
    const int column = take_remainder(matrix, work.columns);
    const output_tile<T> to(work.problem, {matrix, row, column});
    await_previous_kernel();
    Sum sum = 0;
#pragma unroll 4
    for (int group = rank; group < work.groups; group += team)
        sum += parts[group];
    sum = sum_over(sum, team);
    if (rank == 0 && output < work.outputs)
        to.store(0, 0, sum);
}

} // namespace
} // namespace lg

int lg_launch_split_k_reduction(const lg_split_k *work, void *stream) {
    using namespace lg;
    const lg_gemm &p = work->problem;
    if (work->groups == 1)
        return cudaSuccess;
    const int team_bits = static_cast<int>(lg_min(lg_divisor_of(lg_ceil_div(work->groups, 4)).shift, 5));
    const int64_t outputs = p.m * p.n * lg_batch_count(&p.batch);
    const reduction_work all{work->partial_sums, work->groups,       team_bits, static_cast<unsigned>(outputs),
                             lg_divisor_of(p.m), lg_divisor_of(p.n), p};
    return with_element_or_int8_type(p.input, [&](auto element) {
        return launch(reduce_split_k<decltype(element)>, {lg_ceil_div(outputs, threads >> team_bits), threads}, stream,
                      all);
    });
}
