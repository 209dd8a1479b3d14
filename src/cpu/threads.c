#include "cpu/threads.h"

#include "core/error.h"
#include "cpu/fork.h"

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
    const lg_problem piece = lg_piece_number(work->problem, work->size, index);
    work->compute(work->state, &piece, work->scratch ? work->scratch + thread * work->scratch_each : NULL);
}

/* A setting of one thread keeps a BLAS that the team calls from starting more, even if the team has only one. */
static linalg_status compute_in_parallel(void *state) {
    const lg_shared_work *work = state;
    const int64_t pieces = (int64_t)lg_piece_count(work->problem, work->size);
#pragma omp parallel num_threads((int)lg_min(work->threads, pieces))
    {
        omp_set_num_threads(1);
#pragma omp for schedule(dynamic) nowait
        for (int64_t index = 0; index < pieces; index++)
            compute_piece(work, index, omp_get_thread_num());
    }
    return LINALG_OK;
}

linalg_status lg_compute_pieces(lg_shared_work *work) {
    if (lg_is_one_piece(work->problem, work->size)) {
        work->compute(work->state, work->problem, work->scratch);
        return LINALG_OK;
    }
    /* Even in a region of one thread, BLAS's own regions would be nested, and start new threads each time. */
    if (work->threads > 1 && !omp_in_parallel())
        return lg_with_openmp_threads(work->threads, compute_in_parallel, work);
    const int64_t pieces = (int64_t)lg_piece_count(work->problem, work->size);
    for (int64_t index = 0; index < pieces; index++)
        compute_piece(work, index, 0);
    return LINALG_OK;
}

static void run_kernel(void *kernel, const lg_problem *piece, char *scratch) {
    (*(lg_cpu_kernel **)kernel)(piece, scratch);
}

linalg_status lg_run_in_parallel(linalg_context *ctx, const lg_problem *problem, lg_piece_size size, int threads,
                                 int64_t scratch_each, lg_cpu_kernel *kernel) {
    lg_shared_work work = {problem, size, threads, scratch_each, run_kernel, (void *)&kernel};
    LG_TRY(lg_scratch_take(ctx, scratch_each * threads, &work.scratch));
    return lg_compute_pieces(&work);
}
