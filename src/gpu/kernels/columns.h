/* Kernels that prepare columns whose elements are contiguous and which start on chunks. */
#ifndef LG_KERNELS_COLUMNS_H
#define LG_KERNELS_COLUMNS_H

#include "gpu/kernels/box.h"

/* A block gathers this many rows, of as many columns as make this many bytes. */
enum { LG_GATHER_ROWS = 128, LG_GATHER_BYTES = 128 };

/* Fills such columns from a matrix of any layout, with zeros to the end of each one's last chunk. */
typedef struct {
    lg_matrix to, from;
    int64_t rows, columns, from_rows, from_columns;
    int element_bytes;
    lg_box box;
    lg_divisor row_blocks, column_blocks;
    int64_t blocks;
    int shared_bytes;
} lg_gather;

LG_LAUNCHER lg_launch_gather(const lg_gather *work, void *stream);

/* Adds up each column of bytes. The sums are dense, matrix after matrix. */
typedef struct {
    lg_matrix from;
    int64_t rows, columns, count;
    bool is_signed;
    int32_t *sums;
} lg_column_sums;

LG_LAUNCHER lg_launch_column_sums(const lg_column_sums *work, void *stream);

#endif
