// The teams' QR for a team of one. Zeros make the matrix square, so that every loop unrolls and it stays in registers.
#include "gpu/solve/least/thread_matrix.cuh"

#define NOT_UNROLLED _Pragma("unroll")
#include "gpu/solve/common/team_algorithms.cuh"

namespace lg {
namespace {

template <class Stored, int N>
__global__ void __launch_bounds__(LG_LEAST_THREADS) reflect_alone(LG_PARAMETER lg_least work) {
    using real = compute_type<Stored>;
    using steps = algorithms<real, true>;
    const lg_solver &p = work.problem;
    const int m = static_cast<int>(p.m);
    const int n = static_cast<int>(p.n);
    const least_mover<Stored, N> mover(work);
    const typename steps::team alone{0, 1, 0, 1};
    real columns[N][N];
    real vectors[7 * N + 1];
    typename steps::workspace s{N, N, N, N, columns[0]};
    steps::place_vectors(&s, vectors);
    await_previous_kernel();
    mover.load(lg_transposed(p.a), {n, m, {-N, N}}, columns);
    const real scale = steps::reduce(&alone, &s, LINALG_QR);
    const real validity = mover.exists() && lg_report(&p, mover.matrix, 0, isnan(scale)) ? NAN : 1;
    mover.store(p.second, min(m, n), n, [&](int i, int j) { return (i <= j ? columns[j][i] : 0) * scale; });
    if (!lg_has(&p, LG_D))
        return;
    steps::complete(&alone, &s, LINALG_QR, true, false);
    mover.store(p.d, m, min(m, n), [&](int i, int j) { return columns[j][i] * validity; });
}

} // namespace
} // namespace lg

int lg_launch_least_qr(const lg_least *work, void *stream) {
    return lg::launch_least(*work, stream, [](auto element, auto side) {
        return lg::reflect_alone<decltype(element), decltype(side)::value>;
    });
}
