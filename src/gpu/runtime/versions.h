/* All that the library knows about CUDA versions. Versions are spelled as LINALG_CUDA_VERSION does. */
#ifndef LG_GPU_RUNTIME_VERSIONS_H
#define LG_GPU_RUNTIME_VERSIONS_H

#include <linalg/tensor.h>
#include <stdbool.h>

enum { LG_OLDEST_CUDA = 7000, LG_NEWEST_CUDA = 13020 };

typedef enum {
    LG_SGEMM_EX = 1 << 0,
    LG_CUDA_DATA_TYPES = 1 << 1, /* cudaDataType has replaced cublasDataType_t */
    LG_STRIDED_BATCHED = 1 << 2,
    LG_MATH_MODE = 1 << 3,
    LG_STRIDED_BATCHED_EX = 1 << 4,
    LG_FP16_TENSOR_CORES = 1 << 5, /* and cuBLAS uses them unasked */
    LG_COMPUTE_TYPES = 1 << 6,     /* cublasComputeType_t, pedantic math, and control over reductions */
    LG_CUBLASLT = 1 << 7,
    LG_WORKSPACE = 1 << 8,
    LG_BFLOAT16 = 1 << 9,
    LG_TF32 = 1 << 10,
    LG_INT8 = 1 << 11,
    LG_LAST_CUBLAS_ABILITY = LG_INT8,
    LG_HOPPER_KERNELS = 1 << 12, /* ours, where they were built */
    LG_CUSOLVER = 1 << 13,
    LG_SYEV_BATCHED = 1 << 14,
    LG_FP64_EMULATION_IS_ON = 1 << 15 /* by the environment, for every cuBLAS call that is not pedantic */
} lg_ability;

/* Of the last kind. */
unsigned lg_overrides_in_environment(void);

/* What this version of CUDA offers on a GPU of this architecture. */
unsigned lg_abilities(int cuda_version, int architecture);

const char *lg_ability_name(lg_ability ability);
/* Of the first ability in the set: "it needs CUDA 7.5 or later". */
const char *lg_ability_requirement(unsigned abilities);

/* The version of a cuBLAS that is too old to report it before it has a device. */
int lg_version_of_old_cublas(bool has_sgemm_ex);

/* File names to look for, newest first; NULL past the end. */
const char *lg_cublas_file_name(int index);

/* The cuSOLVER that came with this cuBLAS. */
const char *lg_cusolver_file_name(int cublas_version);

/* The workspace that cuBLAS asks for on this architecture. */
int64_t lg_cublas_workspace_bytes(int architecture);

#endif
