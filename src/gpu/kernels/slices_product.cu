// A persistent kernel: one warpgroup feeds the pipeline, and two each sum 64 x 128 outputs of a tile.
//
// The tensor cores truncate as they add. So the products of the high slices start from zero every few steps and join
// the running sum by an ordinary float addition. The cross products are 2^11 times smaller, so they can stay in the
// tensor cores throughout, and they keep those busy during that addition.
#include "gpu/kernels/line_store.cuh"
#include "gpu/kernels/pipeline.cuh"
#include "gpu/kernels/schedule.cuh"
#include "gpu/kernels/slices.h"
#include "gpu/kernels/wgmma.cuh"

namespace lg {
namespace {

constexpr int consumers = 2;
constexpr int threads = (1 + consumers) * 128;
constexpr int stages = 5;
constexpr int stage_bytes = 2 * LG_SLAB_BYTES;
constexpr int rows = LG_SLICES_TILE / consumers;
constexpr int staging_start = pipeline_bytes(stages, stage_bytes);
constexpr int staging_bytes = rows * staged_line_bytes(LG_SLICES_TILE * sizeof(float));
constexpr int slots_start = staging_start + consumers * staging_bytes;

#ifdef LG_HOPPER
constexpr int part_size = LG_SLICES_TILE * rows / 4;
using row_store = line_store<float, rows, LG_SLICES_TILE>;
constexpr int sums_each = rows * LG_SLICES_TILE / warpgroup_size;
using slab_pipeline = pipeline<stages, stage_bytes>;

// A cluster's lowest tile may lie past the edge. It repeats the last one, and stores nothing.
LG_DEVICE int tile_index(const lg_sliced_operand &x, int matrix, int tile) {
    return (x.matrices > 1 ? matrix * x.tiles : 0) + min(tile, x.tiles - 1);
}

LG_DEVICE void produce(const lg_slices &work, slab_pipeline &pipe) {
    const lg_schedule &schedule = work.schedule;
    const int64_t tile_bytes = static_cast<int64_t>(schedule.steps) * 2 * LG_SLAB_BYTES;
    const int share = LG_SLAB_BYTES / schedule.cluster;
    const int share_start = blockIdx.x % schedule.cluster * share;
    for (int item = first_item(schedule); item < item_count(schedule); item += schedule.clusters) {
        const assignment mine = assignment_of(schedule, item);
        const char *a = work.a.slices + tile_index(work.a, mine.matrix, mine.row_tile) * tile_bytes;
        const char *b = work.b.slices + tile_index(work.b, mine.matrix, mine.column_tile) * tile_bytes + share_start;
        for (int64_t slab = 2 * mine.first_step; slab < 2 * mine.last_step; slab++, pipe.advance()) {
            const barrier filled = pipe.begin_filling();
            bulk_copy(pipe.memory(), a + slab * LG_SLAB_BYTES, LG_SLAB_BYTES, filled);
            bulk_copy(pipe.memory() + LG_SLAB_BYTES + share_start, b + slab * LG_SLAB_BYTES, share, filled,
                      schedule.cluster);
        }
    }
    pipe.drain();
}

struct slab {
    operand_descriptor a, b;

    LG_DEVICE slab(const slab_pipeline &pipe, int consumer)
        : a(pipe.memory() + consumer * rows * LG_CHUNK, LG_CHUNK_PLANE_BYTES, 8 * LG_CHUNK, false),
          b(pipe.memory() + LG_SLAB_BYTES, LG_CHUNK_PLANE_BYTES, 8 * LG_CHUNK, false) {}

    // `half` is which 16 of the slab's depth.
    LG_DEVICE void multiply_high(float (&sums)[sums_each], int half, bool accumulate) const {
        wgmma(sums, a + offset(half), b + offset(half), accumulate);
    }

    LG_DEVICE void multiply_across(float (&sums)[sums_each], int half, bool accumulate) const {
        wgmma(sums, a + offset(half), b + (offset(half) + LG_SLICE_BYTES), accumulate);
        wgmma(sums, a + (offset(half) + LG_SLICE_BYTES), b + offset(half), true);
    }

