#ifndef LG_CPU_BLAS_H
#define LG_CPU_BLAS_H

#include "core/problem.h"

/* One CBLAS call for the first product of a float or double problem that has a BLAS form and is in place. */
void lg_cblas_gemm(const lg_problem *problem);

#endif
