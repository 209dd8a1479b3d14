/* Kernels that prepare columns whose elements are contiguous and which start on chunks. */
#ifndef LG_GPU_TILE_COLUMN_KERNELS_H
#define LG_GPU_TILE_COLUMN_KERNELS_H

#include "gpu/runtime/launcher.h"
#include "gpu/tile/fragment_load.h"

/* A thread gathers a fragment of this many columns, and a warp four fragments down by eight across. */
enum { LG_GATHER_COLUMNS = 4, LG_GATHER_WARP_COLUMNS = 8 * LG_GATHER_COLUMNS, LG_GATHER_WARP_BYTES = 4 * LG_CHUNK };

/* Fills such columns from a matrix of any layout, with zeros to the end of each one's last chunk. Warps go across a
   strip of columns, then down it, and then to the next strip. */
typedef struct {
    lg_fragment_source from;
    lg_matrix to;
    int64_t rows, columns, from_rows, from_columns;
    int element_bytes;
    lg_divisor strip_width, strip_height, strips;
    unsigned warps;
} lg_gather;

LG_LAUNCHER lg_launch_gather(const lg_gather *work, void *stream);

/* Adds up each column of 8-bit elements. The sums are dense, matrix after matrix. */
typedef struct {
    lg_matrix from;
    int64_t rows, columns, count;
    bool is_signed;
    int32_t *sums;
} lg_column_sums;

LG_LAUNCHER lg_launch_column_sums(const lg_column_sums *work, void *stream);

#endif
