/* Describes an operand to Hopper's copy engine. */
#ifndef LG_TENSOR_MAP_H
#define LG_TENSOR_MAP_H

#include "gpu/kernels/wgmma_tiles.h"

/* Axis 0 is contiguous, axis 1 counts lines and axis 2 matrices. Strides are in bytes, and multiples of 16. */
typedef struct {
    char *data;
    int element_bytes;
    int64_t extent[3], line_stride, matrix_stride;
    int box[2]; /* a box's lines are 64 or 128 bytes, and are swizzled by that much */
} lg_map_request;

linalg_status lg_encode_tensor_map(const lg_map_request *request, lg_tensor_map *map);

#endif
