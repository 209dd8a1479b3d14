/* The check of a vendor's solver. */
#ifndef BENCH_PEER_RESULTS_H
#define BENCH_PEER_RESULTS_H

#include "bench/solver_peer.h"
#include "harness/verify.h"

/* The peer was opened on the trial's problem. The trial's outputs are restored afterwards. */
linalg_status check_peers_results(solver_call *call, const trial *t, int64_t effort, verdict *result);

#endif
