// The passes over whole matrices that src/ops/solve/driver.c puts around a solver's core: copies, scaling, checks and
// permutations. Each is one launch for the whole batch, so the host never waits.
#include "gpu/arch/cp_async.cuh"
#include "gpu/solve/common/passes.h"

namespace lg {
namespace {

constexpr int threads = 256;
constexpr int warps = threads / warp_size;
constexpr int side = warp_size; // of a tile
constexpr int each = side / warps;
constexpr int64_t most_blocks = 1 << 20;

// A block takes several tiles of one matrix at a time, so that enough loads are under way.
struct tiled_transfer {
    lg_transfer t;
    lg_divisor blocks_each, across;
    int tiles, at_a_time;
    int64_t first_matrix;
};

constexpr int most_at_a_time = 4;

LG_DEVICE int64_t matrix_of_block(const tiled_transfer &work) {
    unsigned index = blockIdx.x;
    take_remainder(index, work.blocks_each);
    return work.first_matrix + index;
}

// Visits the number of the first of each run of this block's tiles.
template <class Visit>
LG_DEVICE void for_each_run(const tiled_transfer &work, Visit visit) {
    unsigned index = blockIdx.x;
    for (int64_t first = take_remainder(index, work.blocks_each) * work.at_a_time; first < work.tiles;
         first += work.blocks_each.value * work.at_a_time)
        visit(static_cast<unsigned>(first));
}

struct tile {
    int64_t matrix;
    int row, column, rows, columns;

    LG_DEVICE tile(const tiled_transfer &work, int64_t matrix, unsigned number) : matrix(matrix) {
        column = take_remainder(number, work.across) * side;
        rows = static_cast<int>(lg_min(work.t.rows - static_cast<int64_t>(number) * side, side));
        row = rows > 0 ? static_cast<int>(number) * side : 0;
        columns = static_cast<int>(lg_min(work.t.columns - column, side));
    }

    // Lanes follow the smaller stride. Visits each of this thread's elements: its number, its place in the tile, and
    // its offset.
    template <bool IsWhole = false, class Visit>
    LG_DEVICE void for_each_in_turn(const lg_transfer &t, const lg_matrix &x, Visit visit) const {
        const bool by_rows = t.rows == 1 || (t.columns > 1 && lg_abs(x.column_stride) < lg_abs(x.row_stride));
        const int lane = threadIdx.x % warp_size;
        const int warp = threadIdx.x / warp_size;
        int64_t offset = matrix * x.batch_strides[0] +
                         lg_element_offset(&x, row + (by_rows ? warp : lane), column + (by_rows ? lane : warp));
#pragma unroll
        for (int i = 0; i < each; i++, offset += warps * (by_rows ? x.row_stride : x.column_stride)) {
            const int down = by_rows ? warp + i * warps : lane;
            const int across = by_rows ? lane : warp + i * warps;
            if (IsWhole || (down < rows && across < columns))
                visit(i, down, across, offset);
        }
    }

    template <class Visit>
    LG_DEVICE void for_each(const lg_transfer &t, const lg_matrix &x, Visit visit) const {
        for_each_in_turn(t, x, [&](int, int down, int across, int64_t offset) { visit(down, across, offset); });
    }

    LG_DEVICE bool is_whole() const {
        return rows == side && columns == side;
    }

    LG_DEVICE bool meets(lg_band band) const {
        return column - row + (side - 1) >= band.lowest && column - row - (side - 1) <= band.highest;
    }

    LG_DEVICE bool lies_in(lg_band band) const {
        return has(band, side - 1, 0) && has(band, 0, side - 1);
    }

