// Splits float operands into FP16 slices. A cluster takes 32 rows of A or columns of B, and shares k among its blocks.
// The scale depends on the whole row, so it reads them once to learn their range, and then slices them, going
// backwards: the last values are still in registers, the ones before in shared memory.
#include "gpu/arch/dsmem.cuh"
#include "gpu/gemm/slices/kernels.h"

namespace lg {
namespace {

constexpr int threads = 256;
constexpr int steps_held = 4;
constexpr int parked_bytes = steps_held * LG_SLICES_STEP * LG_SLICES_GROUP * sizeof(float);

#ifdef LG_HOPPER
constexpr int chunk_length = LG_CHUNK / sizeof(__half);
constexpr int chunks_across = threads / LG_SLICES_GROUP;
constexpr int max_cluster = 8;
constexpr unsigned infinity_bits = 0x7f800000;

// Below this many nonzeros SGEMM's own error is small, so the product takes its more careful path.
constexpr unsigned few_terms = 512;

// A few neighbouring terms are added in one wgmma, whose truncation SGEMM would then beat. A group that is mostly such
// rows, as in a narrow band, is repaired.
constexpr unsigned narrow_band = 40;
constexpr unsigned crowded_chunk = 4;
constexpr unsigned crowded_mark = 1 << 25; // above any count of nonzeros

struct line_range {
    unsigned largest = 0;    // magnitudes as bits, so that NaN is largest
    unsigned smallest = ~0U; // less one, so that zero is ignored
    unsigned tally = 0;      // of nonzeros, and above those of threads that saw a crowded chunk
    unsigned last_nonzero = 0;
    unsigned runner_up = 0; // the exponent of the second largest among the threads' largest
    float total = 0;        // of the magnitudes, rounded up

    LG_DEVICE void add(float value, unsigned depth) {
        const unsigned magnitude = __float_as_uint(value) & 0x7fffffff;
        largest = max(largest, magnitude);
        smallest = min(smallest, magnitude - 1);
        tally += magnitude != 0;
        last_nonzero = magnitude != 0 ? depth : last_nonzero;
        total = __fadd_ru(total, fabsf(value));
    }

    LG_DEVICE void add(uint4 other) {
        const bool single = other.z == 1;
        runner_up = max(max(runner_up, single ? 0 : other.y & 0xff), min(largest, other.x) >> 23);
        largest = max(largest, other.x);
        smallest = min(smallest, single ? other.x - 1 : other.y & ~0xffU);
        tally += other.z;
        last_nonzero = single ? other.y : last_nonzero;
        total = __fadd_ru(total, __uint_as_float(other.w));
    }

    // A single nonzero is its own smallest, and only then does its place matter.
    LG_DEVICE uint4 packed() const {
        return {largest, tally == 1 ? last_nonzero : (smallest & ~0xffU) | runner_up, tally, __float_as_uint(total)};
    }

    // The slices would keep nothing but an outlier. Its outputs are single terms, which SGEMM rounds only once.
    LG_DEVICE bool is_overshadowed() const {
        return runner_up > 0 && runner_up + 50 < largest >> 23;
    }

    LG_DEVICE unsigned nonzeros() const {
        return tally % crowded_mark;
    }
};

// A thread's share of a row or column: one chunk in every step.
struct line_reader {
    const float *data; // null for those that only pad a tile
    int64_t stride;
    int k, chunk;
    float values[steps_held][chunk_length];

    LG_DEVICE int depth(int step) const {
        return step * LG_SLICES_STEP + chunk * chunk_length;
    }

