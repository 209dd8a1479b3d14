#include "cpu/threads.h"

#include "core/error.h"

#include <math.h>
#include <omp.h>
#include <pthread.h>

/* Waking a thread that has gone to sleep can take this long. */
#define LEAST_SECONDS_EACH 60e-6

/* GNU OpenMP's threads do not survive a fork, and the child would wait for them for ever. It starts new ones if the
   old ones were let go. The host may use OpenMP, and fork, before it makes a context. */
static void let_threads_go(void) {
    if (!omp_in_parallel())
        omp_pause_resource(omp_pause_soft, omp_get_initial_device());
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    pthread_atfork(let_threads_go, NULL, NULL);
}

int lg_available_threads(int max_threads) {
    return max_threads > 0 ? (int)lg_min(max_threads, omp_get_max_threads()) : omp_get_max_threads();
}

int lg_threads_for(double seconds, const lg_target *target) {
    return seconds < 2 * LEAST_SECONDS_EACH ? 1 : (int)fmin(seconds / LEAST_SECONDS_EACH, target->threads);
}

double lg_seconds_on(int threads, double seconds_alone) {
    return seconds_alone / threads + (threads > 1 ? LEAST_SECONDS_EACH : 0);
}

linalg_status lg_share_pieces(linalg_context *ctx, const lg_problem *problem, lg_piece_size size, int threads,
                              int64_t scratch_each,
                              void (*compute)(void *state, const lg_problem *piece, char *scratch), void *state) {
    char *scratch = NULL;
    LG_TRY(lg_scratch_take(ctx, scratch_each * threads, &scratch));
    if (lg_is_one_piece(problem, size)) {
        compute(state, problem, scratch);
        return LINALG_OK;
    }
    const int64_t pieces = (int64_t)lg_piece_count(problem, size);
    threads = (int)lg_min(threads, pieces);
    /* Even in a region of one thread, BLAS's own regions would be nested, and start new threads each time. */
    if (threads == 1 || omp_in_parallel()) {
        for (int64_t index = 0; index < pieces; index++) {
            const lg_problem piece = lg_piece_number(problem, size, index);
            compute(state, &piece, scratch);
        }
        return LINALG_OK;
    }
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int64_t index = 0; index < pieces; index++) {
        const lg_problem piece = lg_piece_number(problem, size, index);
        compute(state, &piece, scratch ? scratch + omp_get_thread_num() * scratch_each : NULL);
    }
    return LINALG_OK;
}

static void run_kernel(void *kernel, const lg_problem *piece, char *scratch) {
    (*(lg_cpu_kernel **)kernel)(piece, scratch);
}

linalg_status lg_run_in_parallel(linalg_context *ctx, const lg_problem *problem, lg_piece_size size, int threads,
                                 int64_t scratch_each, lg_cpu_kernel *kernel) {
    return lg_share_pieces(ctx, problem, size, threads, scratch_each, run_kernel, (void *)&kernel);
}
