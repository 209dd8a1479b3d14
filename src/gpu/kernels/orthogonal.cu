#include "gpu/kernels/orthogonal.h"
#include "gpu/kernels/sheet.cuh"

#define TEAM_FUNCTION static LG_DEVICE
#define UNROLLED _Pragma("unroll")
#define UNROLLED_TWICE _Pragma("unroll 2")
#define NOT_UNROLLED _Pragma("unroll 1")
#define IN_DOUBLE (sizeof(real) == 8)

namespace lg {
namespace {

// The teams of a warp keep in step, so they can wait for the whole of it.
template <class T, bool InShared>
struct algorithms {
    using real = T;
    using mask = bool;

    struct team {
        int rank, size, lane, width;
    };

    TEAM_FUNCTION real splat(double value) {
        return static_cast<real>(value);
    }

    TEAM_FUNCTION real pick(mask chosen, real x, real y) {
        return chosen ? x : y;
    }

    TEAM_FUNCTION real magnitude(real x) {
        return fabs(x);
    }

    TEAM_FUNCTION real larger(real x, real y) {
        return fmax(x, y);
    }

    TEAM_FUNCTION real with_sign(real size, real sign) {
        return copysign(size, sign);
    }

    TEAM_FUNCTION real root(real x) {
        return sqrt(x);
    }

    // Of a normal number.
    TEAM_FUNCTION real inverse_root(real x) {
        if constexpr (IN_DOUBLE)
            return rsqrt(x);
        else
            asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
        return x;
    }

    TEAM_FUNCTION real binade(real x) {
        if constexpr (IN_DOUBLE)
            return __hiloint2double(__double2hiint(x) & 0x7ff00000, 0);
        else
            return __int_as_float(__float_as_int(x) & 0x7f800000);
    }

    TEAM_FUNCTION bool any_lane(mask chosen) {
        return chosen;
    }

    TEAM_FUNCTION bool any_team(mask chosen) {
        return __any_sync(whole_warp, chosen);
    }

    TEAM_FUNCTION real sum_over(real value, int threads) {
#pragma unroll 1
        for (int distance = threads / 2; distance > 0; distance /= 2)
            value += __shfl_xor_sync(whole_warp, value, distance);
        return value;
    }

    struct share {
        int shift, first, every, end;
    };

    // Enough threads share a line to keep a team busy, or to coalesce. In shared memory each takes a run, whose length
    // keeps the banks apart.
    TEAM_FUNCTION share share_of(const team *t, bool contiguous, int count, int length) {
        if (!InShared) {
            const int shift = contiguous ? min(32 - __clz(max(length - 1, 0)), 5) : 0;
            return {shift, t->lane & ((1 << shift) - 1), 1 << shift, length};
        }
        const int spare = __clz(max(count - 1, 0)) - 1 - __clz(t->size);
        const int shift = max(min(min(spare, 28 - __clz(length)), 5), 0);
        const int run = (((length + warp_size - 1) / warp_size) | 1) << (5 - shift);
        const int first = (t->rank & ((1 << shift) - 1)) * run;
        return {shift, first, 1, min(first + run, length)};
    }

    TEAM_FUNCTION void team_sync(const team *t) {
        t->size > warp_size ? __syncthreads() : __syncwarp();
    }

#include "solvers/team_reflectors.h"
#include "solvers/team_spectra.h"
};

template <class T, bool InShared>
__global__ void __launch_bounds__(LG_LARGEST_TEAM) decompose(LG_PARAMETER lg_orthogonal work) {
    using steps = algorithms<T, InShared>;
    await_previous_kernel();
    const lg_problem &p = work.problem;
    const int size = work.team_size;
    const int index = over(threadIdx.x, size);
    const int width = min(size, warp_size);
    const typename steps::team t{static_cast<int>(threadIdx.x) & (size - 1), size,
                                 static_cast<int>(threadIdx.x) & (width - 1), width};
    const int64_t first_matrix = static_cast<int64_t>(blockIdx.x) * work.teams;
    const int matrices = static_cast<int>(lg_min(work.teams, p.batch.shape[0] - first_matrix));
    T *all = reinterpret_cast<T *>(shared_memory);
    T *mine = all + index * work.team_reals;
    T *own_sheets = InShared ? mine : reinterpret_cast<T *>(work.overflow) + first_matrix * work.overflow_reals;
    const sheets<T, InShared> block{
        p.input, InShared ? all : own_sheets, all, work.team_reals, work.order_at, first_matrix, matrices};
    int *order = reinterpret_cast<int *>(mine + work.order_at);
    typename steps::workspace s{
        static_cast<int>(p.m),    static_cast<int>(p.n),     work.a.pitch,
        work.second_output.pitch, own_sheets + work.a.first, own_sheets + work.second_output.first};
    steps::place_vectors(&s, mine + work.vectors_at);
    s.last = reinterpret_cast<int *>(mine + LG_TEAM_FACTORS - 2);
    s.spare_turns = work.spare_turns;

    block.load(work.a, 0, s.n);
    await_copies();
    __syncthreads();
    T scale = steps::reduce(&t, &s, p.op);
#pragma unroll 1
    for (int half = p.op != LINALG_QR; half < 2; half++) { // R leaves before Q takes its place
        if (half == 1)
            scale += steps::complete(&t, &s, p.op, lg_has(&p, LG_D), p.triangle.transpose);
        if (t.rank == 0) {
            mine[0] = index < matrices && lg_report(&p, first_matrix + index, 0, isnan(scale)) ? NAN : 1;
            mine[1] = scale;
        }
        steps::team_sync(&t);
        for (int j = t.rank; j < s.n && p.op != LINALG_QR && index < matrices; j += size) {
            order[static_cast<int>(s.beside[j])] = j;
            lg_put(&p, LG_VALUES, p.input, first_matrix + index, static_cast<int>(s.beside[j]),
                   s.diagonal[j] * mine[1]);
        }
        __syncthreads();
#pragma unroll 1
        for (int i = half == 0; i <= (half == 0 || p.op == LINALG_GESVD); i++) {
            const lg_sheet &to = i == 0 ? work.first_output : work.second_output;
            block.store(to, 0, to.lines);
        }
        __syncthreads();
    }
}

template <class T>
cudaError_t launch_as(const lg_orthogonal &work, void *stream) {
    return launch(work.overflow ? decompose<T, false> : decompose<T, true>,
                  {lg_ceil_div(work.problem.batch.shape[0], work.teams), work.threads,
                   work.teams * work.team_reals * static_cast<int>(sizeof(T))},
                  stream, work);
}

} // namespace
} // namespace lg

int lg_launch_orthogonal(const lg_orthogonal *work, void *stream) {
    return work->problem.input == LINALG_F64 ? lg::launch_as<double>(*work, stream)
                                             : lg::launch_as<float>(*work, stream);
}
