// FP16, BF16 and INT8 products on Hopper. The kernel is persistent and warp-specialized, so that loads, products and
// stores overlap: one warpgroup feeds a pipeline by TMA, and one or two each sum 64 rows of a tile by wgmma. Without
// split-K, every tile size adds an output's terms in the same order, which is what batch invariance rests on.
#include "gpu/arch/wgmma.cuh"
#include "gpu/gemm/wgmma/kernel.h"
#include "gpu/gemm/wgmma/realign.cuh"
#include "gpu/tile/pipeline.cuh"
#include "gpu/tile/split_k_fixup.cuh"
#include "gpu/tile/wgmma_epilogue.cuh"

namespace lg {

template <class Sum, int Rows, int Columns, int Resident>
struct tile_shape {
    using sum_type = Sum;
    static constexpr int rows = Rows;
    static constexpr int columns = Columns;
    static constexpr int resident = Resident;
    static constexpr bool is_16_bit = std::is_same_v<Sum, float>;
    static constexpr int consumers = Rows / warpgroup_rows;
    static constexpr int threads = (1 + consumers) * 128;
    static constexpr int size = is_16_bit ? 2 : 1;
    static constexpr int depth = LG_WGMMA_STEP_BYTES / size;
    static constexpr int b_bytes = Columns * LG_WGMMA_STEP_BYTES;
    // With room for a chunk more in A's leading dimension, in either layout.
    static constexpr int stage_bytes = b_bytes + Rows * LG_WGMMA_STEP_BYTES + (Rows > depth ? Rows : depth) * LG_CHUNK;
    static constexpr int store_bytes = tile_store_bytes(Columns, true);
    static constexpr int most_bytes = (LG_HOPPER_SHARED_BYTES + 1024) / Resident - 1024; // the system's 1 KiB a block
    static constexpr int room = (most_bytes - consumers * store_bytes) / pipeline_bytes(1, stage_bytes);
    static constexpr int stages = room < 16 ? room : 16;
    static constexpr int stores_start = pipeline_bytes(stages, stage_bytes);
    static constexpr int shared_bytes = stores_start + consumers * store_bytes;
};

namespace {

#ifdef LG_HOPPER
template <class Shape>
using pipeline_for = pipeline<Shape::stages, Shape::stage_bytes>;

// Of an MN-major operand: a TMA box is this many rows or columns, by a stage's k.
constexpr int box_width = 64;
constexpr int staged_bytes = box_width * LG_WGMMA_STEP_BYTES;

// `Width` rows or columns from `first`. Where `blocks` share them, each fetches a part for all.
template <int Width>
LG_DEVICE void fetch_operand(const lg_wgmma &work, int side, int first, int depth, int matrix, unsigned to,
                             barrier filled, int blocks) {
    const int share = over(Width, blocks);
    const int start = (blockIdx.x & (blocks - 1)) * share;
    matrix = (side == LG_A ? work.problem.a : work.problem.b).batch_strides[0] != 0 ? matrix : 0;
    if (!work.transposed[side]) {
        tensor_copy(to + start * LG_WGMMA_STEP_BYTES, &work.maps[side], depth, first + start, matrix, filled, blocks);
        return;
    }
#pragma unroll 1
    for (int box = start; box < start + share; box += box_width)
        tensor_copy(to + box * LG_WGMMA_STEP_BYTES, &work.maps[side], first + box, depth, matrix, filled, blocks);
}

template <class Shape>
LG_DEVICE const char *first_of_a(const lg_gemm &p, int matrix, int64_t row, int64_t depth) {
    return p.a.data + (matrix * p.a.batch_strides[0] + lg_element_offset(&p.a, row, depth)) * Shape::size;
}

// The leader issues the TMA loads. With `Realign`, it and the other threads also fetch A.
template <class Shape, bool Realign>
LG_DEVICE void produce(const lg_wgmma &work, pipeline_for<Shape> &pipe) {
    const lg_schedule &schedule = work.schedule;
    const lg_gemm &p = work.problem;
    const int thread = threadIdx.x % realigning_threads;
    for (int item = first_item(schedule); item < item_count(schedule); item += schedule.clusters) {
        const assignment mine = assignment_of(schedule, item);
        const int row = mine.row_tile * Shape::rows;
#pragma unroll 1
        for (int depth = mine.first_step * Shape::depth; depth < mine.last_step * Shape::depth;
             depth += Shape::depth, pipe.advance()) {
            const barrier filled = pipe.await_empty();
            const unsigned a = pipe.memory() + Shape::b_bytes;
            if (!Realign || (thread < warp_size && elect_one())) {
                filled.arrive_expecting(Shape::b_bytes + (Realign ? 0 : Shape::rows * LG_WGMMA_STEP_BYTES));
                fetch_operand<Shape::columns>(work, LG_B, mine.column_tile * Shape::columns, depth, mine.matrix,
                                              pipe.memory(), filled, schedule.cluster);
                if (!Realign)
                    fetch_operand<Shape::rows>(work, LG_A, row, depth, mine.matrix, a, filled, 1);
            }
            if (Realign && work.transposed[LG_A])
                raw_stage<Shape::rows, true, Shape::size>::fetch(first_of_a<Shape>(p, mine.matrix, row, depth),
                                                                 p.a.column_stride * Shape::size, p.m - row,
                                                                 p.k - depth, work.end_of_a, a, filled);
            else if (Realign)
                raw_stage<Shape::rows, false, Shape::size>::fetch(first_of_a<Shape>(p, mine.matrix, row, depth),
                                                                  p.a.row_stride * Shape::size, p.m - row, p.k - depth,
                                                                  work.end_of_a, a, filled);
        }
    }
    pipe.drain();
}

// The part of a stage's operand for the `step`th wgmma, as TMA swizzled it.
template <int Width, bool Transposed>
LG_DEVICE operand_descriptor descriptor_of(unsigned address, int step) {
    if constexpr (!Transposed)
        return operand_descriptor(address, LG_CHUNK, 8 * LG_WGMMA_STEP_BYTES, swizzle::by_128_bytes) + step * 32;
    constexpr int line_bytes = 2 * (Width < box_width ? Width : box_width);
    return operand_descriptor(address, staged_bytes, 8 * line_bytes,
                              Width < box_width ? swizzle::by_64_bytes : swizzle::by_128_bytes) +
           step * 16 * line_bytes;
}

template <class Shape>
struct consumer_of {
    const lg_wgmma &work;
    pipeline_for<Shape> &pipe;
    int consumer;
    typename Shape::sum_type sums[Shape::columns / 2];

