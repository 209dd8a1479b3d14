/* The solvers' kernel for matrices of floats. */
#include "cpu/simd/kernels/kernels.h"

#define KIND floats
#define UNIT_BYTES 4
#define UNIT_DTYPE LINALG_F32
typedef float unit;
typedef floats units;

#include "cpu/simd/kernels/lanes.h"
