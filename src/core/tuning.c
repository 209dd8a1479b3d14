#include "core/tuning.h"

#include "core/context.h"
#include "core/line_call.h"
#include "core/parse.h"
#include "cpu/isa.h"

#include <stdlib.h>

lg_text lg_tuning_key(const lg_target *target) {
    lg_text key = {0};
    if (target->type == LINALG_CPU)
        lg_text_add(&key, "a CPU with %s, %d threads%s", target->cpu->name, target->threads,
                    target->abilities & LG_CPU_ONEDNN ? ", oneDNN" : "");
    else
        lg_text_add(&key, "%s, sm_%d, %d multiprocessors, cuBLAS %d.%d", target->gpu.name,
                    target->gpu.kernel_architecture, target->gpu.multiprocessors, target->cuda_version / 1000,
                    target->cuda_version % 1000 / 10);
    return key;
}

static linalg_status check_origin(const lg_workload *file, const lg_target *target) {
    if (file->tuned_for.length == 0 || !file->sealed)
        return LG_FAIL(LINALG_INVALID_ARGUMENT,
                       "it has no %s line at its end, or no %s line; expected a whole file from `linalg tune`",
                       LG_CHECKSUM, LG_TUNED_FOR);
    const lg_text key = lg_tuning_key(target);
    if (lg_add_to_checksum(0, key.chars) != lg_add_to_checksum(0, file->tuned_for.chars))
        return LG_FAIL(LINALG_UNSUPPORTED, "it was tuned for \"%s\"; expected \"%s\", so run `linalg tune` again",
                       file->tuned_for.chars, key.chars);
    return LINALG_OK;
}

static linalg_status read_choices(const linalg_context *ctx, const lg_workload *file, lg_choice *choices) {
    LG_TRY(check_origin(file, &ctx->target));
    for (int i = 0; i < file->count; i++) {
        lg_problem problem;
        lg_plan plan;
        LG_TRY(lg_line_problem(&file->lines[i], ctx->scratch_caps.call, &problem));
        LG_TRY(lg_find_route(ctx->device.type, file->lines[i].route, &plan));
        if (lg_is_empty(&problem))
            continue;
        lg_plan_key key;
        lg_plan_key_of(&problem, &key);
        if (!lg_set_choice(&choices[i], &key, &plan))
            return LG_FAIL(LINALG_OUT_OF_MEMORY, "there is no memory for it");
    }
    return LINALG_OK;
}

linalg_status linalg_context_load_tuning(linalg_context *ctx, const char *path) {
    LG_TRY(lg_check_context(ctx));
    if (!path)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "path is NULL; expected a tuning file");
    lg_workload file;
    linalg_status status = lg_read_workload(path, &file);
    lg_choice *choices = status == LINALG_OK ? calloc((size_t)file.count, sizeof *choices) : NULL;
    if (status == LINALG_OK) {
        status =
            choices ? read_choices(ctx, &file, choices) : LG_FAIL(LINALG_OUT_OF_MEMORY, "there is no memory for it");
        if (status != LINALG_OK)
            linalg_fail(status, "%s: %s", path, linalg_last_error());
    }
    free(file.lines);
    if (status == LINALG_OK)
        lg_follow_tuning(&ctx->plans, choices, file.count);
    else
        lg_free_choices(choices, file.count);
    return status;
}
