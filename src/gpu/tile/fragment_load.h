/* A fragment here is 16 bytes of k from each of a few neighbouring rows, which one thread loads from global memory,
   in any layout and alignment. It is read as runs of contiguous elements, K-major or MN-major. */
#ifndef LG_GPU_TILE_FRAGMENT_LOAD_H
#define LG_GPU_TILE_FRAGMENT_LOAD_H

#include "base/matrix.h"

typedef enum { LG_STRIDED, LG_K_MAJOR, LG_MN_MAJOR } lg_major;

/* Strides are in bytes. */
typedef struct {
    const char *data;
    const char *last_run; /* one that starts later would be read past the operand's end */
    int64_t line_stride, depth_stride, matrix_stride;
    int run_stride;
    lg_major runs;
    bool aligned; /* every run is whole words, and starts on a multiple of its length */
} lg_fragment_source;

/* That a run of `bytes` touches, if its elements of `size` may start anywhere in a word. */
#define LG_WORDS_IN_RUN(bytes, size) ((size) < 4 ? ((bytes) + 7 - (size)) / 4 : (bytes) / 4)

/* For the rows of `count` matrices. A fragment has `fragment_rows` of them. */
lg_fragment_source lg_plan_fragment_loads(const lg_matrix *matrix, linalg_dtype dtype, int64_t lines, int64_t depth,
                                          int64_t count, int fragment_rows);

#endif
