/* Messages for the host's logger, and the recording that LINALG_LOG asks for. */
#ifndef LG_LOG_H
#define LG_LOG_H

#include "core/context.h"

linalg_status lg_start_recording(linalg_context *ctx);
void lg_stop_recording(linalg_context *ctx);

void lg_warn(const linalg_context *ctx, const char *format, ...) __attribute__((format(printf, 2, 3), cold));

static inline bool lg_logs_calls(const linalg_context *ctx) {
    return ctx->recording >= 0 || (ctx->logger.write && ctx->logger.level >= LINALG_LOG_CALL);
}

/* `problem` is in the caller's orientation; `forced` is the route that the caller asked for, or NULL. */
void lg_log_call(linalg_context *ctx, const lg_problem *problem, const char *forced);

#endif
