#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[LG_MESSAGE_SIZE];

linalg_status linalg_fail(linalg_status status, const char *format, ...) {
    char message[LG_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, strlen(message) + 1);
    return status;
}

const char *linalg_last_error(void) {
    return last_error;
}

const char *linalg_status_name(linalg_status status) {
    switch (status) {
    case LINALG_OK: return "LINALG_OK";
    case LINALG_INVALID_ARGUMENT: return "LINALG_INVALID_ARGUMENT";
    case LINALG_SHAPE_MISMATCH: return "LINALG_SHAPE_MISMATCH";
    case LINALG_DTYPE_MISMATCH: return "LINALG_DTYPE_MISMATCH";
    case LINALG_DEVICE_MISMATCH: return "LINALG_DEVICE_MISMATCH";
    case LINALG_OVERLAP: return "LINALG_OVERLAP";
    case LINALG_UNSUPPORTED: return "LINALG_UNSUPPORTED";
    case LINALG_OUT_OF_MEMORY: return "LINALG_OUT_OF_MEMORY";
    case LINALG_NO_DRIVER: return "LINALG_NO_DRIVER";
    case LINALG_NO_DEVICE: return "LINALG_NO_DEVICE";
    case LINALG_NO_CUBLAS: return "LINALG_NO_CUBLAS";
    case LINALG_DEVICE_ERROR: return "LINALG_DEVICE_ERROR";
    case LINALG_IO_ERROR: return "LINALG_IO_ERROR";
    }
    return "an unknown status";
}
