/* The kernels in vector/ are compiled once for each instruction set, and one build is chosen at run time. */
#ifndef LG_ISA_H
#define LG_ISA_H

#include "core/problem.h"

/* Each kernel computes a piece with the whole of k, on the calling thread, in `scratch`. */
typedef void lg_cpu_kernel(const lg_problem *piece, char *scratch);

typedef struct lg_cpu_kernels {
    const char *name;
    int vector_bytes;
    lg_cpu_kernel *blocked, *few_rows, *tiny;
    /* Gathers elements into a dense array of the compute dtype. */
    void (*widen)(linalg_dtype dtype, const char *source, int64_t stride, int64_t count, void *dense);
} lg_cpu_kernels;

enum {
    LG_BLOCK_DEPTH = 256,  /* 32-bit units of k, or doubles, that the blocked kernel packs at a time */
    LG_BLOCK_ROWS = 32,    /* its pieces are padded to this */
    LG_BLOCK_COLUMNS = 12, /* and this */
    LG_FEW_ROWS = 32,      /* the most on the short side */
    LG_TINY_SIDE = 32,     /* the most on any side */
    LG_TINY_BUFFER = 1024, /* elements of each operand that the tiny kernel converts at a time */
    LG_FINISH_ROWS = 256
};

/* The best that this processor has, and that LINALG_MAX_ISA allows. */
linalg_status lg_choose_cpu_kernels(const lg_cpu_kernels **kernels);

#endif