    LG_DEVICE bool has(lg_band band, int down, int across) const {
        const int beyond = column + across - row - down;
        return beyond >= band.lowest && beyond <= band.highest;
    }
};

// `T` is the dtype of both sides, or void for any.
template <class T>
LG_DEVICE auto get(linalg_dtype dtype, const char *data, int64_t offset) {
    if constexpr (std::is_void_v<T>)
        return static_cast<float>(lg_load(dtype, data, offset));
    else
        return reinterpret_cast<const T *>(data)[offset];
}

template <class T, class Real>
LG_DEVICE void put(linalg_dtype dtype, char *data, int64_t offset, Real value) {
    if constexpr (std::is_void_v<T>)
        lg_store(dtype, data, offset, value);
    else
        reinterpret_cast<T *>(data)[offset] = value;
}

template <class T, class Real>
LG_DEVICE void fetch(Real &to, linalg_dtype dtype, const char *data, int64_t offset) {
    if constexpr (std::is_void_v<T>)
        to = get<T>(dtype, data, offset);
    else
        copy_soon<sizeof(T)>(reinterpret_cast<char *>(&to), data + offset * static_cast<int64_t>(sizeof(T)));
}

template <class T, class Real>
LG_DEVICE void fetch_tile(Real (&values)[side][side + 1], const tile &mine, const lg_transfer &t, lg_band band) {
    if (mine.is_whole() && mine.lies_in(band))
        mine.for_each_in_turn<true>(t, t.from, [&](int, int down, int across, int64_t offset) {
            fetch<T>(values[down][across], t.from_dtype, t.from.data, offset);
        });
    else if (mine.meets(band))
        mine.for_each(t, t.from, [&](int down, int across, int64_t offset) {
            if (mine.has(band, down, across))
                fetch<T>(values[down][across], t.from_dtype, t.from.data, offset);
        });
}

template <class T, class Real>
LG_DEVICE void put_tile(const Real (&values)[side][side + 1], const tile &mine, const lg_transfer &t,
                        const lg_treatment &how, bool moves) {
    const auto factor = static_cast<Real>(how.factor);
    const auto zero = static_cast<Real>(how.zero);
    if ((!moves && mine.lies_in(how.band)) || (how.rest == LG_LEAVE && !mine.meets(how.band)))
        return;
    if (mine.is_whole() && mine.lies_in(how.band) && !t.roots)
        mine.for_each_in_turn<true>(t, t.to, [&](int, int down, int across, int64_t offset) {
            put<T>(t.to_dtype, t.to.data, offset, values[down][across] * factor);
        });
    else
        mine.for_each(t, t.to, [&](int down, int across, int64_t offset) {
            const bool in_band = mine.has(how.band, down, across);
            const bool is_one = how.rest == LG_IDENTITY && mine.row + down == mine.column + across;
            const Real value = in_band && moves ? values[down][across] * factor : is_one ? 1 : zero;
            if (in_band ? moves : how.rest != LG_LEAVE)
                put<T>(t.to_dtype, t.to.data, offset, t.roots ? sqrt(fabs(value)) : value);
        });
}

template <class T>
__global__ void __launch_bounds__(threads) transfer_tiles(LG_PARAMETER tiled_transfer work) {
    using real = decltype(get<T>(LINALG_F32, nullptr, 0));
    __shared__ real values[most_at_a_time][side][side + 1];
    await_previous_kernel();
    const lg_transfer &t = work.t;
    const int64_t matrix = matrix_of_block(work);
    const lg_treatment how = lg_treatment_of(&t, matrix);
    const bool moves = !lg_stays(&t, how.factor);
    if (!moves && how.band.lowest == -INT32_MAX && how.band.highest == INT32_MAX)
        return;
    for_each_run(work, [&](unsigned first) {
        for (int i = 0; moves && i < work.at_a_time; i++)
            fetch_tile<T>(values[i], tile(work, matrix, first + i), t, how.band);
        commit_copies();
        await_copies();
        __syncthreads();
        for (int i = 0; i < work.at_a_time; i++)
            put_tile<T>(values[i], tile(work, matrix, first + i), t, how, moves);
        __syncthreads();
    });
}

// Magnitudes are compared by their bits, so that NaN is the largest.
template <class T>
__global__ void __launch_bounds__(threads) inspect_tiles(LG_PARAMETER tiled_transfer work) {
    using real = decltype(get<T>(LINALG_F32, nullptr, 0));
    using bits = std::conditional_t<sizeof(real) == 4, unsigned, unsigned long long>;
    await_previous_kernel();
    const lg_transfer &t = work.t;
    const int64_t matrix = matrix_of_block(work);
    bits largest = 0;
    for_each_run(work, [&](unsigned first) {
        real values[most_at_a_time][each] = {};
#pragma unroll
        for (int i = 0; i < most_at_a_time; i++) {
            const tile mine(work, matrix, first + i);
            if (i < work.at_a_time)
                mine.for_each_in_turn(t, t.from, [&](int turn, int down, int across, int64_t offset) {
                    if (mine.has(t.band, down, across))
                        values[i][turn] = get<T>(t.from_dtype, t.from.data, offset);
                });
        }
        bits found[most_at_a_time * each];
        memcpy(found, values, sizeof found);
#pragma unroll
        for (const bits one : found)
            largest = max(largest, one << 1 >> 1);
    });
    for (int distance = warp_size / 2; distance > 0; distance /= 2)
        largest = max(largest, __shfl_xor_sync(whole_warp, largest, distance));
    real magnitude;
    memcpy(&magnitude, &largest, sizeof magnitude);
    const unsigned long long widened = __double_as_longlong(magnitude) & INT64_MAX;
    auto *known = reinterpret_cast<unsigned long long *>(t.health.largest + matrix);
    if (threadIdx.x % warp_size == 0 && widened > *known)
        atomicMax(known, widened);
}

// The kernels are for float, for double, and for any dtypes. `parameters` holds `work`.
template <class Parameters>
cudaError_t launch_tiles(void (*const (&kernels)[3])(Parameters), const Parameters &parameters, tiled_transfer &work,
                         void *stream) {
    const lg_transfer &t = work.t;
    const auto kernel =
        kernels[t.from_dtype != t.to_dtype || lg_is_16_bit_float(t.to_dtype) ? 2 : t.to_dtype == LINALG_F64];
    constexpr int64_t enough_blocks = 2048;
    const int64_t tiles = lg_ceil_div(t.rows, side) * lg_ceil_div(t.columns, side);
    if (tiles == 0 || t.count == 0)
        return cudaSuccess;
    work.across = lg_divisor_of(lg_ceil_div(t.columns, side));
    work.tiles = static_cast<int>(tiles);
    work.at_a_time =
        static_cast<int>(lg_min(lg_min(lg_ceil_div(2 * tiles * t.count, enough_blocks), tiles), most_at_a_time));
    const int64_t blocks = lg_min(lg_ceil_div(tiles, work.at_a_time), lg_ceil_div(2 * enough_blocks, t.count));
    work.blocks_each = lg_divisor_of(blocks);
    const int64_t at_once = INT32_MAX / blocks;
    cudaError_t error = cudaSuccess;
    for (; work.first_matrix < t.count && error == cudaSuccess; work.first_matrix += at_once)
        error = launch(kernel, {blocks * lg_min(at_once, t.count - work.first_matrix), threads}, stream, parameters);
    return error;
}

__global__ void __launch_bounds__(4 * threads) judge(LG_PARAMETER lg_judgement work) {
    __shared__ lg_findings found[4 * threads];
    await_previous_kernel();
    const int mine = threadIdx.x;
    for (int64_t matrix = blockIdx.x; matrix < work.problem.batch.shape[0]; matrix += gridDim.x) {
        lg_findings sum = lg_no_findings();
        for (int i = mine; work.factor.data && i < lg_rank(&work.problem); i += blockDim.x)
            lg_examine(&work, matrix, i, &sum);
        const bool matters = lg_is(&work.problem, LG_DETERMINANTS) || sum.unsound || sum.first_bad < INT32_MAX;
        for (int half = __syncthreads_or(matters) ? static_cast<int>(blockDim.x) / 2 : 0; half > 0; half /= 2) {
            if (mine >= half && mine < 2 * half)
                found[mine] = sum;
            __syncthreads();
            if (mine < half)
                lg_merge_findings(&sum, &found[mine + half]);
        }
        if (mine == 0)
            lg_conclude(&work, matrix, sum);
    }
}

// A warp for each column.
template <class T>
__global__ void __launch_bounds__(threads) sign_columns(LG_PARAMETER lg_signing work) {
    await_previous_kernel();
    const int lane = threadIdx.x % warp_size;
    for (int64_t index = blockIdx.x * warps + threadIdx.x / warp_size; index < work.count * work.columns;
         index += gridDim.x * warps) {
        const auto element = [&](const lg_matrix &x, int64_t row) -> T & {
            return reinterpret_cast<T *>(
                x.data)[index / work.columns * x.batch_strides[0] + lg_element_offset(&x, row, index % work.columns)];
        };
        T leader = 0;
        int place = 0;
        const auto consider = [&](T value, int row) {
            if (fabs(value) > fabs(leader) || (fabs(value) == fabs(leader) && row < place)) {
                leader = value;
                place = row;
            }
        };
#pragma unroll 4
        for (int row = lane; row < work.leader_rows; row += warp_size)
            consider(work.as_floats ? static_cast<float>(element(work.leader, row)) : element(work.leader, row), row);
        for (int distance = warp_size / 2; distance > 0; distance /= 2)
            consider(__shfl_xor_sync(whole_warp, leader, distance), __shfl_xor_sync(whole_warp, place, distance));
        for (int64_t row = lane; leader < 0 && row < work.leader_rows + work.follower_rows; row += warp_size) {
            T &value =
                row < work.leader_rows ? element(work.leader, row) : element(work.follower, row - work.leader_rows);
            value = 0 - value;
        }
    }
}

// For a whole block.
template <class T>
LG_DEVICE double scale_for(const T *column, int64_t rows) {
    __shared__ T bounds[warp_size][2];
    T largest = 0;
    T least = INFINITY;
#pragma unroll 8
    for (int64_t i = threadIdx.x; i < rows; i += blockDim.x) {
        largest = fmax(largest, fabs(column[i]));
        least = column[i] != 0 ? fmin(least, fabs(column[i])) : least;
    }
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
        largest = fmax(largest, __shfl_xor_sync(whole_warp, largest, distance));
        least = fmin(least, __shfl_xor_sync(whole_warp, least, distance));
    }
    if (threadIdx.x % warp_size == 0) {
        bounds[threadIdx.x / warp_size][0] = largest;
        bounds[threadIdx.x / warp_size][1] = least;
    }
    __syncthreads();
    for (unsigned warp = 0; warp < blockDim.x / warp_size; warp++) {
        largest = fmax(largest, bounds[warp][0]);
        least = fmin(least, bounds[warp][1]);
    }
    __syncthreads();
    return lg_scale_of_column(largest, least, sizeof(T) == 8);
}

// A block for each column.
template <class T>
__global__ void __launch_bounds__(4 * threads) scale_columns(LG_PARAMETER lg_column_scaling work) {
    await_previous_kernel();
    for (int64_t index = blockIdx.x; index < work.count * work.columns; index += gridDim.x) {
        const int64_t j = index % work.columns;
        T *column = reinterpret_cast<T *>(work.x.data) + index / work.columns * work.x.batch_strides[0] +
                    j * work.x.column_stride;
        double scale = work.undoes ? 1 / work.scales[index] : 1;
        if (!work.undoes) {
            scale = scale_for(column, work.rows);
            if (threadIdx.x == 0)
                work.scales[index] = scale;
        }
        const int64_t rows = scale == 1 ? 0 : work.undoes ? lg_min(j + 1, work.rows) : work.rows;
        for (int64_t i = threadIdx.x; i < rows; i += blockDim.x)
            column[i] *= static_cast<T>(scale);
    }
}

struct tiled_repair {
    tiled_transfer outputs;
    lg_triangular_system product;
};

template <class T>
__global__ void __launch_bounds__(threads) repair_triangular(LG_PARAMETER tiled_repair work) {
    await_previous_kernel();
    const lg_transfer &t = work.outputs.t;
    for_each_run(work.outputs, [&](unsigned first) {
        for (int i = 0; i < work.outputs.at_a_time; i++) {
            const tile mine(work.outputs, matrix_of_block(work.outputs), first + i);
            bool has_nan = false;
            mine.for_each(t, t.to,
                          [&](int, int, int64_t offset) { has_nan |= isnan(get<T>(t.to_dtype, t.to.data, offset)); });
            if (has_nan)
                mine.for_each(t, t.to, [&](int down, int across, int64_t offset) {
                    if (isnan(get<T>(t.to_dtype, t.to.data, offset)))
                        lg_multiply_by_triangle(&work.product, mine.matrix, mine.row + down, mine.column + across);
                });
        }
    });
}

// Each block looks at its matrix's whole diagonal, and nearly always ends there.
__global__ void __launch_bounds__(threads) repair_solution(LG_PARAMETER lg_triangular_system work) {
    await_previous_kernel();
    for (int64_t matrix = blockIdx.x; matrix < work.count; matrix += gridDim.x) {
        bool is_spoiled = false;
#pragma unroll 4
        for (int64_t i = threadIdx.x; i < work.n; i += threads)
            is_spoiled |= lg_is_subnormal_divisor(&work, matrix, i);
        for (int64_t column = __syncthreads_or(is_spoiled) ? threadIdx.x : work.k; column < work.k; column += threads)
            lg_substitute(&work, matrix, column);
    }
}

// The place of the first of the least, from `first` on. Each warp finds it for itself.
template <class T>
LG_DEVICE int place_of_least(const T *values, int first, int count) {
    T least = values[first];
    int place = first;
    const auto consider = [&](T value, int index) {
        if (value < least || (value == least && index < place)) {
            least = value;
            place = index;
        }
    };
    for (int i = first + threadIdx.x % warp_size; i < count; i += warp_size)
        consider(values[i], i);
    for (int distance = warp_size / 2; distance > 0; distance /= 2)
        consider(__shfl_xor_sync(whole_warp, least, distance), __shfl_xor_sync(whole_warp, place, distance));
    return place;
}

// By selection, which moves the fewest columns. Nearly always they are in order already.
template <class T>
__global__ void __launch_bounds__(threads) order_columns(LG_PARAMETER lg_ordering work) {
    await_previous_kernel();
    for (int64_t matrix = blockIdx.x; matrix < work.count; matrix += gridDim.x) {
        T *values = reinterpret_cast<T *>(work.values) + matrix * work.columns;
        T *vectors = reinterpret_cast<T *>(work.vectors.data) + matrix * work.vectors.batch_strides[0];
        const auto swap = [](T &x, T &y) {
            const T kept = x;
            x = y;
            y = kept;
        };
        bool descends = false;
        for (int i = threadIdx.x + 1; i < work.columns; i += threads)
            descends |= values[i] < values[i - 1];
        for (int k = __syncthreads_or(descends) ? 0 : work.columns; k < work.columns; k++) {
            const int least = place_of_least(values, k, work.columns);
            if (least == k)
                continue;
            __syncthreads();
            if (threadIdx.x == 0)
                swap(values[k], values[least]);
            for (int row = threadIdx.x; row < work.rows; row += threads)
                swap(vectors[lg_element_offset(&work.vectors, row, k)],
                     vectors[lg_element_offset(&work.vectors, row, least)]);
            __syncthreads();
        }
    }
}

} // namespace
} // namespace lg

