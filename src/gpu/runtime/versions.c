#include "gpu/runtime/versions.h"

#include "base/arithmetic.h"

#include <stdlib.h>
#include <string.h>

/* cuBLAS's own version stands in for the toolkit's. The two agree at each threshold here. */
static const struct {
    lg_ability ability;
    int cuda_version, architecture;
    const char *name, *requirement;
} known[] = {
    {LG_SGEMM_EX, 7050, 50, "sgemm-ex", "it needs CUDA 7.5 or later"},
    {LG_CUDA_DATA_TYPES, 8000, 0, "cuda-data-types", "it needs CUDA 8.0 or later"},
    {LG_STRIDED_BATCHED, 8000, 0, "strided-batched", "it needs CUDA 8.0 or later"},
    {LG_MATH_MODE, 9000, 0, "math-mode", "it needs CUDA 9.0 or later"},
    {LG_STRIDED_BATCHED_EX, 9010, 50, "strided-batched-ex", "FP16 needs CUDA 9.1 or later"},
    {LG_FP16_TENSOR_CORES, 11000, 70, "half-tensor-cores", "it needs CUDA 11.0 or later, on Volta or later"},
    {LG_COMPUTE_TYPES, 11000, 0, "compute-types", "it needs CUDA 11.0 or later"},
    /* cuBLASLt came with 10.1, but its descriptors changed in 11.0. Only the later interface is used. */
    {LG_CUBLASLT, 11000, 0, "cublaslt", "it needs CUDA 11.0 or later"},
    /* cublasSetWorkspace came with cuBLAS 11.2, in an update of CUDA 11.0. */
    {LG_WORKSPACE, 11020, 0, "workspace", "it needs CUDA 11.2 or later"},
    {LG_BFLOAT16, 11000, 80, "bfloat16", "BF16 needs CUDA 11.0 or later, on Ampere or later"},
    {LG_TF32, 11000, 80, "tf32", "TF32 needs CUDA 11.0 or later, on Ampere or later"},
    {LG_INT8, 11000, 80, "int8", "int8 needs CUDA 11.0 or later, on Ampere or later"},
    {LG_CUSOLVER, 11040, 0, "cusolver", "it needs CUDA 11.2 or later"}, /* whose cuBLAS is 11.4 */
    {LG_SYEV_BATCHED, 12060, 0, "syev-batched", "it needs CUDA 12.6 or later"},
    {LG_HOPPER_KERNELS, 12000, 90, "hopper-kernels", "it needs CUDA 12.0 or later, on Hopper, and a build for sm_90a"},
};

unsigned lg_abilities(int cuda_version, int architecture) {
    unsigned abilities = 0;
    for (int i = 0; i < LG_COUNT(known); i++)
        if (cuda_version >= known[i].cuda_version && architecture >= known[i].architecture)
            abilities |= known[i].ability;
    return abilities;
}

unsigned lg_overrides_in_environment(void) {
    const char *emulates = getenv("CUBLAS_EMULATE_DOUBLE_PRECISION"); /* as cuBLAS reads it */
    return emulates && strcmp(emulates, "0") != 0 ? LG_FP64_EMULATION_IS_ON : 0;
}

static int first_of(unsigned abilities) {
    int i = 0;
    while (i + 1 < LG_COUNT(known) && !(abilities & known[i].ability))
        i++;
    return i;
}

const char *lg_ability_name(lg_ability ability) {
    return known[first_of(ability)].name;
}

const char *lg_ability_requirement(unsigned abilities) {
    return known[first_of(abilities)].requirement;
}

int lg_version_of_old_cublas(bool has_sgemm_ex) {
    return has_sgemm_ex ? 7050 : 7000;
}

const char *lg_cublas_file_name(int index) {
    static const char *const names[] = {"libcublas.so.13",   "libcublas.so.12",  "libcublas.so.11",  "libcublas.so.10",
                                        "libcublas.so.10.0", "libcublas.so.9.2", "libcublas.so.9.1", "libcublas.so.9.0",
                                        "libcublas.so.8.0",  "libcublas.so.7.5", "libcublas.so.7.0", "libcublas.so"};
    return index < LG_COUNT(names) ? names[index] : NULL;
}

const char *lg_cusolver_file_name(int cublas_version) {
    return cublas_version >= 13000 ? "libcusolver.so.12" : "libcusolver.so.11";
}

int64_t lg_cublas_workspace_bytes(int architecture) {
    return (architecture >= 90 ? 32 : 4) * LG_MIB;
}
