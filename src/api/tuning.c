/* Loads a tuning file into a context. */
#include "api/tuning.h"

#include "api/dispatch.h"
#include "plan/cache.h"
#include "runtime/context.h"
#include "workload/line_call.h"

#include <stdlib.h>

static linalg_status check_origin(const lg_workload *file, const lg_target *target) {
    if (file->tuned_for.length == 0 || !file->sealed)
        return LG_FAIL(LINALG_INVALID_ARGUMENT,
                       "it has no %s line at its end, or no %s line; expected a whole file from `linalg tune`",
                       LG_CHECKSUM, LG_TUNED_FOR);
    const lg_text key = lg_backend_for(target->type)->identify(target);
    if (lg_add_to_checksum(0, key.chars) != lg_add_to_checksum(0, file->tuned_for.chars))
        return LG_FAIL(LINALG_UNSUPPORTED, "it was tuned for \"%s\"; expected \"%s\", so run `linalg tune` again",
                       file->tuned_for.chars, key.chars);
    return LINALG_OK;
}

static linalg_status read_choices(const linalg_context *ctx, const lg_workload *file, lg_choice *choices) {
    LG_TRY(check_origin(file, &ctx->target));
    for (int i = 0; i < file->count; i++) {
        lg_any_problem problem;
        lg_plan plan;
        LG_TRY(lg_line_problem(&file->lines[i], ctx->scratch_caps.call, &problem));
        LG_TRY(lg_find_route(ctx->device.type, file->lines[i].route, &plan));
        if (lg_is_empty(&file->lines[i].problem))
            continue;
        lg_plan_key key;
        lg_make_key(&problem.head, ctx->device.type, &key);
        if (!lg_set_choice(&choices[i], &key, &plan))
            return LG_FAIL(LINALG_OUT_OF_MEMORY, "there is no memory for it");
    }
    return LINALG_OK;
}

linalg_status lg_tune_context(linalg_context *ctx, const lg_workload *file) {
    lg_choice *choices = calloc((size_t)file->count, sizeof *choices);
    const linalg_status status =
        choices ? read_choices(ctx, file, choices) : LG_FAIL(LINALG_OUT_OF_MEMORY, "there is no memory for it");
    if (status != LINALG_OK) {
        lg_free_choices(choices, file->count);
        return status;
    }
    lg_follow_tuning(ctx->plans, choices, file->count);
    lg_forget_calls(ctx);
    return LINALG_OK;
}

linalg_status lg_load_tuning(linalg_context *ctx, const char *path, lg_workload *file) {
    *file = (lg_workload){0};
    LG_TRY(lg_check_context(ctx));
    if (!path)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "path is NULL; expected a tuning file");
    LG_TRY(lg_read_workload(path, file));
    const linalg_status status = lg_tune_context(ctx, file);
    return status == LINALG_OK ? status : LG_FAIL(status, "%s: %s", path, linalg_last_error());
}

linalg_status linalg_context_load_tuning(linalg_context *ctx, const char *path) {
    lg_workload file;
    const linalg_status status = lg_load_tuning(ctx, path, &file);
    free(file.lines);
    return status;
}
