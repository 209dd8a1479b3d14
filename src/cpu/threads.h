/* Spreads the pieces of a problem over OpenMP's threads. */
#ifndef LG_THREADS_H
#define LG_THREADS_H

#include "core/context.h"
#include "core/pieces.h"
#include "cpu/isa.h"

/* As many as OpenMP is set to use, or as the host allows. */
int lg_available_threads(int max_threads);

/* As many as have enough to do, given the time that one would take. */
int lg_threads_for(double seconds, const lg_target *target);

/* With the time that waking them takes, or a slow route on many threads would beat a quick one on one. */
double lg_seconds_on(int threads, double seconds_alone);

typedef struct {
    const lg_problem *problem;
    lg_piece_size size;
    int threads;
    int64_t scratch_each;
    void (*compute)(void *state, const lg_problem *piece, char *scratch);
    void *state;
    char *scratch; /* for all the threads */
} lg_shared_work;

/* Inside the host's own parallel region, the calling thread does it all. */
linalg_status lg_compute_pieces(lg_shared_work *work);

/* The same for a kernel, with scratch memory from the context. */
linalg_status lg_run_in_parallel(linalg_context *ctx, const lg_problem *problem, lg_piece_size size, int threads,
                                 int64_t scratch_each, lg_cpu_kernel *kernel);

#endif
