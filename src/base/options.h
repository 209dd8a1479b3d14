#ifndef LG_BASE_OPTIONS_H
#define LG_BASE_OPTIONS_H

#include <linalg/status.h>

#include <stddef.h>

/* Copies a struct that begins with its own size into `known`, the version that this library was built with. Fields
   that `given` lacks become zero. Fields that only `given` has must be zero. `given` may be NULL. */
linalg_status lg_read_options(const void *given, void *known, size_t known_size);

#endif
