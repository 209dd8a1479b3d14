#ifndef LG_KERNELS_SCALARS_H
#define LG_KERNELS_SCALARS_H

#include "gpu/kernels/launcher.h"

/* The address of {1, 1} on the current device. */
LG_LAUNCHER lg_find_unit_scalars(const float **scalars);

/* Writes {alpha, beta} in stream order. */
LG_LAUNCHER lg_launch_scalars(float *scalars, float alpha, float beta, void *stream);

#endif
