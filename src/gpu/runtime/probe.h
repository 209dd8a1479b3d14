#ifndef LG_GPU_RUNTIME_PROBE_H
#define LG_GPU_RUNTIME_PROBE_H

#include "gpu/runtime/launcher.h"

/* Which build of our kernels the current device would run. It may be PTX for an older architecture. */
LG_LAUNCHER lg_probe_kernels(int *architecture, bool *hopper_kernels);

#endif
