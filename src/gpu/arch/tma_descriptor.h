/* Builds the tensor map through which Hopper's TMA loads an operand. */
#ifndef LG_GPU_ARCH_TMA_DESCRIPTOR_H
#define LG_GPU_ARCH_TMA_DESCRIPTOR_H

#include <linalg/status.h>
#include <stdint.h>

/* Axis 0 is contiguous, axis 1 has the leading dimension and axis 2 counts matrices. Strides are in bytes, and
   multiples of 16. */
typedef struct {
    char *data;
    int element_bytes;
    int64_t extent[3], line_stride, matrix_stride;
    int box[2]; /* the box is 64 or 128 bytes wide, and is swizzled by that much */
} lg_map_request;

typedef struct {
    uint64_t opaque[16];
} __attribute__((aligned(64))) lg_tensor_map;

linalg_status lg_encode_tensor_map(const lg_map_request *request, lg_tensor_map *map);

#endif
