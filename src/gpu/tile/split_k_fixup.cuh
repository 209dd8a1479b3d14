// Split-K within a persistent kernel. Each split of a tile leaves its partial sums in scratch memory, and the last to
// arrive adds them all, always in the same order.
#pragma once

#include "gpu/arch/sm90.cuh"
#include "gpu/tile/scheduler.cuh"

#ifdef LG_HOPPER
namespace lg {

// One warpgroup's share of a split-K tile. Each thread may leave a note beside its sums.
template <class Sum, int Count, bool HasNotes = false>
struct partial_tiles {
    static constexpr int part_size = (Count / 4 + HasNotes) * warpgroup_size;
    uint4 *parts;
    unsigned *counter; // zero at the launch

    LG_DEVICE partial_tiles(void *memory, unsigned *counters, int splits, int index)
        : parts(static_cast<uint4 *>(memory) + index * splits * part_size + threadIdx.x % warpgroup_size),
          counter(counters + index) {}

    LG_DEVICE uint4 *note(int split) const {
        return parts + split * part_size + Count / 4 * warpgroup_size;
    }

    // Returns whether this part was the last.
    LG_DEVICE bool leave(const Sum (&sums)[Count], int split, int splits, int consumer) const {
#pragma unroll
        for (int i = 0; i < Count; i += 4) {
            uint4 bits;
            memcpy(&bits, &sums[i], sizeof bits);
            parts[split * part_size + i / 4 * warpgroup_size] = bits;
        }
        any_in_warpgroup(consumer, false);
        return any_in_warpgroup(consumer, threadIdx.x % warpgroup_size == 0 && count_arrival(counter) == splits);
    }

    // Calls visit(i, value) for sums First to Last of each part in turn.
    template <int First, int Last, class Visit>
    LG_DEVICE void for_each(int splits, Visit visit) const {
#pragma unroll 1
        for (int split = 0; split < splits; split++) {
            Sum values[Last - First];
#pragma unroll
            for (int i = First; i < Last; i += 4) {
                const uint4 bits = load_from_l2(parts + split * part_size + i / 4 * warpgroup_size);
                memcpy(&values[i - First], &bits, sizeof bits);
            }
#pragma unroll
            for (int i = First; i < Last; i++)
                visit(i, values[i - First]);
        }
    }
};

} // namespace lg
#endif
