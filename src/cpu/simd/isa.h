/* The kernels in kernels/ are compiled once for each instruction set, and one build is chosen at run time. */
#ifndef LG_CPU_SIMD_ISA_H
#define LG_CPU_SIMD_ISA_H

#include "ops/gemm/problem.h"
#include "ops/solve/passes.h"

/* Each kernel computes a piece with the whole of k, on the calling thread, in `scratch`. */
typedef void lg_cpu_kernel(const lg_gemm *piece, char *scratch);
typedef void lg_cpu_pass(const lg_transfer *transfer);

typedef struct lg_cpu_kernels {
    const char *name;
    int vector_bytes;
    lg_cpu_kernel *blocked, *few_rows, *tiny;
    void (*lanes)(const lg_solver *piece, char *scratch);
    /* Gathers elements into a dense array of the compute dtype. */
    void (*widen)(linalg_dtype dtype, const char *source, int64_t stride, int64_t count, void *dense);
    /* The least magnitude other than zero, or Inf. */
    float (*least_bf16)(const uint16_t *values, int64_t count);
    /* As in lg_actions. */
    linalg_status (*transfer)(void *unused, const lg_transfer *transfer);
    linalg_status (*inspect)(void *unused, const lg_transfer *source);
    linalg_status (*scale_columns)(void *unused, const lg_column_scaling *scaling);
} lg_cpu_kernels;

/* A CPU target's abilities. Without VNNI, oneDNN's INT8 products saturate. */
enum { LG_CPU_VNNI = 1, LG_CPU_BF16 = 2, LG_CPU_ONEDNN = 4, LG_CPU_AMX = 8 };

enum {
    LG_BLOCK_DEPTH = 256,  /* 32-bit units of k, or doubles, that the blocked kernel packs at a time */
    LG_BLOCK_ROWS = 32,    /* its pieces are padded to this */
    LG_BLOCK_COLUMNS = 12, /* and this */
    LG_FEW_ROWS = 32,      /* the most on the short side */
    LG_TINY_DEPTH = 128,   /* with which sums of 8-bit products are still exact in float */
    LG_TINY_SIDE = 32,     /* the most rows and columns with which k may be that long */
    LG_TINY_COLUMNS = 6,   /* of one pass of the tiny kernel */
    LG_TINY_BUFFER = 8192, /* bytes of each operand that the tiny kernel converts at a time */
    LG_FINISH_ROWS = 256,
    LG_LANES_ELEMENTS = 4096, /* the most in a matrix that takes one lane */
    LG_LANES_MATRICES = 3
};

/* How many right-hand sides the lanes kernel takes at a time. */
static inline int64_t lg_lanes_sides(const lg_solver *p) {
    return lg_max(p->n, lg_min(p->k, 32));
}

/* The vectors in each of its interleaved matrices, padding included. */
static inline int64_t lg_lanes_matrix_size(const lg_solver *p) {
    return (p->m + 1) * (lg_max(lg_lanes_sides(p), p->op == LINALG_SYRK ? p->k : 0) + 5);
}

unsigned lg_cpu_abilities(const lg_cpu_kernels *kernels);

/* The best that this processor has, and that LINALG_MAX_ISA allows. */
linalg_status lg_choose_cpu_kernels(const lg_cpu_kernels **kernels);

/* For planning alone, since this processor may lack them. The abilities are all that go with them. */
linalg_status lg_cpu_kernels_named(const char *name, const lg_cpu_kernels **kernels, unsigned *abilities);

/* The CPU's cost models count in nanoseconds. */
#define LG_CPU_NOMINAL_RATE 1e9

#endif
