#ifndef LG_BASE_ERROR_H
#define LG_BASE_ERROR_H

#include <linalg/status.h>

enum { LG_MESSAGE_SIZE = 1024 };

/* The arguments may include linalg_last_error() itself. The status is repeated so that analysers can follow it. */
#define LG_FAIL(status, ...) (linalg_fail(status, __VA_ARGS__), (status))

#define LG_TRY(call)                                                                                                   \
    do {                                                                                                               \
        linalg_status tried = (call);                                                                                  \
        if (tried != LINALG_OK)                                                                                        \
            return tried;                                                                                              \
    } while (0)

#endif
