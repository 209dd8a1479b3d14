/* Loads a tuning file into a context. */
#include "api/dispatch.h"
#include "plan/cache.h"
#include "runtime/context.h"
#include "workload/line_call.h"
#include "workload/parse.h"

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
        lg_make_key(&problem.head, &key);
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
    if (status != LINALG_OK) {
        lg_free_choices(choices, file.count);
        return status;
    }
    lg_follow_tuning(ctx->plans, choices, file.count);
    lg_forget_calls(ctx);
    return status;
}
