/* Targets for devices that need not be present, with their built-in cost models. */
#ifndef TOOLS_HARNESS_TARGETS_H
#define TOOLS_HARNESS_TARGETS_H

#include "runtime/target.h"

#include <linalg/status.h>

/* `name` is a model's, or its figures as `linalg measure` prints them. Version 0 is the newest. */
linalg_status gpu_target_named(const char *name, int cuda_version, lg_target *target);

/* One core with that instruction set. `linalg measure` adds its BLAS's vector bytes and its abilities, after commas. */
linalg_status cpu_target_named(const char *name, lg_target *target);

#endif
