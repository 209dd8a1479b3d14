/* A shared-memory tile is some rows by some columns of some matrices of an operand, which a block moves between
   global and shared memory. It keeps its layout on the way, so contiguous runs move in aligned 16-byte chunks
   whatever their length and alignment: each byte has the same place within its chunk on both sides. */
#ifndef LG_GPU_TILE_SHARED_TILE_H
#define LG_GPU_TILE_SHARED_TILE_H

#include "gpu/runtime/launcher.h"

/* Sets of a tile's axes. */
enum { LG_ROWS = 1, LG_COLUMNS = 2, LG_MATRICES = 4 };

typedef enum {
    LG_BY_ELEMENTS, /* where the runs are short or strided */
    LG_BY_CHUNKS,   /* with elements at the ends of each run */
    LG_ALIGNED,     /* every run starts on a chunk */
    LG_DENSE        /* and the runs follow one another in global memory */
} lg_copy_method;

typedef struct {
    int offset;        /* of its region of shared memory */
    int axis_pitch[3]; /* shared bytes from one row, column or matrix to the next */
    lg_copy_method method;
    /* It is copied as slabs (level 2) of rows or columns (level 1), each a contiguous run (level 0). */
    uint8_t axes[3];
    int pitch[3];
    int64_t stride[3]; /* global bytes */
    lg_divisor units;  /* chunks or elements in a run */
    lg_divisor lines;
    const char *end; /* of the operand */
} lg_shared_tile;

typedef struct {
    const lg_batch *batch;
    const lg_matrix *matrix;
    linalg_dtype dtype;
    int extent[3];
    unsigned tiled_axes;   /* those along which tiles follow one another, so that the last may be smaller */
    int64_t rows, columns; /* of the whole matrix */
} lg_shared_tile_request;

/* Places the tile at `*shared_bytes`, and adds its size to that. */
lg_shared_tile lg_plan_shared_tile(const lg_shared_tile_request *request, int *shared_bytes);

#endif
