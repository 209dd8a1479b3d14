// From a warpgroup's sums of slices to outputs: scaling back, deciding which to trust, and storing.
#pragma once

#include "gpu/gemm/slices/kernels.h"
#include "gpu/tile/split_k_fixup.cuh"
#include "gpu/tile/wgmma_epilogue.cuh"

namespace lg {

constexpr int slices_consumers = 2;
constexpr int slices_rows = LG_SLICES_TILE / slices_consumers;

#ifdef LG_HOPPER
constexpr int sums_each = slices_rows * LG_SLICES_TILE / warpgroup_size;

// A cluster's lowest tile may lie past the edge. It repeats the last one, and stores nothing.
LG_DEVICE int tile_index(const lg_sliced_operand &x, int matrix, int tile) {
    return (x.matrices > 1 ? matrix * x.tiles : 0) + min(tile, x.tiles - 1);
}

struct slices_output {
    using noted_parts = partial_tiles<float, sums_each, true>;
    const lg_slices &work;
    const assignment &mine;
    const line_store &store;
    float (&sum)[sums_each];
    float (&other)[sums_each]; // first the cross products; later a lower bound of |A||B|

    // `plain` tiles have no row or column that calls for checks.
    LG_DEVICE void finish(bool plain, volatile unsigned *slot) {
#pragma unroll
        for (int i = 0; i < sums_each; i++)
            sum[i] = fmaf(other[i], 0x1p-11F, sum[i]);
        // The vote looks at other rows, which a batch-invariant result must not depend on.
        const uint2 cancelled =
            work.problem.batch_invariant || work.problem.tolerates_cancellation ? uint2{} : cancelling_squares();
        uint64_t suspect = 0;
        if (!any_in_warpgroup(store.consumer, !plain || (cancelled.x | cancelled.y) != 0 || mine.split_tile >= 0)) {
            for_each_line_pair(
                [&](int i, float2 row, float2 column) { sum[i] = sum[i] * (row.x * row.x) * (column.x * column.x); });
        } else {
            // The cross products are at most twice |A||B|, and rarely cancel where the high ones do.
#pragma unroll
            for (int i = 0; i < sums_each; i++) {
                other[i] = fmaxf(fabsf(sum[i]), 0.45F * fabsf(other[i]));
                sum[i] = (i < 32 ? cancelled.x : cancelled.y) & 0x80U << i / 8 % 4 * 8 ? nanf("") : sum[i];
            }
            if (mine.split_tile >= 0 && !gather_parts(__any_sync(whole_warp, !plain)))
                return;
            suspect = unscale_with_checks();
            if (any_in_warpgroup(store.consumer, suspect != 0))
                request_repairs(suspect, slot);
        }
        // An output that is not accepted keeps C's value, which the repair still needs.
        const tile_output<LG_SLICES_TILE, false> output{work.problem, mine.matrix, first_row(), first_column(), store};
        output.finish(sum, [&](int i) { return (suspect >> i & 1) != 0; });
    }

private:
    LG_DEVICE int64_t first_row() const {
        return static_cast<int64_t>(mine.row_tile) * LG_SLICES_TILE + store.consumer * slices_rows;
    }

    LG_DEVICE int64_t first_column() const {
        return static_cast<int64_t>(mine.column_tile) * LG_SLICES_TILE;
    }

    // The top bit of a byte for each of the warp's 16 x 16 squares in which most of the high products cancel, so that
    // what the slices lose would show. The sample is each square's first 8 x 8, which is its mirror image's sample too.
    LG_DEVICE uint2 cancelling_squares() const {
        unsigned votes[2] = {}; // 2 for, 0 against, and 1 for a zero
#pragma unroll
        for (int i = 0; i < sums_each; i++) {
            const float surplus = fmaf(8, fabsf(sum[i]), -fabsf(other[i]));
            if (i % 8 < 2)
                votes[i / 32] += (surplus < 0 ? 2U : surplus > 0 ? 0U : 1U) << i / 8 % 4 * 8;
        }
        const auto majority = [](unsigned mine) {
            return (__reduce_add_sync(whole_warp, mine) + 0x3f3f3f3f) & 0x80808080;
        };
        return {majority(votes[0]), majority(votes[1])};
    }

    // Visits each sum with the lg_line of its row and of its column.
    template <class Visit>
    LG_DEVICE void for_each_line_pair(Visit visit) const {
        const lg_line *a = work.a.line + tile_index(work.a, mine.matrix, mine.row_tile) * LG_SLICES_TILE +
                           store.consumer * slices_rows;
        const lg_line *b = work.b.line + tile_index(work.b, mine.matrix, mine.column_tile) * LG_SLICES_TILE;
        const float2 row[] = {reinterpret_cast<const float2 *>(a)[sum_row(threadIdx.x, 0)],
                              reinterpret_cast<const float2 *>(a)[sum_row(threadIdx.x, 2)]};
#pragma unroll
        for (int first = 0; first < sums_each; first += 4) {
            const float4 columns = *reinterpret_cast<const float4 *>(b + sum_column(threadIdx.x, first));
#pragma unroll
            for (int i = first; i < first + 4; i++)
                visit(i, row[i / 2 % 2], i % 2 ? float2{columns.z, columns.w} : float2{columns.x, columns.y});
        }
    }

