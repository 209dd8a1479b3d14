/* The solvers' kernel for matrices of doubles. */
#include "cpu/simd/kernels/kernels.h"

#define KIND doubles
#define UNIT_BYTES 8
#define UNIT_DTYPE LINALG_F64
typedef double unit;
typedef doubles units;

#include "cpu/simd/kernels/lanes.h"
