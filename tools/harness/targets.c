#include "harness/targets.h"

#include "base/text.h"
#include "cpu/simd/isa.h"
#include "gpu/runtime/models.h"
#include "gpu/runtime/versions.h"
#include "workload/cost_file.h"

#include <stdlib.h>
#include <string.h>

static bool read_figures(const char *text, lg_gpu_model *gpu) {
    double figures[6];
    for (int i = 0; i < LG_COUNT(figures); i++) {
        char *end = NULL;
        figures[i] = strtod(text, &end);
        if (!(figures[i] >= 1 && figures[i] < (i < 4 ? 1e6 : 1e15)) || *end != (i + 1 < LG_COUNT(figures) ? ',' : '\0'))
            return false;
        text = end + 1;
    }
    *gpu = (lg_gpu_model){"a GPU",    (int)figures[0], (int)figures[1], (int)figures[2], (int)figures[3],
                          figures[4], figures[5],      (int)figures[0], figures[0] == 90};
    return true;
}

linalg_status gpu_target_named(const char *name, int cuda_version, lg_target *target) {
    lg_gpu_model described;
    const lg_gpu_model *model = read_figures(name, &described) ? &described : lg_gpu_model_named(name);
    if (model) {
        *target = lg_gpu_target(model, cuda_version ? cuda_version : LG_NEWEST_CUDA);
        return lg_use_built_in_costs(target);
    }
    lg_text names = {0};
    for (int i = 0; lg_gpu_model_at(i); i++)
        lg_text_add(&names, "%s%s", i > 0 ? ", " : "", lg_gpu_model_at(i)->name);
    return LG_FAIL(LINALG_INVALID_ARGUMENT, "--gpu is \"%s\"; expected one of %s", name, names.chars);
}

linalg_status cpu_target_named(const char *name, lg_target *target) {
    *target = (lg_target){LINALG_CPU, .threads = 1, .bandwidth = LG_CPU_NOMINAL_RATE, .clock = LG_CPU_NOMINAL_RATE};
    const size_t length = strcspn(name, ",");
    lg_text isa = {0};
    lg_text_add(&isa, "%.*s", (int)length, name);
    LG_TRY(lg_cpu_kernels_named(isa.chars, &target->cpu, &target->abilities));
    if (name[length]) {
        char *end = NULL;
        target->blas_vector_bytes = (int)lg_min(strtol(name + length + 1, &end, 10), 256);
        const bool has_abilities = *end == ',';
        target->abilities &= has_abilities ? (unsigned)strtoul(end + 1, &end, 10) : 0;
        if (!has_abilities || *end)
            return LG_FAIL(LINALG_INVALID_ARGUMENT, "--cpu is \"%s\"; expected a name, or what `linalg measure` prints",
                           name);
    }
    return lg_use_built_in_costs(target);
}
