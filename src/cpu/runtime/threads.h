/* Spreads the pieces of a problem over OpenMP's threads. */
#ifndef LG_CPU_RUNTIME_THREADS_H
#define LG_CPU_RUNTIME_THREADS_H

#include "ops/gemm/pieces.h"
#include "runtime/target.h"

/* As many as OpenMP is set to use, or as the host allows. */
int lg_available_threads(int max_threads);

/* As many as have enough to do, given the time that one would take. */
int lg_threads_for(double seconds, const lg_target *target);

/* With the time that waking them takes, or a slow route on many threads would beat a quick one on one. */
double lg_seconds_on(int threads, double seconds_alone);

typedef struct {
    int64_t pieces;
    int threads;
    int64_t scratch_each;
    void (*compute)(void *state, int64_t piece, char *scratch);
    void *state;
    char *scratch; /* for all the threads */
} lg_shared_work;

/* Inside the host's own parallel region, the calling thread does it all. */
linalg_status lg_compute_pieces(lg_shared_work *work);

/* The same, with scratch memory from the context. */
linalg_status lg_share_pieces(linalg_context *ctx, lg_shared_work work);

/* Work that gives each piece of a product, with the whole of k, to `compute`. */
typedef struct {
    const lg_gemm *problem;
    lg_piece_size size;
    void (*compute)(const lg_gemm *piece, char *scratch);
} lg_gemm_pieces;

lg_shared_work lg_work_on(lg_gemm_pieces *pieces, int threads, int64_t scratch_each);

#endif
