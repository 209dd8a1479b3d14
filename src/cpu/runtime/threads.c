#include "cpu/runtime/threads.h"

#include "base/error.h"
#include "cpu/runtime/fork.h"
#include "runtime/scratch.h"

#include <math.h>
#include <omp.h>

/* Waking a thread that has gone to sleep can take this long. */
#define LEAST_SECONDS_EACH 60e-6

int lg_available_threads(int max_threads) {
    return max_threads > 0 ? (int)lg_min(max_threads, omp_get_max_threads()) : omp_get_max_threads();
}

int lg_threads_for(double seconds, const lg_target *target) {
    return seconds < 2 * LEAST_SECONDS_EACH ? 1 : (int)fmin(seconds / LEAST_SECONDS_EACH, target->threads);
}

double lg_seconds_on(int threads, double seconds_alone) {
    return seconds_alone / threads + (threads > 1 ? LEAST_SECONDS_EACH : 0);
}

static void compute_piece(const lg_shared_work *work, int64_t index, int thread) {
    work->compute(work->state, index, work->scratch ? work->scratch + thread * work->scratch_each : NULL);
}

/* A setting of one thread keeps a BLAS that the team calls from starting more, even if the team has only one. */
static linalg_status compute_in_parallel(void *state) {
    const lg_shared_work *work = state;
#pragma omp parallel num_threads((int)lg_min(work->threads, work->pieces))
    {
        omp_set_num_threads(1);
#pragma omp for schedule(dynamic) nowait
        for (int64_t index = 0; index < work->pieces; index++)
            compute_piece(work, index, omp_get_thread_num());
    }
    return LINALG_OK;
}

linalg_status lg_compute_pieces(lg_shared_work *work) {
    /* Even in a region of one thread, BLAS's own regions would be nested, and start new threads each time. */
    if (work->threads > 1 && work->pieces > 1 && !omp_in_parallel())
        return lg_with_openmp_threads(work->threads, compute_in_parallel, work);
    for (int64_t index = 0; index < work->pieces; index++)
        compute_piece(work, index, 0);
    return LINALG_OK;
}

linalg_status lg_share_pieces(linalg_context *ctx, lg_shared_work work) {
    LG_TRY(lg_scratch_take(ctx, work.scratch_each * work.threads, &work.scratch));
    return lg_compute_pieces(&work);
}

static void compute_gemm_piece(void *state, int64_t index, char *scratch) {
    const lg_gemm_pieces *all = state;
    if (lg_is_one_piece(all->problem, all->size)) {
        all->compute(all->problem, scratch);
        return;
    }
    const lg_gemm piece = lg_piece_number(all->problem, all->size, index);
    all->compute(&piece, scratch);
}

lg_shared_work lg_work_on(lg_gemm_pieces *pieces, int threads, int64_t scratch_each) {
    return (lg_shared_work){(int64_t)lg_piece_count(pieces->problem, pieces->size), threads, scratch_each,
                            compute_gemm_piece, pieces};
}