    // By Kahan's method, half of the sums at a time to spare registers.
    template <int First>
    LG_DEVICE void add_parts(const noted_parts &parts) {
        float lost[sums_each / 2] = {};
#pragma unroll
        for (int i = First; i < First + sums_each / 2; i++)
            sum[i] = other[i] = 0;
        parts.for_each<First, First + sums_each / 2>(work.schedule.splits, [&](int i, float part) {
            const float corrected = part - lost[i - First];
            const float total = sum[i] + corrected;
            lost[i - First] = (total - sum[i]) - corrected;
            sum[i] = total;
            other[i] += fabsf(part);
        });
    }

    // The cross products are not kept, so each split notes the outputs that its own error bound accepts.
    LG_DEVICE bool gather_parts(bool has_suspects) {
        const noted_parts parts(work.parts, work.counters + 1, work.schedule.splits,
                                mine.split_tile * slices_consumers + store.consumer);
        uint32_t accepted[2] = {};
        if (has_suspects) {
            for_each_line_pair([&](int i, float2 row, float2 column) {
                accepted[i / 32] |= other[i] >= least_trusted(row.y, column.y) ? 1U << i % 32 : 0;
            });
            *parts.note(mine.split) = {accepted[0], accepted[1]};
        }
        if (!parts.leave(sum, mine.split, work.schedule.splits, store.consumer))
            return false;
        add_parts<0>(parts);
        add_parts<sums_each / 2>(parts);
#pragma unroll 4
        for (int split = 0; has_suspects && split < work.schedule.splits; split++) {
            const uint4 note = load_from_l2(parts.note(split));
            accepted[0] |= note.x;
            accepted[1] |= note.y;
        }
#pragma unroll
        for (int i = 0; i < sums_each; i++)
            other[i] = accepted[i / 32] >> i % 32 & 1 ? INFINITY : other[i];
        return true;
    }

    // A bit for each sum whose output exists.
    LG_DEVICE uint64_t existing() const {
        const int rows = lg_min(work.problem.m - first_row(), slices_rows) - sum_row(threadIdx.x, 0);
        const int columns = lg_min(work.problem.n - first_column(), LG_SLICES_TILE) - sum_column(threadIdx.x, 0);
        const auto first_sums = [](int count) {
            return count > LG_SLICES_TILE - 8 ? ~0ULL : (1ULL << (max(count, 0) + 7) / 8 * 4) - 1;
        };
        const uint64_t by_row = (rows > 0 ? 0x3333333333333333 : 0) | (rows > 8 ? 0xcccccccccccccccc : 0);
        return by_row & ((first_sums(columns) & 0x5555555555555555) | (first_sums(columns - 1) & 0xaaaaaaaaaaaaaaaa));
    }

    // From the error bounds and the thresholds of a row and a column.
    static LG_DEVICE float least_trusted(float row, float column) {
        unsigned least;
        asm("min.NaN.bf16x2 %0, %1, %2;"
            : "=r"(least)
            : "r"(__float_as_uint(row)), "r"(__byte_perm(__float_as_uint(column), 0, 0x1032)));
        return __uint_as_float(least << 16) + __uint_as_float(least & 0xffff0000);
    }

    // Returns a bit for each output that cannot be trusted.
    LG_DEVICE uint64_t unscale_with_checks() {
        uint32_t suspect[2] = {};
        for_each_line_pair([&](int i, float2 row, float2 column) {
            const float root_of_scale = row.x * column.x;
            sum[i] = sum[i] * root_of_scale * root_of_scale;
            const bool trusted = other[i] >= least_trusted(row.y, column.y) && isfinite(sum[i]);
            if (!trusted)
                suspect[i / 32] |= 1U << i % 32;
        });
        return (static_cast<uint64_t>(suspect[1]) << 32 | suspect[0]) & existing();
    }

    LG_DEVICE void request_repairs(uint64_t suspect, volatile unsigned *slot) const {
        const int thread = threadIdx.x % warpgroup_size;
#pragma unroll 1
        for (int side = 0; side < 2; side++) {
            const auto mask = static_cast<uint32_t>(suspect >> 32 * side);
            if (!any_in_warpgroup(store.consumer, mask != 0))
                continue;
            if (thread == 0)
                *slot = atomicAdd(work.counters, 1);
            any_in_warpgroup(store.consumer, false);
            lg_repair &repair = work.repairs[*slot];
            repair.mask[thread] = mask;
            if (thread == 0) {
                repair.matrix = mine.matrix;
                repair.row_tile = 2 * mine.row_tile + store.consumer;
                repair.column_tile = 2 * mine.column_tile + side;
            }
        }
    }
};
#endif

} // namespace lg