    LG_DEVICE void read(int first_step, int last_step) {
        const bool vectors = stride == 1 && reinterpret_cast<uintptr_t>(data) % LG_CHUNK == 0;
#pragma unroll
        for (int i = 0; i < steps_held; i++) {
            const int left = data && first_step + i < last_step ? k - depth(first_step + i) : 0;
            const float *from = data + depth(first_step + i) * stride;
            if (vectors && left >= chunk_length) {
                const float4 x = __ldg(reinterpret_cast<const float4 *>(from));
                const float4 y = __ldg(reinterpret_cast<const float4 *>(from) + 1);
                const float both[] = {x.x, x.y, x.z, x.w, y.x, y.y, y.z, y.w};
#pragma unroll
                for (int j = 0; j < chunk_length; j++)
                    values[i][j] = both[j];
            } else {
#pragma unroll
                for (int j = 0; j < chunk_length; j++)
                    values[i][j] = j < left ? __ldg(from + j * stride) : 0;
            }
        }
    }

    // Keeps the values in shared memory, or takes them back.
    template <bool Keep>
    LG_DEVICE void park() {
        auto *parked = reinterpret_cast<float4 *>(shared_memory) + threadIdx.x;
#pragma unroll
        for (int i = 0; i < steps_held * 2; i++) {
            float *four = values[i / 2] + i % 2 * 4;
            if (Keep) {
                parked[i * threads] = {four[0], four[1], four[2], four[3]};
            } else {
                const float4 taken = parked[i * threads];
                memcpy(four, &taken, sizeof taken);
            }
        }
    }

