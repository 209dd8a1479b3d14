/* Memory on either device, for the command and the tests. */
#ifndef HARNESS_MEMORY_H
#define HARNESS_MEMORY_H

#include <linalg/tensor.h>

/* Aligned to 256 bytes, and no longer than asked, so that sanitizers see a step past the end. */
linalg_status memory_allocate(linalg_device device, int64_t bytes, char **memory);
void memory_free(linalg_device device, char *memory);

/* Either side may be host memory. */
linalg_status memory_copy(linalg_device device, void *to, const void *from, int64_t bytes);

linalg_status device_wait(linalg_device device);

#endif
