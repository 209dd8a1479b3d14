/* The parameters of kernel.cu. */
#ifndef LG_GPU_SOLVE_REGISTERS_KERNEL_H
#define LG_GPU_SOLVE_REGISTERS_KERNEL_H

#include "gpu/runtime/launcher.h"
#include "ops/solve/problem.h"

/* A matrix's side is padded to whole groups of rows. Each warp has this many of its columns, or right-hand sides. */
enum { LG_ROW_GROUP = 32, LG_MOST_ROW_GROUPS = 4, LG_WARP_COLUMNS = 16 };

typedef struct {
    int groups;
    int64_t sides, sides_each; /* in all, and of one block */
    lg_divisor parts;          /* blocks that share a matrix's sides */
    int first_pivot;           /* as in lg_elimination */
    const char *end_of_a;
    lg_solver problem; /* trmm's triangle is the lower */
} lg_registers;

LG_INLINE int lg_registers_shared_bytes(int groups, int real_bytes) {
    enum { VECTORS = 8 };
    const int side = groups * LG_ROW_GROUP;
    return side * ((side + VECTORS) * real_bytes + LG_CHUNK);
}

LG_LAUNCHER lg_launch_registers(const lg_registers *work, void *stream);

#endif
