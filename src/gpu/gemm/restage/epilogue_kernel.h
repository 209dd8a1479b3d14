#ifndef LG_GPU_GEMM_RESTAGE_EPILOGUE_KERNEL_H
#define LG_GPU_GEMM_RESTAGE_EPILOGUE_KERNEL_H

#include "gpu/runtime/launcher.h"

/* The epilogue of `problem`, which has one batch axis, as a pass of its own over column-major sums. */
LG_LAUNCHER lg_launch_finish(const lg_gemm *problem, const lg_matrix *sums, void *stream);

#endif