    template <class A, class B, bool TransposedA, bool TransposedB>
    LG_DEVICE void accumulate(int steps) {
        int done = 0;
        do { // a loop that might not run would make the compiler serialize the products
            pipe.await_filled();
            const unsigned a = pipe.memory() + Shape::b_bytes + consumer * staged_bytes;
            wgmma_fence();
#pragma unroll
            for (int step = 0; step < 4; step++)
                wgmma<A, B, TransposedA, TransposedB>(sums, descriptor_of<warpgroup_rows, TransposedA>(a, step),
                                                      descriptor_of<Shape::columns, TransposedB>(pipe.memory(), step),
                                                      done > 0 || step > 0);
            wgmma_commit();
            wgmma_wait<1>();
            if (done > 0)
                pipe.release(1);
            pipe.advance();
        } while (++done < steps);
        wgmma_wait<0>();
        pipe.release(1);
    }

    // While one consumer loads its fragments, the other keeps the tensor cores busy.
    template <class A, class B, bool TransposedA, bool TransposedB>
    LG_DEVICE void accumulate_realigning(const assignment &mine) {
        const lg_gemm &p = work.problem;
        const typename raw_stage<Shape::rows, TransposedA, Shape::size>::reader a(
            first_of_a<Shape>(p, mine.matrix, 0, 0), Shape::size * (TransposedA ? p.a.column_stride : p.a.row_stride),
            consumer);
        int done = 0;
        do {
            uint32_t fragments[4][4];
            pipe.await_filled();
            a.load(shared_memory + pipe.stage * Shape::stage_bytes + Shape::b_bytes,
                   static_cast<int>(p.k) - (mine.first_step + done) * Shape::depth, fragments);
            wgmma_fence();
#pragma unroll
            for (int step = 0; step < 4; step++)
                wgmma<A, B, TransposedB>(sums, fragments[step],
                                         descriptor_of<Shape::columns, TransposedB>(pipe.memory(), step),
                                         done > 0 || step > 0);
            wgmma_commit();
            wgmma_wait<0>();
            pipe.release(0);
            pipe.advance();
        } while (++done < mine.last_step - mine.first_step);
    }

    template <class Function>
    static LG_DEVICE void with_constants(bool x, bool y, Function function) {
        if (x)
            y ? function(std::true_type{}, std::true_type{}) : function(std::true_type{}, std::false_type{});
        else
            y ? function(std::false_type{}, std::true_type{}) : function(std::false_type{}, std::false_type{});
    }

    template <class T>
    LG_DEVICE void accumulate_halves(const assignment &mine) {
        with_constants(work.transposed[LG_A], work.transposed[LG_B], [&](auto a, auto b) {
            if (work.realign_a)
                accumulate_realigning<T, T, decltype(a)::value, decltype(b)::value>(mine);
            else
                accumulate<T, T, decltype(a)::value, decltype(b)::value>(mine.last_step - mine.first_step);
        });
    }

    template <class A, class B>
    LG_DEVICE void accumulate_bytes(const assignment &mine) {
        if (!work.realign_a)
            accumulate<A, B, false, false>(mine.last_step - mine.first_step);
        else if (work.transposed[LG_A])
            accumulate_realigning<A, B, true, false>(mine);
        else
            accumulate_realigning<A, B, false, false>(mine);
    }

    LG_DEVICE void accumulate_any(const assignment &mine) {
        const lg_gemm &p = work.problem;
        if constexpr (Shape::is_16_bit)
            p.input == LINALG_F16 ? accumulate_halves<__half>(mine) : accumulate_halves<__nv_bfloat16>(mine);
        else
            with_constants(p.input == LINALG_I8, p.b_input == LINALG_I8, [&](auto a, auto b) {
                accumulate_bytes<std::conditional_t<decltype(a)::value, int8_t, uint8_t>,
                                 std::conditional_t<decltype(b)::value, int8_t, uint8_t>>(mine);
            });
        pin(sums);
    }

