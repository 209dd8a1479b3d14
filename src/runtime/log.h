/* Messages for the host's logger, and the recording that LINALG_LOG asks for. */
#ifndef LG_RUNTIME_LOG_H
#define LG_RUNTIME_LOG_H

#include "runtime/context.h"

linalg_status lg_start_recording(linalg_context *ctx, int format_version);
void lg_stop_recording(linalg_context *ctx);

void lg_warn(const linalg_context *ctx, const char *format, ...) __attribute__((format(printf, 2, 3), cold));

static inline bool lg_logs_calls(const linalg_context *ctx) {
    return ctx->recording >= 0 || (ctx->logger.write && ctx->logger.level >= LINALG_LOG_CALL);
}

/* `line` is the call that has just run, as a workload line. */
void lg_log_call(linalg_context *ctx, lg_text line);

#endif
