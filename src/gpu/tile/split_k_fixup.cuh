// The parts of a tile that a schedule has cut along k. Each leaves its sums in scratch memory, and the last to arrive
// adds them all, always in the same order.
#pragma once

#include "gpu/arch/sm90.cuh"
#include "gpu/tile/scheduler.cuh"

#ifdef LG_HOPPER
namespace lg {

// One warpgroup's share of a cut tile. Each thread may leave a note beside its sums.
template <class Sum, int Count, bool HasNotes = false>
struct tile_parts {
    static constexpr int part_size = (Count / 4 + HasNotes) * warpgroup_size;
    uint4 *parts;
    unsigned *counter; // zero at the launch

    LG_DEVICE tile_parts(void *memory, unsigned *counters, int cuts, int index)
        : parts(static_cast<uint4 *>(memory) + index * cuts * part_size + threadIdx.x % warpgroup_size),
          counter(counters + index) {}

    LG_DEVICE uint4 *note(int cut) const {
        return parts + cut * part_size + Count / 4 * warpgroup_size;
    }

    // Returns whether this part was the last.
    LG_DEVICE bool leave(const Sum (&sums)[Count], int cut, int cuts, int consumer) const {
#pragma unroll
        for (int i = 0; i < Count; i += 4) {
            uint4 bits;
            memcpy(&bits, &sums[i], sizeof bits);
            parts[cut * part_size + i / 4 * warpgroup_size] = bits;
        }
        any_in_warpgroup(consumer, false);
        return any_in_warpgroup(consumer, threadIdx.x % warpgroup_size == 0 && count_arrival(counter) == cuts);
    }

    // Calls visit(i, value) for sums First to Last of each part in turn.
    template <int First, int Last, class Visit>
    LG_DEVICE void for_each(int cuts, Visit visit) const {
#pragma unroll 1
        for (int cut = 0; cut < cuts; cut++) {
            Sum values[Last - First];
#pragma unroll
            for (int i = First; i < Last; i += 4) {
                const uint4 bits = load_from_l2(parts + cut * part_size + i / 4 * warpgroup_size);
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
