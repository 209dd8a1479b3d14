#ifndef LINALG_VERSION_H
#define LINALG_VERSION_H

#include <linalg/export.h>

#define LINALG_VERSION_MAJOR 0
#define LINALG_VERSION_MINOR 1
#define LINALG_VERSION_PATCH 0

/* "major.minor.patch" of the library that is running, which may be newer than these headers. */
LINALG_API const char *linalg_version(void);

#endif
