#ifndef LG_ERROR_H
#define LG_ERROR_H

#include <linalg/status.h>

enum { LG_MESSAGE_SIZE = 1024 };

/* Sets the thread's last error. The arguments may include linalg_last_error() itself. */
void lg_set_error(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

#define LG_FAIL(status, ...) (lg_set_error(__VA_ARGS__), (status))

#define LG_TRY(call)                                                                                                   \
    do {                                                                                                               \
        linalg_status tried = (call);                                                                                  \
        if (tried != LINALG_OK)                                                                                        \
            return tried;                                                                                              \
    } while (0)

#endif
