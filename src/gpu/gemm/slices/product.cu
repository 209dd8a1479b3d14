// A persistent kernel: one warpgroup feeds the pipeline, and two each sum 64 x 128 outputs of a tile.
//
// The tensor cores truncate as they add. So the products of the high slices start from zero every few steps and join
// the running sum by an ordinary float addition. The cross products are 2^11 times smaller, so they can stay in the
// tensor cores throughout, and they keep those busy during that addition.
//
// One instruction takes both cross products of eight terms, as (high, low) of A times (low, high) of B. Within an
// instruction the order of the terms has no effect, so exchanging A and B leaves the bits as they are.
#include "gpu/arch/wgmma.cuh"
#include "gpu/gemm/slices/epilogue.cuh"
#include "gpu/tile/pipeline.cuh"

namespace lg {
namespace {

constexpr int consumers = slices_consumers;
constexpr int threads = (1 + consumers) * 128;
constexpr int stages = 5;
constexpr int stage_bytes = 2 * LG_SLAB_BYTES;
constexpr int stores_start = pipeline_bytes(stages, stage_bytes);
constexpr int store_bytes = tile_store_bytes(LG_SLICES_TILE, false);
constexpr int slots_start = stores_start + consumers * store_bytes;

#ifdef LG_HOPPER
using slab_pipeline = pipeline<stages, stage_bytes>;

LG_DEVICE void produce(const lg_slices &work, slab_pipeline &pipe) {
    const lg_schedule &schedule = work.schedule;
    const int64_t tile_bytes = static_cast<int64_t>(schedule.steps) * 2 * LG_SLAB_BYTES;
    const int rank = blockIdx.x & (schedule.cluster - 1);
    for (int item = first_item(schedule); item < item_count(schedule); item += schedule.clusters) {
        const assignment mine = assignment_of(schedule, item);
        const char *a = work.a.slices + tile_index(work.a, mine.matrix, mine.row_tile) * tile_bytes;
        const char *b = work.b.slices + tile_index(work.b, mine.matrix, mine.column_tile) * tile_bytes;
#pragma unroll 1
        for (int64_t slab = 2 * mine.first_step; slab < 2 * mine.last_step; slab++, pipe.advance()) {
            const barrier filled = pipe.await_empty();
            filled.arrive_expecting(stage_bytes);
            bulk_copy(pipe.memory(), a + slab * LG_SLAB_BYTES, LG_SLAB_BYTES, filled);
#pragma unroll 1
            for (int slice = rank; slice < 2; slice += schedule.cluster) // B's low slice comes first
                bulk_copy(pipe.memory() + LG_SLAB_BYTES + (1 - slice) * LG_SLICE_BYTES,
                          b + slab * LG_SLAB_BYTES + slice * LG_SLICE_BYTES, LG_SLICE_BYTES, filled, schedule.cluster);
        }
    }
    pipe.drain();
}

struct slab {
    unsigned a, b;

    LG_DEVICE slab(const slab_pipeline &pipe, int consumer)
        : a(pipe.memory() + consumer * slices_rows * LG_CHUNK), b(pipe.memory() + LG_SLAB_BYTES) {}

    // `half` is which 16 of the slab's depth.
    LG_DEVICE void multiply_high(float (&sums)[sums_each], int half, bool accumulate) const {
        const int offset = 2 * half * LG_CHUNK_PLANE_BYTES;
        wgmma<__half>(sums, planes(a, LG_CHUNK_PLANE_BYTES) + offset,
                      planes(b, LG_CHUNK_PLANE_BYTES) + (offset + LG_SLICE_BYTES), accumulate);
    }

    LG_DEVICE void multiply_across(float (&sums)[sums_each], int half, bool accumulate) const {
#pragma unroll
        for (int plane = 2 * half; plane < 2 * half + 2; plane++)
            wgmma<__half>(sums, planes(a, LG_SLICE_BYTES) + plane * LG_CHUNK_PLANE_BYTES,
                          planes(b, LG_SLICE_BYTES) + plane * LG_CHUNK_PLANE_BYTES, accumulate || plane % 2 == 1);
    }

    // An instruction's depth is two planes of eight, this far `apart`.
    static LG_DEVICE operand_descriptor planes(unsigned first, int apart) {
        return {first, apart, 8 * LG_CHUNK, swizzle::none};
    }
};

struct tile_sums {
    float sum[sums_each];
    float cross[sums_each];

