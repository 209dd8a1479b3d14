#include "runtime/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One append a line, so that contexts, threads and processes can share the file and a crash loses nothing. */
static void record(linalg_context *ctx, lg_text *line) {
    lg_text_add(line, "\n");
    if (write(ctx->recording, line->chars, (size_t)line->length) == line->length)
        return;
    lg_warn(ctx, "the file that LINALG_LOG names cannot be written; recording stops");
    lg_stop_recording(ctx);
}

linalg_status lg_start_recording(linalg_context *ctx, int format_version) {
    const char *path = secure_getenv("LINALG_LOG");
    if (!path || !*path)
        return LINALG_OK;
    ctx->recording = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (ctx->recording < 0)
        return LG_FAIL(LINALG_IO_ERROR, "LINALG_LOG is \"%s\"; expected a file that can be written (%s)", path,
                       strerror(errno));
    if (lseek(ctx->recording, 0, SEEK_END) <= 0) {
        lg_text header = {0};
        lg_text_add(&header, "version %d", format_version);
        record(ctx, &header);
    }
    return LINALG_OK;
}

void lg_stop_recording(linalg_context *ctx) {
    if (ctx->recording >= 0)
        close(ctx->recording);
    ctx->recording = -1;
}

void lg_warn(const linalg_context *ctx, const char *format, ...) {
    if (!ctx->logger.write)
        return;
    char message[LG_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ctx->logger.write(ctx->logger.user, LINALG_LOG_WARNING, message);
}

void lg_log_call(linalg_context *ctx, lg_text line) {
    lg_text_add(&line, " # %s", ctx->last_route);
    if (ctx->logger.write && ctx->logger.level >= LINALG_LOG_CALL)
        ctx->logger.write(ctx->logger.user, LINALG_LOG_CALL, line.chars);
    if (ctx->recording >= 0)
        record(ctx, &line);
}
