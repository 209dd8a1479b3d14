#include "base/options.h"

#include "base/error.h"

#include <string.h>

enum { LARGEST_PLAUSIBLE_SIZE = 4096 };

linalg_status lg_read_options(const void *given, void *known, size_t known_size) {
    memset(known, 0, known_size);
    if (!given)
        return LINALG_OK;
    const size_t size = *(const size_t *)given;
    if (size < sizeof size || size > LARGEST_PLAUSIBLE_SIZE || size % sizeof size != 0)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "options.size is %zu; expected the size of the struct, %zu", size,
                       known_size);
    for (size_t byte = known_size; byte < size; byte++)
        if (((const char *)given)[byte] != 0)
            return LG_FAIL(LINALG_UNSUPPORTED,
                           "options sets a field at byte %zu, which needs a newer linalg; expected %zu bytes", byte,
                           known_size);
    memcpy(known, given, size < known_size ? size : known_size);
    return LINALG_OK;
}
