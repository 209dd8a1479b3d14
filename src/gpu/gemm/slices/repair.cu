// Computes the outputs that the error bound did not accept, in double, where products of floats are exact and nothing
// overflows. Blocks take the listed tiles in turn. Ordinary data leaves none, and the kernel ends at once.
#include "gpu/arch/sm90.cuh"
#include "gpu/gemm/slices/kernels.h"
#include "gpu/tile/main_loop.cuh"

namespace lg {
namespace {

constexpr int threads = LG_REPAIR_THREADS;
constexpr int warps = threads / warp_size;
constexpr int half_side = LG_REPAIR_TILE / 2;

#ifdef LG_HOPPER
// Up to this many outputs of a tile are quicker one by one than the whole tile is on the tensor cores.
constexpr int few_outputs = 12;

struct repair_tile {
    const lg_slices &work;
    int matrix;
    int64_t first_row, first_column;

    // The inverse of sum_row() and sum_column().
    static LG_DEVICE bool holds(const uint32_t *masks, int row, int column) {
        return masks[row / 16 * warp_size + row % 8 * 4 + column % 8 / 2] >>
                   (column / 8 * 4 + row / 8 % 2 * 2 + column % 2) &
               1;
    }

    LG_DEVICE double term(int row, int column, int64_t depth) const {
        const auto element = [&](const lg_sliced_operand &x, int64_t line) -> double {
            return __ldg(reinterpret_cast<const float *>(x.data) + matrix * x.matrix_stride + line * x.line_stride +
                         depth * x.depth_stride);
        };
        return element(work.a, first_row + row) * element(work.b, first_column + column);
    }

    LG_DEVICE void store(int row, int column, double sum) const {
        output_tile<float>(work.problem, {matrix, first_row, first_column}).store(row, column, sum);
    }

    // A row or column with a single nonzero gives one term, unless its zeros meet an Inf or a NaN. Returns the outputs
    // left.
    LG_DEVICE uint32_t store_single_terms(uint32_t mask) const {
        const auto only_term = [&](const lg_sliced_operand &x, int64_t line) {
            return x.only_term[(x.matrices > 1 ? matrix * x.tiles * LG_SLICES_TILE : 0) + line];
        };
        for (uint32_t left = mask; left != 0; left &= left - 1) {
            const int bit = __ffs(left) - 1;
            const int row = sum_row(threadIdx.x, bit);
            const int column = sum_column(threadIdx.x, bit);
            const int in_a = only_term(work.a, first_row + row);
            const int in_b = only_term(work.b, first_column + column);
            if (max(in_a, in_b) >= 0 && min(in_a, in_b) != LG_NOT_FINITE) {
                store(row, column, 0.0 + term(row, column, max(in_a, in_b))); // as a sum, which is never -0
                mask &= ~(1U << bit);
            }
        }
        return mask;
    }

    LG_DEVICE void store_one_by_one(const uint32_t *masks, int outputs) const {
        auto *of_warp = reinterpret_cast<double *>(shared_memory);
        for (int thread = 0; outputs > 0; thread++)
            for (uint32_t left = masks[thread]; left != 0; left &= left - 1, outputs--) {
                const int row = sum_row(thread, __ffs(left) - 1);
                const int column = sum_column(thread, __ffs(left) - 1);
                double sum = 0;
#pragma unroll 16
                for (int depth = threadIdx.x; depth < work.problem.k; depth += threads)
                    sum += term(row, column, depth);
                sum = warp_sum(sum);
                if (threadIdx.x % warp_size == 0)
                    of_warp[threadIdx.x / warp_size] = sum;
                __syncthreads();
                if (threadIdx.x == 0)
                    store(row, column, of_warp[0] + of_warp[1] + of_warp[2] + of_warp[3]);
                __syncthreads();
            }
    }

