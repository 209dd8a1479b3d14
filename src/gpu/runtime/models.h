/* GPUs by name, so that they can be planned for without being present. */
#ifndef LG_GPU_RUNTIME_MODELS_H
#define LG_GPU_RUNTIME_MODELS_H

#include "runtime/target.h"

/* NULL past the end. Our kernels are taken to be compiled for the model's own architecture. */
const lg_gpu_model *lg_gpu_model_at(int index);

lg_target lg_gpu_target(const lg_gpu_model *model, int cuda_version);

/* NULL if there is none. */
const lg_gpu_model *lg_gpu_model_named(const char *name);

/* Hopper's export parts have about 1 TFLOP/s of FP64, whatever the driver reports of their architecture. */
int lg_fp64_ratio_of(const char *name, int reported);

#endif