    static LG_DEVICE int offset(int half) {
        return half * 2 * LG_CHUNK_PLANE_BYTES;
    }
};

struct tile_sums {
    float sum[sums_each];
    float other[sums_each]; // first the cross products; then a lower bound of |A||B|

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
                    operands.multiply_across(other, half, done > 0 || half > 0);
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
        pin(other);
    }

    LG_DEVICE void add(float (&high)[sums_each]) {
        pin(high);
#pragma unroll
        for (int i = 0; i < sums_each; i++)
            sum[i] += high[i];
        pin(sum);
    }

    // The cross products are at most twice |A||B|, and rarely cancel where the high ones do. Where the high ones
    // cancel throughout a warp's outputs, what the slices lose would show in the results: those become NaN, and so
    // are repaired.
    LG_DEVICE void add_cross_products() {
        float surplus = 0;
#pragma unroll
        for (int i = 0; i < sums_each; i++) {
            sum[i] = fmaf(other[i], 0x1p-11F, sum[i]);
            if (i % 8 == 0 || i % 8 == 7) // a sample, of both the thread's rows
                surplus += fmaf(8, fabsf(sum[i]), -fabsf(other[i]));
            other[i] = fmaxf(fabsf(sum[i]), 0.45F * fabsf(other[i]));
        }
        if (warp_sum(surplus) < 0)
#pragma unroll
            for (float &cancelled : sum)
                cancelled = nanf("");
    }

    // By Kahan's method, half of the sums at a time to spare registers.
    template <int First>
    LG_DEVICE void add_parts(const float4 *parts, int cuts) {
        float lost[sums_each / 2] = {};
#pragma unroll
        for (int i = First; i < First + sums_each / 2; i++)
            sum[i] = other[i] = 0;
#pragma unroll 2
        for (int cut = 0; cut < cuts; cut++)
#pragma unroll
            for (int first = First; first < First + sums_each / 2; first += 4) {
                const uint4 loaded =
                    load_from_l2(reinterpret_cast<const uint4 *>(parts) + cut * part_size + first / 4 * warpgroup_size);
                const float part[] = {__uint_as_float(loaded.x), __uint_as_float(loaded.y), __uint_as_float(loaded.z),
                                      __uint_as_float(loaded.w)};
#pragma unroll
                for (int i = first; i < first + 4; i++) {
                    const float corrected = part[i % 4] - lost[i - First];
                    const float total = sum[i] + corrected;
                    lost[i - First] = (total - sum[i]) - corrected;
                    sum[i] = total;
                    other[i] += fabsf(part[i % 4]);
                }
            }
    }

