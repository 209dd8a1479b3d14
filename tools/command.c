#include "command.h"
#include "cpu/simd/isa.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static linalg_status create_context(const arguments *args, linalg_context **ctx) {
    if (args->device_given)
        return linalg_context_create_ex(args->device, &args->context, ctx);
    const linalg_status status = linalg_context_create_ex((linalg_device){LINALG_CUDA, 0}, &args->context, ctx);
    if (status == LINALG_OK || status == LINALG_IO_ERROR)
        return status;
    fprintf(stderr, "linalg: using the CPU, since %s\n", linalg_last_error());
    return linalg_context_create_ex((linalg_device){LINALG_CPU, 0}, &args->context, ctx);
}

linalg_status open_context(const arguments *args, linalg_context **ctx) {
    LG_TRY(create_context(args, ctx));
    linalg_status status = args->costs ? linalg_context_load_costs(*ctx, args->costs) : LINALG_OK;
    if (status == LINALG_OK && args->tuning)
        status = linalg_context_load_tuning(*ctx, args->tuning);
    if (status != LINALG_OK)
        linalg_context_destroy(*ctx);
    return status;
}

void say(const arguments *args, const char *format, ...) {
    if (args->json)
        return;
    va_list values;
    va_start(values, format);
    vprintf(format, values);
    va_end(values);
    putchar('\n');
    fflush(stdout);
}

lg_text version_text(int cuda_version) {
    lg_text text = {0};
    lg_text_add(&text, "%d.%d", cuda_version / 1000, cuda_version % 1000 / 10);
    return text;
}

lg_text target_text(const lg_target *target) {
    lg_text text = {0};
    if (target->type == LINALG_CPU)
        lg_text_add(&text, "CPU (%s, %d threads)", target->cpu->name, target->threads);
    else
        lg_text_add(&text, "%s (sm_%d), planning for CUDA %s", target->gpu.name, target->gpu.architecture,
                    version_text(target->cuda_version).chars);
    return text;
}

void report_progress(int done, int total) {
    enum { SECONDS_BETWEEN_REPORTS = 5 };
    static time_t last_report;
    const time_t now = time(NULL);
    if (last_report == 0)
        last_report = now;
    if (now - last_report >= SECONDS_BETWEEN_REPORTS) {
        fprintf(stderr, "linalg: %d of %d problems done\n", done, total);
        last_report = now;
    }
}
