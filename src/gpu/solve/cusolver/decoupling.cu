// A block searches one matrix's graph breadth first, and swaps each row and column that it reaches to the end of those
// reached before. A dense matrix is reached whole from its first column, and nothing moves.
#include "gpu/runtime/kernel.cuh"
#include "gpu/solve/cusolver/decoupling.h"

namespace lg {
namespace {

constexpr int threads = 512;
constexpr int graded_binades = 18;
constexpr int64_t most_blocks = 1 << 20;

template <class T>
struct lower_triangle {
    T *data;
    int64_t leading;
    int n;

    LG_DEVICE T &operator()(int i, int j) const {
        return data[max(i, j) + min(i, j) * leading];
    }

    LG_DEVICE void swap_places(int i, int j) const {
        for (int other = threadIdx.x; other < n; other += threads)
            if (other != j)
                swap_if(true, (*this)(i, other), (*this)(j, other == i ? j : other));
    }

    // Of a column's rows from `first` on: the first that is zero, and the last that is not.
    LG_DEVICE int2 gap_in(int column, int first) const {
        __shared__ int2 found;
        int2 mine{n, -1};
        __syncthreads();
        if (threadIdx.x == 0)
            found = mine;
        __syncthreads();
        for (int row = first + threadIdx.x; row < n; row += threads)
            mine = data[row + column * leading] == 0 ? int2{min(mine.x, row), mine.y} : int2{mine.x, row};
        for (int distance = warp_size / 2; distance > 0; distance /= 2)
            mine = {min(mine.x, __shfl_xor_sync(whole_warp, mine.x, distance)),
                    max(mine.y, __shfl_xor_sync(whole_warp, mine.y, distance))};
        if (threadIdx.x % warp_size == 0) {
            atomicMin(&found.x, mine.x);
            atomicMax(&found.y, mine.y);
        }
        __syncthreads();
        return found;
    }

    // One small element on the diagonal may be chance.
    LG_DEVICE bool is_graded() const {
        __shared__ int largest;
        const auto exponent_at = [&](int i) { return __double2hiint(fabs(static_cast<double>((*this)(i, i)))) >> 20; };
        if (threadIdx.x == 0)
            largest = 0;
        __syncthreads();
        for (int i = threadIdx.x; i < n; i += threads)
            atomicMax(&largest, exponent_at(i));
        __syncthreads();
        bool is_small = false;
        for (int i = threadIdx.x; i < n; i += threads)
            is_small |= exponent_at(i) > 0 && exponent_at(i) + graded_binades < largest;
        return __syncthreads_count(is_small) > 1;
    }
};

template <class T>
__global__ void __launch_bounds__(threads) decouple(LG_PARAMETER lg_decoupling work) {
    await_previous_kernel();
    for (int64_t matrix = blockIdx.x; matrix < work.count; matrix += gridDim.x) {
        const lower_triangle<T> a{reinterpret_cast<T *>(work.x.data) + matrix * work.x.batch_strides[0],
                                  work.x.column_stride, work.n};
        int32_t *swaps = work.swaps + matrix * (work.n + 1);
        for (int i = threadIdx.x; i <= work.n; i += threads)
            swaps[i] = i < work.n ? i : 0;
        if (a.gap_in(0, 1).x == work.n && a.is_graded() && threadIdx.x == 0)
            swaps[work.n] = LG_IS_GRADED;
        for (int column = 0, reached = 1; reached < work.n;) {
            const int2 gap = a.gap_in(column, reached);
            reached = gap.x;
            if (gap.y < gap.x) {
                reached = max(reached, ++column + 1);
                continue;
            }
            a.swap_places(gap.x, gap.y);
            if (threadIdx.x == 0) {
                swaps[gap.x] = gap.y;
                swaps[work.n] = LG_WAS_PERMUTED;
            }
            reached++;
        }
    }
}

// A thread for each column.
template <class T>
__global__ void __launch_bounds__(warp_size) recouple(LG_PARAMETER lg_decoupling work) {
    await_previous_kernel();
    for (int64_t index = static_cast<int64_t>(blockIdx.x) * warp_size + threadIdx.x; index < work.count * work.n;
         index += static_cast<int64_t>(gridDim.x) * warp_size) {
        const int32_t *swaps = work.swaps + index / work.n * (work.n + 1);
        T *column = reinterpret_cast<T *>(work.x.data) + index / work.n * work.x.batch_strides[0] +
                    index % work.n * work.x.column_stride;
        for (int row = swaps[work.n] == LG_WAS_PERMUTED ? work.n - 1 : -1; row >= 0; row--)
            if (swaps[row] != row)
                swap_if(true, column[row], column[swaps[row]]);
    }
}

} // namespace
} // namespace lg

int lg_launch_decoupling(const lg_decoupling *work, void *stream) {
    using namespace lg;
    return launch(work->dtype == LINALG_F64 ? decouple<double> : decouple<float>,
                  {lg_min(work->count, most_blocks), threads}, stream, *work);
}

int lg_launch_recoupling(const lg_decoupling *work, void *stream) {
    using namespace lg;
    return launch(work->dtype == LINALG_F64 ? recouple<double> : recouple<float>,
                  {lg_min(lg_ceil_div(work->count * work->n, warp_size), most_blocks), warp_size}, stream, *work);
}