    LG_DEVICE void store_from_whole_tile(const uint32_t *masks) const {
        const int warp = threadIdx.x / warp_size;
        warp_product<float, half_side, half_side> product{{warp % 2, 2}, {warp / 2, 2}};
        run_main_loop<float, LG_REPAIR_DEPTH>(work.problem, work.tile_loop,
                                              {matrix, first_row, first_column, 0, work.problem.k}, 0, 1, product);
        product.for_each_sum([&](int row, int column, double sum) {
            if (holds(masks, row, column))
                store(row, column, sum);
        });
    }

    // The warps share k instead.
    LG_DEVICE void store_from_quarter(const uint32_t *masks, int quarter) const {
        constexpr int outputs = half_side * half_side;
        const int warp = threadIdx.x / warp_size;
        const int top = quarter % 2 * half_side;
        const int left = quarter / 2 * half_side;
        warp_product<float, half_side, half_side> product{{0, 1}, {0, 1}};
        run_main_loop<float, 2 * LG_REPAIR_DEPTH / warps>(
            work.problem, work.quarter_loop, {matrix, first_row + top, first_column + left, 0, work.problem.k}, warp,
            warps, product);
        auto *sums = reinterpret_cast<double *>(shared_memory);
        product.for_each_sum(
            [&](int row, int column, double sum) { sums[warp * outputs + row * half_side + column] = sum; });
        __syncthreads();
        for (int i = threadIdx.x; i < outputs; i += threads)
            if (holds(masks, top + i / half_side, left + i % half_side))
                store(top + i / half_side, left + i % half_side,
                      sums[i] + sums[outputs + i] + sums[2 * outputs + i] + sums[3 * outputs + i]);
    }
};

// The bits of a thread's mask that lie in a quarter of the tile.
LG_DEVICE uint32_t within(int quarter) {
    return sum_row(threadIdx.x, 0) / half_side == quarter % 2 ? 0xffffU << quarter / 2 * 16 : 0;
}
#endif

__host__ __device__ int masks_start(const lg_slices &work) {
    const int64_t stage_bytes = lg_max(work.tile_loop.stage_bytes, work.quarter_loop.stage_bytes);
    return static_cast<int>(lg_max(LG_MAIN_LOOP_STAGES * stage_bytes, sizeof(double) * warps * half_side * half_side));
}

__global__ void __launch_bounds__(threads, 3) repair_outputs([[maybe_unused]] LG_PARAMETER lg_slices work) {
#ifdef LG_HOPPER
    await_previous_kernel();
    const unsigned repairs = work.counters[0];
    auto *masks = reinterpret_cast<uint32_t *>(shared_memory + masks_start(work));
    // Whole tiles are more efficient, but a few of them would leave multiprocessors idle.
    // Each way adds in its own order.
    const bool by_quarters = !work.sums_alike && repairs < 2 * gridDim.x;
    for (unsigned index = blockIdx.x; index < (by_quarters ? 4 * repairs : repairs); index += gridDim.x) {
        const lg_repair &repair = work.repairs[by_quarters ? index / 4 : index];
        const repair_tile tile{work, repair.matrix, static_cast<int64_t>(repair.row_tile) * LG_REPAIR_TILE,
                               static_cast<int64_t>(repair.column_tile) * LG_REPAIR_TILE};
        masks[threadIdx.x] =
            tile.store_single_terms(repair.mask[threadIdx.x] & (by_quarters ? within(index % 4) : ~0U));
        __syncthreads();
        int outputs = 0;
        for (int thread = threadIdx.x % warp_size; thread < threads; thread += warp_size)
            outputs += __popc(masks[thread]);
        outputs = warp_sum(outputs);
        if (outputs <= (work.sums_alike ? 0 : by_quarters ? few_outputs / 4 : few_outputs))
            tile.store_one_by_one(masks, outputs);
        else if (by_quarters)
            tile.store_from_quarter(masks, index % 4);
        else
            tile.store_from_whole_tile(masks);
        __syncthreads();
    }
#endif
}

} // namespace
} // namespace lg

int lg_launch_slices_repair(const lg_slices *work, void *stream) {
    using namespace lg;
    const int shared_bytes = masks_start(*work) + sizeof(lg_repair::mask);
    return launch(repair_outputs, {work->repair_blocks, threads, shared_bytes}, stream, *work);
}
