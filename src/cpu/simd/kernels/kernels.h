/* Every file here is compiled once for each instruction set, whose name LG_ISA joins to the external names. */
#ifndef LG_CPU_SIMD_KERNELS_KERNELS_H
#define LG_CPU_SIMD_KERNELS_KERNELS_H

#include "cpu/simd/isa.h"
#include "cpu/simd/kernels/vectors.h"

#define JOIN_NOW(a, b) a##_##b
#define JOIN(a, b) JOIN_NOW(a, b)

#define lg_widen JOIN(lg_widen, LG_ISA)
#define lg_finish_sums JOIN(lg_finish_sums, LG_ISA)

/* Gathers `count` floating-point elements into a dense array of the compute dtype. */
void lg_widen(linalg_dtype dtype, const char *source, int64_t stride, int64_t count, void *dense);

/* The epilogue of the piece's first matrix, from column-major sums, which may be read a vector past their end. */
void lg_finish_sums(const lg_gemm *piece, void *sums, int64_t pitch);

/* The kernels for each kind of sum. */
#define KERNEL(name, kind) JOIN(JOIN(lg_##name, kind), LG_ISA)
lg_cpu_kernel KERNEL(blocked, floats), KERNEL(blocked, doubles), KERNEL(blocked, ints);
lg_cpu_kernel KERNEL(few_rows, floats), KERNEL(few_rows, doubles), KERNEL(few_rows, ints);
void KERNEL(lanes, floats)(const lg_solver *piece, char *scratch);
void KERNEL(lanes, doubles)(const lg_solver *piece, char *scratch);
lg_cpu_kernel KERNEL(tiny, floats), KERNEL(tiny, doubles);
lg_cpu_pass KERNEL(transfer, floats), KERNEL(transfer, doubles), KERNEL(inspect, floats), KERNEL(inspect, doubles);
void KERNEL(scale_columns, floats)(const lg_column_scaling *scaling);
void KERNEL(scale_columns, doubles)(const lg_column_scaling *scaling);

#endif