    // The last part of a cut tile to arrive adds them all, always in the same order. False for the other parts.
    LG_DEVICE bool gather_parts(const lg_slices &work, const assignment &mine, int consumer) {
        const int half_tile = mine.cut_tile * consumers + consumer;
        const int thread = threadIdx.x % warpgroup_size;
        float4 *parts = reinterpret_cast<float4 *>(work.parts) + half_tile * work.schedule.cuts * part_size + thread;
#pragma unroll
        for (int i = 0; i < sums_each; i += 4)
            parts[mine.cut * part_size + i / 4 * warpgroup_size] = {sum[i], sum[i + 1], sum[i + 2], sum[i + 3]};
        any_in_warpgroup(consumer, false);
        if (!any_in_warpgroup(consumer,
                              thread == 0 && count_arrival(work.counters + 1 + half_tile) == work.schedule.cuts))
            return false;
        add_parts<0>(parts, work.schedule.cuts);
        add_parts<sums_each / 2>(parts, work.schedule.cuts);
        return true;
    }
};

// Scales the sums back, and makes NaN of those that cannot be trusted. Returns whether all are finite now.
LG_DEVICE bool unscale(const lg_slices &work, const assignment &mine, int consumer, tile_sums &sums) {
    const lg_line *a = work.a.line + tile_index(work.a, mine.matrix, mine.row_tile) * LG_SLICES_TILE + consumer * rows;
    const lg_line *b = work.b.line + tile_index(work.b, mine.matrix, mine.column_tile) * LG_SLICES_TILE;
    const float2 row[] = {reinterpret_cast<const float2 *>(a)[sum_row(threadIdx.x, 0)],
                          reinterpret_cast<const float2 *>(a)[sum_row(threadIdx.x, 2)]};
    float zeros[4] = {}; // Inf and NaN times zero are NaN
#pragma unroll
    for (int first = 0; first < sums_each; first += 4) {
        const float4 columns = *reinterpret_cast<const float4 *>(b + sum_column(threadIdx.x, first));
#pragma unroll
        for (int i = first; i < first + 4; i++) {
            const float root_of_scale = row[i / 2 % 2].x * (i % 2 ? columns.z : columns.x);
            const float doubt = row[i / 2 % 2].y + (i % 2 ? columns.w : columns.y);
            sums.sum[i] = sums.other[i] >= doubt ? sums.sum[i] * root_of_scale * root_of_scale : nanf("");
            zeros[i % 4] = fmaf(sums.sum[i], 0, zeros[i % 4]);
        }
    }
    return zeros[0] + zeros[1] + zeros[2] + zeros[3] == 0;
}

// A bit for each sum whose output exists.
LG_DEVICE uint64_t inside(int64_t rows_left, int64_t columns_left) {
    const auto first_sums = [](int64_t columns) {
        return columns >= LG_SLICES_TILE - 7 ? ~0ULL : (1ULL << (lg_max(columns, 0) + 7) / 8 * 4) - 1;
    };
    const uint64_t by_row = (rows_left > 0 ? 0x3333333333333333 : 0) | (rows_left > 8 ? 0xcccccccccccccccc : 0);
    return by_row &
           ((first_sums(columns_left) & 0x5555555555555555) | (first_sums(columns_left - 1) & 0xaaaaaaaaaaaaaaaa));
}

LG_DEVICE void request_repairs(const lg_slices &work, const assignment &mine, int consumer, uint64_t doubtful) {
    auto *slot = reinterpret_cast<volatile unsigned *>(shared_memory + slots_start) + consumer;
    const int thread = threadIdx.x % warpgroup_size;
    for (int side = 0; side < 2; side++) {
        const auto mask = static_cast<uint32_t>(doubtful >> 32 * side);
        if (!any_in_warpgroup(consumer, mask != 0))
            continue;
        if (thread == 0)
            *slot = atomicAdd(work.counters, 1);
        any_in_warpgroup(consumer, false);
        lg_repair &repair = work.repairs[*slot];
        repair.mask[thread] = mask;
        if (thread == 0) {
            repair.matrix = mine.matrix;
            repair.row_tile = 2 * mine.row_tile + consumer;
            repair.column_tile = 2 * mine.column_tile + side;
        }
    }
}

// A doubtful output keeps C's value, which the repair still needs.
LG_DEVICE void add_c(const lg_gemm &p, const float *c, uint64_t existing, uint64_t doubtful, tile_sums &sums) {
    const int64_t column_stride = unhoisted(p.c.column_stride);
#pragma unroll
    for (int i = 0; i < sums_each; i++)
        sums.other[i] = existing >> i & 1 ? c[sum_row(0, i) * p.c.row_stride + sum_column(0, i) * column_stride] : 0;
#pragma unroll
    for (int i = 0; i < sums_each; i++)
        sums.sum[i] = doubtful >> i & 1 ? sums.other[i] : fmaf(static_cast<float>(p.beta), sums.other[i], sums.sum[i]);
}

LG_DEVICE void store_tile(const lg_slices &work, const assignment &mine, int consumer, tile_sums &sums) {
    const lg_gemm &p = work.problem;
    const int64_t first_row = static_cast<int64_t>(mine.row_tile) * LG_SLICES_TILE + consumer * rows;
    const int64_t first_column = static_cast<int64_t>(mine.column_tile) * LG_SLICES_TILE;
    const int row = sum_row(threadIdx.x, 0);
    const int column = sum_column(threadIdx.x, 0);
    const auto corner_of = [&](const lg_matrix &x) {
        return x.data + (mine.matrix * x.batch_strides[0] + lg_element_offset(&x, first_row, first_column)) * 4;
    };
    const auto existing = [&] { return inside(p.m - first_row - row, p.n - first_column - column); };

    uint64_t doubtful = 0;
    if (__builtin_expect(!unscale(work, mine, consumer, sums), false)) {
#pragma unroll
        for (int i = 0; i < sums_each; i++)
            doubtful |= static_cast<uint64_t>(!isfinite(sums.sum[i])) << i;
        doubtful &= existing();
    }
    if (__builtin_expect(p.alpha != 1, false))
#pragma unroll
        for (float &sum : sums.sum)
            sum *= static_cast<float>(p.alpha);
    if (__builtin_expect(p.beta != 0, false))
        add_c(p, reinterpret_cast<const float *>(corner_of(p.c)) + lg_element_offset(&p.c, row, column), existing(),
              doubtful, sums);

    const row_store store{shared_memory + staging_start + consumer * staging_bytes,
                          corner_of(p.d),
                          p.d.row_stride,
                          p.d.column_stride,
                          static_cast<int>(lg_min(rows, p.m - first_row)),
                          static_cast<int>(lg_min(LG_SLICES_TILE, p.n - first_column))};
    row_store::await_free();
    any_in_warpgroup(consumer, false);
    float *const lines[] = {store.line(row) + column, store.line(row + 8) + column};
#pragma unroll
    for (int i = 0; i < sums_each; i++)
        lines[i / 2 % 2][sum_column(0, i)] = sums.sum[i];
    if (__builtin_expect(store.flush(consumer, doubtful != 0), false))
        request_repairs(work, mine, consumer, doubtful);
}

// Also brings the tile's lines into L1, for store_tile().
LG_DEVICE bool has_sparse_lines(const lg_slices &work, const assignment &mine) {
    const int a = tile_index(work.a, mine.matrix, mine.row_tile);
    const int b = tile_index(work.b, mine.matrix, mine.column_tile);
    const int thread = threadIdx.x % warpgroup_size;
    prefetch(work.a.line + a * LG_SLICES_TILE + thread);
    prefetch(work.b.line + b * LG_SLICES_TILE + thread);
    return reinterpret_cast<const uint32_t *>(work.a.sparse)[a] | reinterpret_cast<const uint32_t *>(work.b.sparse)[b];
}

LG_DEVICE void consume(const lg_slices &work, slab_pipeline &pipe, int consumer) {
    const lg_schedule &schedule = work.schedule;
    if (consumer == 1 && work.stagger)
        __nanosleep(work.stagger);
    for (int item = first_item(schedule); item < item_count(schedule); item += schedule.clusters) {
        const assignment mine = assignment_of(schedule, item);
        tile_sums sums;
#pragma unroll
        for (float &sum : sums.sum)
            sum = 0;
        // With few terms, or with a k that SGEMM too would cut, its error is small, and ours has to be.
        const bool careful = __any_sync(whole_warp, has_sparse_lines(work, mine)) || schedule.whole_tiles == 0;
        if (__builtin_expect(careful, false))
            sums.accumulate<1>(pipe, consumer, 2 * (mine.last_step - mine.first_step));
        else
            sums.accumulate<2>(pipe, consumer, 2 * (mine.last_step - mine.first_step));
        sums.add_cross_products();
        if (mine.cut_tile < 0 || sums.gather_parts(work, mine, consumer))
            store_tile(work, mine, consumer, sums);
    }
    row_store::await_free();
}
#endif

__global__ void __launch_bounds__(threads, 1) multiply_slices([[maybe_unused]] LG_PARAMETER lg_slices work) {
#ifdef LG_HOPPER
    slab_pipeline pipe(consumers, work.schedule.cluster);
    let_next_kernel_start();
    await_previous_kernel();
    const int warpgroup = warpgroup_index();
    if (warpgroup == 0) {
        shrink_registers<24>();
        if (threadIdx.x < warp_size && elect_one())
            produce(work, pipe);
    } else {
        grow_registers<240>();
        consume(work, pipe, warpgroup - 1);
    }
#endif
}

} // namespace
} // namespace lg

int lg_launch_slices_product(const lg_slices *work, void *stream) {
    using namespace lg;
    const lg_schedule &schedule = work->schedule;
    constexpr int shared_bytes = slots_start + consumers * sizeof(unsigned);
    return launch(multiply_slices,
                  {schedule.clusters * schedule.cluster, threads, shared_bytes, schedule.cluster, true}, stream, *work);
}