    LG_DEVICE bool gather_parts(const assignment &mine) {
        constexpr int count = Shape::columns / 2;
        constexpr int at_once = count < 64 ? count : 64;
        const partial_tiles<typename Shape::sum_type, count> parts(work.parts, work.counters, work.schedule.splits,
                                                                   mine.split_tile * Shape::consumers + consumer);
        if (!parts.leave(sums, mine.split, work.schedule.splits, consumer))
            return false;
#pragma unroll
        for (auto &sum : sums)
            sum = 0;
        const auto add = [&](int i, auto part) { sums[i] += part; };
        parts.template for_each<0, at_once>(work.schedule.splits, add);
        if constexpr (at_once < count)
            parts.template for_each<at_once, count>(work.schedule.splits, add);
        return true;
    }
};

template <class Shape>
LG_DEVICE void consume(const lg_wgmma &work, pipeline_for<Shape> &pipe, const line_store &store) {
    for (int item = first_item(work.schedule); item < item_count(work.schedule); item += work.schedule.clusters) {
        const assignment mine = assignment_of(work.schedule, item);
        consumer_of<Shape> tile{work, pipe, store.consumer};
        const tile_output<Shape::columns, true> output{work.problem, mine.matrix,
                                                       mine.row_tile * Shape::rows + store.consumer * warpgroup_rows,
                                                       mine.column_tile * Shape::columns, store};
        output.prefetch_terms();
        tile.accumulate_any(mine);
        if (mine.split_tile >= 0 && !tile.gather_parts(mine))
            continue;
        if constexpr (Shape::is_16_bit)
            output.finish(tile.sums, [](int) { return false; });
        else
            output.finish(tile.sums, line_sums{{work.line_sums[LG_A], work.line_sums[LG_B]},
                                               {work.line_sums_stride[LG_A], work.line_sums_stride[LG_B]}});
    }
    store.close();
}
#endif

template <class Shape>
__global__ void __launch_bounds__(Shape::threads, Shape::resident)
    multiply_tiles([[maybe_unused]] LG_PARAMETER lg_wgmma work) {
#ifdef LG_HOPPER
    const int warp = warp_index();
    if (threadIdx.x == warp_size || (threadIdx.x == warp_size + 1 && !work.realign_a))
        prefetch_map(&work.maps[threadIdx.x == warp_size ? LG_B : LG_A]);
    pipeline_for<Shape> pipe(work.realign_a ? 1 + realigning_threads : 1, Shape::consumers, work.schedule.cluster);
    const auto store_of = [](int consumer) {
        return line_store{shared_memory + Shape::stores_start + consumer * Shape::store_bytes, consumer};
    };
    await_previous_kernel();
    if (warp < 4) {
        if constexpr (Shape::consumers > 1)
            shrink_registers<56>();
        if (warp < Shape::consumers)
            store_of(warp).template serve<true>();
        else if (warp >= 2 && work.realign_a)
            produce<Shape, true>(work, pipe);
        else if (warp == 2 && elect_one())
            produce<Shape, false>(work, pipe);
    } else {
        if constexpr (Shape::consumers > 1)
            grow_registers<Shape::resident == 1 ? 224 : 88>();
        consume<Shape>(work, pipe, store_of(warp / 4 - 1));
    }
#endif
}

template <class Shape>
cudaError_t launch_shape_of(const lg_wgmma &work, void *stream) {
    const lg_schedule &schedule = work.schedule;
    const size_t counters = schedule.split_tiles * schedule.cluster * Shape::consumers;
    const cudaError_t error =
        counters > 0 ? cudaMemsetAsync(work.counters, 0, counters * sizeof(unsigned), static_cast<cudaStream_t>(stream))
                     : cudaSuccess;
    if (error != cudaSuccess)
        return error;
    return launch(multiply_tiles<Shape>,
                  {schedule.clusters * schedule.cluster, Shape::threads, Shape::shared_bytes, schedule.cluster}, stream,
                  work);
}

template <int Rows, int Columns, bool ForBytes, int Resident>
cudaError_t launch_tile(const lg_wgmma &work, void *stream) {
    if constexpr (ForBytes)
        if (lg_is_int8(work.problem.input))
            return launch_shape_of<tile_shape<int, Rows, Columns, Resident>>(work, stream);
    return launch_shape_of<tile_shape<float, Rows, Columns, Resident>>(work, stream);
}

} // namespace
} // namespace lg

int lg_launch_wgmma(const lg_wgmma *work, void *stream) {
#define LAUNCHER(rows, columns, for_bytes, resident) lg::launch_tile<(rows), (columns), (for_bytes), (resident)>,
    cudaError_t (*const launchers[])(const lg_wgmma &, void *) = {LG_WGMMA_TILES(LAUNCHER)};
    return launchers[work->tile](*work, stream);
}
