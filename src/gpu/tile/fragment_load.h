/* A patch is a chunk along k of each of a few neighbouring lines, which one thread loads from an operand of any layout
   and alignment. It is read as runs of contiguous elements, which go along the lines or across them. */
#ifndef LG_GPU_TILE_FRAGMENT_LOAD_H
#define LG_GPU_TILE_FRAGMENT_LOAD_H

#include "base/matrix.h"

typedef enum { LG_NO_RUNS, LG_RUNS_ALONG, LG_RUNS_ACROSS } lg_runs;

/* Strides are in bytes. */
typedef struct {
    const char *data;
    const char *last_run; /* one that starts later would be read past the operand's end */
    int64_t line_stride, depth_stride, matrix_stride;
    int run_stride;
    lg_runs runs;
    bool aligned; /* every run is whole words, and starts on a multiple of its length */
} lg_patches;

/* That a run of `bytes` touches, if its elements of `size` may start anywhere in a word. */
#define LG_WORDS_IN_RUN(bytes, size) ((size) < 4 ? ((bytes) + 7 - (size)) / 4 : (bytes) / 4)

/* The lines are the rows of `count` matrices. A patch has `patch_lines` of them. */
lg_patches lg_plan_patches(const lg_matrix *matrix, linalg_dtype dtype, int64_t lines, int64_t depth, int64_t count,
                           int patch_lines);

#endif