    LG_DEVICE void add_to(line_range &range, int first_step) const {
#pragma unroll
        for (int i = 0; i < steps_held; i++) {
            const unsigned before = range.tally;
#pragma unroll
            for (int j = 0; j < chunk_length; j++)
                range.add(values[i][j], depth(first_step + i) + j);
            range.tally |= range.tally - before >= crowded_chunk ? crowded_mark : 0;
        }
    }
};

LG_DEVICE line_range range_over_cluster(line_range range, int line, int chunk, int cluster,
                                        const dsmem_buffer &ranges) {
    __shared__ uint4 of_thread[chunks_across][LG_SLICES_GROUP];
    __shared__ uint4 of_block[max_cluster][LG_SLICES_GROUP];
    of_thread[chunk][line] = range.packed();
    __syncthreads();
    dsmem_buffer::await_all_open();
    const int lane = threadIdx.x % warp_size;
    const int recipient = threadIdx.x / warp_size;
    if (recipient < cluster) {
        line_range block;
#pragma unroll
        for (int i = 0; i < chunks_across; i++)
            block.add(of_thread[i][lane]);
        if (cluster > 1)
            ranges.send(recipient, &of_block[blockIdx.x & (cluster - 1)][lane], block.packed());
        else
            of_block[0][lane] = block.packed();
    }
    cluster > 1 ? ranges.await() : __syncthreads();
    line_range total;
    for (int rank = 0; rank < cluster; rank++)
        total.add(of_block[rank][line]);
    return total;
}

LG_DEVICE float power_of_two(int exponent) {
    return __int_as_float((exponent + 127) << 23);
}

// Half of the even exponent that takes the largest magnitude into [2^13, 2^15).
LG_DEVICE int half_exponent_of(const line_range &range) {
    if (range.largest == 0 || range.largest >= infinity_bits)
        return 0;
    const int exponent =
        range.largest >> 23 != 0 ? static_cast<int>(range.largest >> 23) - 127 : -118 - __clz(range.largest);
    return (exponent - 13) >> 1;
}

// A scaled element under 2^-12 loses up to 2^-35, and the other operand's are under 2^15. That stays within one
// roundoff (2^-24) of |A||B| if |A||B| is at least 16 for each such element.
LG_DEVICE float error_bound_of(const line_range &range, float root_of_gain, const lg_gemm &p) {
    const bool is_single = (range.nonzeros() == 1 || range.is_overshadowed()) && !p.tolerates_short_sums;
    if (range.largest >= infinity_bits || is_single || p.k < LG_SLICES_SHORTEST_K)
        return nanf("");
    if (range.nonzeros() == 0)
        return -INFINITY; // its products are exact, whatever the other operand lost
    const bool loses = __uint_as_float(range.smallest + 1) * root_of_gain * root_of_gain < 0x1p-12F;
    return loses ? 16 * static_cast<float>(range.nonzeros()) : 0;
}

// A column's small elements cannot meet more than all of this row's magnitudes. A short k gains nothing from that:
// there SGEMM's error on data of wide range is so small that we need the repairs to match it.
LG_DEVICE float threshold_of(const line_range &range, float root_of_gain) {
    return fmaxf(__fmul_ru(__fmul_ru(range.total, root_of_gain), root_of_gain * 0x1p-11F), 0x1p15F);
}

LG_DEVICE uint16_t rounded_up(float value) {
    return __bfloat16_as_ushort(__float2bfloat16_ru(value));
}

LG_DEVICE void store_slices(const float (&values)[chunk_length], float root_of_gain, char *high_chunk) {
    __align__(LG_CHUNK) __half2 high[chunk_length / 2];
    __align__(LG_CHUNK) __half2 low[chunk_length / 2];
#pragma unroll
    for (int i = 0; i < chunk_length / 2; i++) {
        const float x = __fmul_rn(values[2 * i] * root_of_gain, root_of_gain);
        const float y = __fmul_rn(values[2 * i + 1] * root_of_gain, root_of_gain);
        high[i] = __floats2half2_rn(x, y);
        low[i] = __floats2half2_rn((x - __low2float(high[i])) * 0x1p11F, (y - __high2float(high[i])) * 0x1p11F);
    }
    *reinterpret_cast<uint4 *>(high_chunk) = *reinterpret_cast<const uint4 *>(high);
    *reinterpret_cast<uint4 *>(high_chunk + LG_SLICE_BYTES) = *reinterpret_cast<const uint4 *>(low);
}

// All the threads of a block call it, and one for each row `writes`. In a batch-invariant product, a row's error
// bound must not depend on its neighbours.
LG_DEVICE void describe_line(const lg_sliced_operand &x, int index, bool writes, const line_range &range,
                             const lg_gemm &p) {
    const int half_exponent = half_exponent_of(range);
    const bool narrow = range.nonzeros() <= narrow_band && range.tally >= crowded_mark && !p.tolerates_short_sums;
    const bool banded = __syncthreads_count(narrow) > threads / 2 || p.batch_invariant;
    const float error_bound = banded && narrow ? nanf("") : error_bound_of(range, power_of_two(-half_exponent), p);
    // Within these bounds no sum can overflow or underflow while it is scaled back.
    const bool checks = __syncthreads_or(!(error_bound <= 0) || half_exponent > 17 || half_exponent < -30);
    const bool sparse = __syncthreads_or(range.nonzeros() > 1 && range.nonzeros() < few_terms);
    if (!writes)
        return;
    x.line[index] = {power_of_two(half_exponent), rounded_up(error_bound),
                     rounded_up(threshold_of(range, power_of_two(-half_exponent)))};
    x.only_term[index] = range.largest >= infinity_bits ? LG_NOT_FINITE
                         : range.nonzeros() == 1        ? static_cast<int>(range.last_nonzero)
                                                        : LG_MANY_TERMS;
    if (index % LG_SLICES_GROUP == 0)
        x.traits[index / LG_SLICES_GROUP] = (sparse ? LG_SPARSE : 0) | (checks ? LG_NEEDS_CHECKS : 0);
}

LG_DEVICE void split_group(const lg_slices &work, const lg_sliced_operand &x, int group, const dsmem_buffer &ranges) {
    // Neighbouring lanes follow the smaller stride, and their stores still coalesce.
    const int lane = threadIdx.x % warp_size;
    const int warp = threadIdx.x / warp_size;
    const bool along_depth = lg_abs(x.depth_stride) < lg_abs(x.line_stride);
    const int line_in_group = along_depth ? warp / 2 * 8 + lane / 4 : lane;
    const int chunk = along_depth ? warp % 2 * 4 + lane % 4 : warp;
    const int index = group * LG_SLICES_GROUP + line_in_group;
    const int matrix = index / (x.tiles * LG_SLICES_TILE);
    const int line = index % (x.tiles * LG_SLICES_TILE);
    const int k = static_cast<int>(work.problem.k);
    const auto *data = reinterpret_cast<const float *>(x.data) + matrix * x.matrix_stride + line * x.line_stride;
    line_reader reader{line < x.lines ? data : nullptr, x.depth_stride, k, chunk};

    const int rank = blockIdx.x & (work.split_cluster - 1);
    const int steps = work.schedule.steps;
    const int first_step = over(rank * steps, work.split_cluster);
    const int last_step = over((rank + 1) * steps, work.split_cluster);
    const int parked_step = first_step + ((last_step - first_step - 1) / steps_held - 1) * steps_held;
    line_range range;
    int step = first_step;
    for (; step < last_step; step += steps_held) {
        reader.read(step, last_step);
        reader.add_to(range, step);
        if (step == parked_step)
            reader.park<true>();
    }
    range = range_over_cluster(range, line_in_group, chunk, work.split_cluster, ranges);

    const float root_of_gain = power_of_two(-half_exponent_of(range));
    char *slices = x.slices + static_cast<int64_t>(index / LG_SLICES_TILE) * steps * 2 * LG_SLAB_BYTES +
                   chunk / 4 * LG_SLAB_BYTES + chunk % 4 * LG_CHUNK_PLANE_BYTES + index % LG_SLICES_TILE * LG_CHUNK;
    for (step -= steps_held; step >= first_step; step -= steps_held) {
        if (step == parked_step)
            reader.park<false>();
        else if (step < parked_step)
            reader.read(step, last_step);
#pragma unroll
        for (int i = 0; i < steps_held; i++)
            if (step + i < last_step)
                store_slices(reader.values[i], root_of_gain,
                             slices + static_cast<int64_t>(step + i) * 2 * LG_SLAB_BYTES);
    }

    if (rank == 0)
        describe_line(x, index, chunk == 0, range, work.problem);
}
#endif

__host__ __device__ int groups_of(const lg_slices &work, int side) {
    const lg_sliced_operand &x = side == LG_A ? work.a : work.b;
    return work.is_split[side] ? 0 : x.matrices * x.tiles * (LG_SLICES_TILE / LG_SLICES_GROUP);
}

__global__ void __launch_bounds__(threads, 4) split_lines([[maybe_unused]] LG_PARAMETER lg_slices work) {
#ifdef LG_HOPPER
    __shared__ uint64_t dsmem_barrier;
    const dsmem_buffer ranges{{shared_address(&dsmem_barrier)}};
    ranges.open(work.split_cluster * LG_SLICES_GROUP * sizeof(uint4));
    await_previous_kernel();
    for (int i = threadIdx.x;
         blockIdx.x == 0 && work.counters && i <= 2 * work.schedule.split_tiles * work.schedule.cluster; i += threads)
        work.counters[i] = 0;
    const int group = over(blockIdx.x, work.split_cluster);
    if (group >= groups_of(work, LG_A) + groups_of(work, LG_B)) { // it was launched only to clear the counters
        dsmem_buffer::await_all_open();
        return;
    }
    const bool in_a = group < groups_of(work, LG_A);
    split_group(work, in_a ? work.a : work.b, in_a ? group : group - groups_of(work, LG_A), ranges);
#endif
}

} // namespace
} // namespace lg

int lg_launch_slices_split(const lg_slices *work, void *stream) {
    using namespace lg;
    const int64_t groups = groups_of(*work, LG_A) + groups_of(*work, LG_B);
    return launch(split_lines, {lg_max(groups, 1) * work->split_cluster, threads, parked_bytes, work->split_cluster},
                  stream, *work);
}
