/* The vendor's library, called directly as a framework would: the fastest peer on the CPU; on the GPU, the faster of
   cuBLAS's classic call and the best of cuBLASLt's heuristics. FP16 and BF16 sums stay in float and are rounded
   once, as ours are. */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include "bench/cpu_peers.h"
#include "bench/stopwatch.h"
#include "gpu/vendor/lt_plan.h"

typedef struct {
    linalg_context *ctx;
    linalg_device device;
    lg_target target;
    lg_cublas cublas;
    lg_block workspace;
    const cpu_peers *cpu;

    lg_gemm problem;
    const char *name; /* of the chosen call; NULL if the vendor has none for the problem */
    const cpu_call *cpu_call;
    lg_lt_plan plan;
    bool uses_lt;
} peer;

linalg_status peer_open(peer *vendor, linalg_context *ctx, const cpu_peers *cpu);
void peer_close(peer *vendor);

/* Whether a CPU peer has a call for the problem's dtypes. */
bool peer_has_cpu_dtypes(const peer *vendor, const lg_gemm *problem);

/* Times the vendor's calls for a canonical problem, and keeps the fastest. Spoils the output. */
linalg_status peer_choose(peer *vendor, const lg_gemm *problem, const stopwatch *watch);

/* A contestant's `run`, whose state is the peer. */
linalg_status peer_run(void *state);

#endif
