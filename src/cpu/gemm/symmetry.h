/* A vendor's kernels add the terms of outputs at a tile's edge in another order, so A * A^T may come out unsymmetric.
   Its routes find such products by their data, and copy one triangle over the other. */
#ifndef LG_CPU_GEMM_SYMMETRY_H
#define LG_CPU_GEMM_SYMMETRY_H

#include "cpu/simd/isa.h"

/* Whether outputs (i, j) and (j, i) of the first matrix have the same terms, and the same C. Ordinary data fails at its
   first elements. */
bool lg_is_symmetric_product(const lg_gemm *problem);

/* Of the first matrix. */
void lg_mirror_output(const lg_gemm *problem, const lg_cpu_kernels *kernels);

#endif