int lg_launch_transfer(const lg_transfer *work, void *stream) {
    using namespace lg;
    tiled_transfer tiled{*work};
    return launch_tiles({transfer_tiles<float>, transfer_tiles<double>, transfer_tiles<void>}, tiled, tiled, stream);
}

int lg_launch_inspection(const lg_transfer *work, void *stream) {
    using namespace lg;
    const cudaError_t error =
        cudaMemsetAsync(work->health.largest, 0, work->count * sizeof(double), static_cast<cudaStream_t>(stream));
    tiled_transfer tiled{*work};
    return error != cudaSuccess
               ? error
               : launch_tiles({inspect_tiles<float>, inspect_tiles<double>, inspect_tiles<void>}, tiled, tiled, stream);
}

int lg_launch_judgement(const lg_judgement *work, void *stream) {
    using namespace lg;
    return launch(judge,
                  {lg_min(work->problem.batch.shape[0], most_blocks),
                   lg_rank(&work->problem) > 2 * threads ? 4 * threads : threads},
                  stream, *work);
}

int lg_launch_signing(const lg_signing *work, void *stream) {
    using namespace lg;
    return launch(work->dtype == LINALG_F64 ? sign_columns<double> : sign_columns<float>,
                  {lg_min(lg_ceil_div(work->count * work->columns, warps), most_blocks), threads}, stream, *work);
}

