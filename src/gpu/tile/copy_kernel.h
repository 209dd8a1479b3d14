#ifndef LG_GPU_TILE_COPY_KERNEL_H
#define LG_GPU_TILE_COPY_KERNEL_H

#include "gpu/runtime/launcher.h"

enum { LG_COPY_MAX_ELEMENTS = 1 << 29 };

/* Axis 0 is contiguous. Strides are in bytes. Past `from_extent`, zeros are written. */
typedef struct {
    char *to;
    const char *from;
    int element_bytes;
    int64_t extent[3], from_extent[3], to_stride[3], from_stride[3];
} lg_copy;

LG_LAUNCHER lg_launch_copy(const lg_copy *copy, void *stream);

#endif