    // `Run` products of 16, one or two, are added in the tensor cores before they join the sum.
    template <int Run>
    LG_DEVICE void accumulate(slab_pipeline &pipe, int consumer, int slabs) {
        float high[sums_each];
        int done = 0;
        do { // a loop that might not run would make the compiler serialize the products
            pipe.await_filled();
            const slab operands(pipe, consumer);
#pragma unroll
            for (int first = 0; first < 2; first += Run) {
                wgmma_fence();
#pragma unroll
                for (int half = first; half < first + Run; half++)
                    operands.multiply_high(high, half, half > first);
                wgmma_commit();
#pragma unroll
                for (int half = first; half < first + Run; half++)
                    operands.multiply_across(cross, half, done > 0 || half > 0);
                wgmma_commit();
                wgmma_wait<1>();
                if (first == 0 && done > 0)
                    pipe.release(1);
                add(high);
            }
            pipe.advance();
        } while (++done < slabs);
        wgmma_wait<0>();
        pipe.release(1);
        pin(cross);
    }

    LG_DEVICE void add(float (&high)[sums_each]) {
        pin(high);
#pragma unroll
        for (int i = 0; i < sums_each; i++)
            sum[i] += high[i];
        pin(sum);
    }
};

// Of the tile's groups of rows and columns, a byte each. Also brings their scales into L1, for slices_output.
LG_DEVICE unsigned traits_of(const lg_slices &work, int item) {
    const assignment mine = assignment_of(work.schedule, item);
    const int a = tile_index(work.a, mine.matrix, mine.row_tile);
    const int b = tile_index(work.b, mine.matrix, mine.column_tile);
    const int thread = threadIdx.x % warpgroup_size;
    prefetch(work.a.line + a * LG_SLICES_TILE + thread);
    prefetch(work.b.line + b * LG_SLICES_TILE + thread);
    const bool of_a = threadIdx.x % 2;
    return reinterpret_cast<const uint32_t *>(of_a ? work.a.traits : work.b.traits)[of_a ? a : b];
}

LG_DEVICE void consume(const lg_slices &work, slab_pipeline &pipe, const line_store &store) {
    constexpr unsigned in_any_group = 0x01010101;
    const lg_schedule &schedule = work.schedule;
    unsigned next_traits = traits_of(work, first_item(schedule));
    for (int item = first_item(schedule); item < item_count(schedule); item += schedule.clusters) {
        // With few terms, or with a k that SGEMM too would split, its error is small, and ours has to be.
        const bool careful = __any_sync(whole_warp, next_traits & LG_SPARSE * in_any_group) ||
                             schedule.whole_tiles == 0 || work.problem.batch_invariant;
        const bool plain = !(next_traits & LG_NEEDS_CHECKS * in_any_group);
        next_traits = traits_of(work, min(item + schedule.clusters, item_count(schedule) - 1));
        const assignment mine = assignment_of(schedule, item);
        tile_sums sums;
#pragma unroll
        for (float &sum : sums.sum)
            sum = 0;
        if (careful)
            sums.accumulate<1>(pipe, store.consumer, 2 * (mine.last_step - mine.first_step));
        else
            sums.accumulate<2>(pipe, store.consumer, 2 * (mine.last_step - mine.first_step));
        slices_output{work, mine, store, sums.sum, sums.cross}.finish(
            plain, reinterpret_cast<volatile unsigned *>(shared_memory + slots_start) + store.consumer);
    }
    store.close();
}
#endif

__global__ void __launch_bounds__(threads, 1) multiply_slices([[maybe_unused]] LG_PARAMETER lg_slices work) {
#ifdef LG_HOPPER
    slab_pipeline pipe(1, consumers, work.schedule.cluster);
    const auto store_of = [](int consumer) {
        return line_store{shared_memory + stores_start + consumer * store_bytes, consumer};
    };
    await_previous_kernel();
    const int warp = warp_index();
    if (warp < 4) {
        shrink_registers<24>();
        if (warp < consumers)
            store_of(warp).serve<false>();
        else if (warp == consumers && elect_one())
            produce(work, pipe);
    } else {
        grow_registers<240>();
        consume(work, pipe, store_of(warp / 4 - 1));
    }
#endif
}

} // namespace
} // namespace lg

int lg_launch_slices_product(const lg_slices *work, void *stream) {
    using namespace lg;
    const lg_schedule &schedule = work->schedule;
    constexpr int shared_bytes = slots_start + consumers * sizeof(unsigned);
    return launch(multiply_slices, {schedule.clusters * schedule.cluster, threads, shared_bytes, schedule.cluster},
                  stream, *work);
}
