/* The vendor's direct calls for a solver. They get column-major float or double copies of the operands, which are
   made outside the timing, and their outputs are left as they come. */
#ifndef BENCH_SOLVER_PEER_H
#define BENCH_SOLVER_PEER_H

#include "bench/peer.h"
#include "cpu/vendor/lapack_calls.h"
#include "gpu/vendor/solver_calls.h"

enum { MOST_SOLVER_CALLS = MAX_CPU_CALLS, MOST_PEER_BUFFERS = 24 };

typedef struct solver_peer solver_peer;

typedef struct solver_call {
    solver_peer *peer;
    lg_text name;
    linalg_status (*run)(struct solver_call *call);
    int64_t matrices; /* that it takes; a loop over a long batch is timed on a few, and scaled */
    int streams;      /* that its loop is spread over, or 0 */
    bool aside;       /* reported, but not as the vendor's figure */
    lg_lapack library;
    lg_lapack_state lapack;
    lg_cusolver_call cusolver;
    void *module, *parameters;
    char *packed;
    int length; /* of a workspace; or MKL's compact format */
} solver_call;

struct solver_peer {
    peer *vendor;
    lg_solver problem; /* canonical */
    lg_step step;      /* A is in `a`; B, or the identity, is in `x` */
    int64_t sides;     /* the columns of `x` */
    void *pointers[3]; /* on the device, to each of the matrices of a and x, and to their values */
    char *buffers[MOST_PEER_BUFFERS];
    int buffer_count, call_count;
    solver_call calls[MOST_SOLVER_CALLS];
};

/* Lists the calls. Close the peer even on failure. */
linalg_status solver_peer_open(solver_peer *s, peer *vendor, const lg_solver *problem);
void solver_peer_close(solver_peer *s);

contestant solver_contestant(solver_call *call);

/* Times the calls that are not aside, and returns the fastest, or NULL. */
linalg_status solver_peer_choose(solver_peer *s, const stopwatch *watch, solver_call **fastest);

/* Whether it takes the driver's steps, and is no routine of its own. */
bool solver_call_is_looped(const solver_call *call);

linalg_status solver_peer_copy(const solver_peer *s, lg_transfer t);

/* For the files that add calls. */
linalg_status solver_peer_allocate(solver_peer *s, int64_t bytes, char **memory);
solver_call *solver_peer_add(solver_peer *s, linalg_status (*run)(solver_call *call), const char *name);
linalg_status add_batched_gpu_calls(solver_peer *s);
linalg_status add_compact_calls(solver_peer *s, void *module);

#endif
