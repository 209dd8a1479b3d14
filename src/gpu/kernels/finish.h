#ifndef LG_KERNELS_FINISH_H
#define LG_KERNELS_FINISH_H

#include "gpu/kernels/launcher.h"

/* The epilogue of `problem`, which has one batch axis, as a pass of its own over column-major sums. */
LG_LAUNCHER lg_launch_finish(const lg_problem *problem, const lg_matrix *sums, void *stream);

#endif
