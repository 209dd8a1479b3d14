// Applies an epilogue that cuBLAS cannot fuse, in one elementwise pass from its sums to D.
#include "gpu/gemm/restage/epilogue_kernel.h"
#include "gpu/runtime/kernel.cuh"

namespace lg {
namespace {

constexpr int threads = 256;
constexpr int per_thread = 4;

struct finish_work {
    lg_matrix sums;
    lg_gemm problem;
};

template <class Sum>
__global__ void __launch_bounds__(threads) finish_sums(LG_PARAMETER finish_work work) {
    await_previous_kernel();
    const lg_gemm &p = work.problem;
    const int64_t outputs = p.m * p.n * p.batch.shape[0];
    const int64_t first = static_cast<int64_t>(blockIdx.x) * threads * per_thread + threadIdx.x;
    lg_place places[per_thread];
    Sum sums[per_thread];
#pragma unroll
    for (int i = 0; i < per_thread; i++) {
        const int64_t index = lg_min(first + i * threads, outputs - 1);
        places[i] = {index / p.m / p.n, index % p.m, index / p.m % p.n};
        sums[i] = reinterpret_cast<const Sum *>(work.sums.data)[lg_offset_at(&p, &work.sums, places[i])];
    }
#pragma unroll
    for (int i = 0; i < per_thread; i++)
        if (first + i * threads < outputs)
            finish_output(p, sums[i], places[i], p.d.data + lg_offset_at(&p, &p.d, places[i]) * lg_size_of(p.output));
}

} // namespace
} // namespace lg

int lg_launch_finish(const lg_gemm *problem, const lg_matrix *sums, void *stream) {
    using namespace lg;
    const auto kernel = lg_is_int8(problem->input)     ? finish_sums<int>
                        : problem->input == LINALG_F64 ? finish_sums<double>
                                                       : finish_sums<float>;
    const int64_t outputs = problem->m * problem->n * problem->batch.shape[0];
    return launch(kernel, {lg_ceil_div(outputs, threads * per_thread), threads}, stream, finish_work{*sums, *problem});
}