int lg_launch_column_scaling(const lg_column_scaling *work, void *stream) {
    using namespace lg;
    const int64_t warps_each = work->undoes ? 1 : lg_min(lg_ceil_div(work->rows, 16 * warp_size), 4 * warps);
    return launch(work->dtype == LINALG_F64 ? scale_columns<double> : scale_columns<float>,
                  {lg_min(work->count * work->columns, most_blocks), static_cast<int>(warps_each) * warp_size}, stream,
                  *work);
}

int lg_launch_trmm_repair(const lg_triangular_system *work, void *stream) {
    using namespace lg;
    tiled_repair tiled{{{work->out, work->out, work->dtype, work->dtype, work->n, work->k, work->count}}, *work};
    return launch_tiles({repair_triangular<float>, repair_triangular<double>, repair_triangular<void>}, tiled,
                        tiled.outputs, stream);
}

int lg_launch_solution_repair(const lg_triangular_system *work, void *stream) {
    using namespace lg;
    return launch(repair_solution, {lg_min(work->count, most_blocks), threads}, stream, *work);
}

int lg_launch_ordering(const lg_ordering *work, void *stream) {
    using namespace lg;
    return launch(work->dtype == LINALG_F64 ? order_columns<double> : order_columns<float>,
                  {lg_min(work->count, most_blocks), threads}, stream, *work);
}
