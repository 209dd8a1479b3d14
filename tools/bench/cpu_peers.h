/* The CPU calls that ours are timed against: the linked CBLAS's, and those of any libraries that the user names. */
#ifndef BENCH_CPU_PEERS_H
#define BENCH_CPU_PEERS_H

#include "base/text.h"
#include "ops/gemm/problem.h"

enum { MAX_CPU_CALLS = 32 };

typedef struct {
    lg_text name;
    const struct entry_point *kind; /* NULL for the linked CBLAS */
    void (*function)(void);
} cpu_call;

typedef struct {
    cpu_call calls[MAX_CPU_CALLS];
    int count;
    struct {
        const char *name;
        void *module;
    } libraries[MAX_CPU_CALLS];
    int library_count;
} cpu_peers;

/* `paths` are of shared libraries, such as OpenBLAS, MKL, oneDNN or LIBXSMM. They stay loaded. */
linalg_status cpu_peers_open(cpu_peers *peers, const char *const *paths, int path_count, unsigned abilities);

bool cpu_call_has_dtypes(const cpu_call *call, const lg_gemm *problem);

/* For a canonical problem that BLAS could take where it lies. */
linalg_status cpu_call_run(const cpu_call *call, const lg_gemm *problem);

#endif
