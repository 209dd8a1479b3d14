#include "gpu/runtime/models.h"

#include "base/arithmetic.h"
#include "gpu/runtime/versions.h"

#include <string.h>

enum { KIB = 1024 };

const lg_gpu_model *lg_gpu_model_at(int index) {
    static const lg_gpu_model models[] = {
        {"m40", 52, 24, 48 * KIB, 32, 288e9, 1.11e9, 52, false},
        {"p100", 60, 56, 48 * KIB, 2, 732e9, 1.48e9, 60, false},
        {"v100", 70, 80, 96 * KIB, 2, 900e9, 1.53e9, 70, false},
        {"t4", 75, 40, 64 * KIB, 32, 320e9, 1.59e9, 75, false},
        {"a100", 80, 108, 163 * KIB, 2, 2039e9, 1.41e9, 80, false},
        {"rtx3090", 86, 82, 99 * KIB, 64, 936e9, 1.70e9, 86, false},
        {"rtx4090", 89, 128, 99 * KIB, 64, 1008e9, 2.52e9, 89, false},
        {"h100", 90, 132, 227 * KIB, 2, 3352e9, 1.98e9, 90, true},
        {"h200", 90, 132, 227 * KIB, 2, 4800e9, 1.98e9, 90, true},
        {"h20", 90, 78, 227 * KIB, 64, 4000e9, 1.98e9, 90, true},
        {"b200", 100, 148, 227 * KIB, 2, 7700e9, 1.96e9, 100, false},
        {"rtx5090", 120, 170, 99 * KIB, 64, 1792e9, 2.41e9, 120, false},
    };
    return index < LG_COUNT(models) ? &models[index] : NULL;
}

const lg_gpu_model *lg_gpu_model_named(const char *name) {
    int index = 0;
    while (lg_gpu_model_at(index) && strcasecmp(lg_gpu_model_at(index)->name, name) != 0)
        index++;
    return lg_gpu_model_at(index);
}

int lg_fp64_ratio_of(const char *name, int reported) {
    const char *h20 = strstr(name, "H20");
    const bool is_cut_down = strstr(name, "H800") || (h20 && h20[strlen("H20")] != '0');
    return is_cut_down ? 64 : (int)lg_max(reported, 1);
}

lg_target lg_gpu_target(const lg_gpu_model *model, int cuda_version) {
    return (lg_target){.type = LINALG_CUDA,
                       .gpu = *model,
                       .bandwidth = model->bandwidth,
                       .clock = model->clock,
                       .cuda_version = cuda_version,
                       .abilities = lg_abilities(cuda_version, model->architecture) &
                                    ~(model->hopper_kernels ? 0U : LG_HOPPER_KERNELS)};
}
