#ifndef LINALG_STATUS_H
#define LINALG_STATUS_H

#include <linalg/export.h>

typedef enum {
    LINALG_OK = 0,
    LINALG_INVALID_ARGUMENT = 1, /* a null pointer, a malformed descriptor or option, an unknown route */
    LINALG_SHAPE_MISMATCH = 2,
    LINALG_DTYPE_MISMATCH = 3,
    LINALG_DEVICE_MISMATCH = 4, /* a tensor is not on the context's device */
    LINALG_OVERLAP = 5,         /* the output shares memory with an input, or with itself */
    LINALG_UNSUPPORTED = 6,     /* a valid call that this build, or the forced route, cannot serve */
    LINALG_OUT_OF_MEMORY = 7,
    LINALG_NO_DRIVER = 8,
    LINALG_NO_DEVICE = 9,
    LINALG_NO_CUBLAS = 10,
    LINALG_DEVICE_ERROR = 11, /* CUDA or cuBLAS failed; the output may be partly written */
    LINALG_IO_ERROR = 12
} linalg_status;

/* The enumerator's name, such as "LINALG_OVERLAP". */
LINALG_API const char *linalg_status_name(linalg_status status);

/* Why the calling thread's latest failed call failed. Never NULL; valid until that thread's next call. */
LINALG_API const char *linalg_last_error(void);

/* For bindings: sets the thread's last error, as printf would format it, and returns `status`. */
LINALG_API linalg_status linalg_fail(linalg_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

#endif
