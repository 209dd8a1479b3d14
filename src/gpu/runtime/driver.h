/* The few calls of CUDA's driver that the runtime has no counterpart for. Linking it would make every process need it.
 */
#ifndef LG_GPU_RUNTIME_DRIVER_H
#define LG_GPU_RUNTIME_DRIVER_H

#include <stdint.h>

/* Contexts are pointers, and enums and devices ints. Each returns a CUresult. */
typedef struct {
    int (*get_device)(int *device, int index);
    int (*retain_primary_context)(void **context, int device);
    int (*release_primary_context)(int device);
    int (*get_current_context)(void **context);
    int (*get_current_device)(int *device);
    int (*get_context_id)(void *context, unsigned long long *id);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*encode_tensor_map)(void *map, int type, uint32_t rank, void *data, const uint64_t *extents,
                             const uint64_t *strides, const uint32_t *box, const uint32_t *element_strides,
                             int interleave, int swizzle, int l2_promotion, int fill);
} lg_cuda_driver;

/* NULL unless a driver for CUDA 12.0 or later is installed. */
const lg_cuda_driver *lg_process_driver(void);

#endif
