#include "gpu/tile/shared_tile.h"

enum { BANK_CYCLE = 2 * LG_CHUNK };

/* The axes along which the tile has more than one distinct element, by rising stride. */
static int sorted_axes(const int64_t strides[3], const int extent[3], int order[3]) {
    int count = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (extent[axis] == 1 || strides[axis] == 0)
            continue;
        int at = count++;
        for (; at > 0 && lg_abs(strides[order[at - 1]]) > lg_abs(strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    return count;
}

/* At least `bytes`, keeping the global stride's place within a chunk. An even number of chunks would put
   neighbouring rows on the same banks. */
static int pitch_for(int bytes, int64_t stride, const lg_shared_tile *tile, bool spread) {
    const bool by_chunks = tile->method != LG_BY_ELEMENTS;
    if (tile->method == LG_BY_CHUNKS) /* a run is fetched in whole words, which must not reach the next run */
        bytes += (int)lg_max(4 - tile->pitch[0], 0);
    const int pitch = by_chunks ? bytes + (int)((stride - bytes) & (LG_CHUNK - 1)) : bytes;
    return !spread || pitch % BANK_CYCLE != 0 ? pitch : pitch + (by_chunks ? LG_CHUNK : (int)lg_max(tile->pitch[0], 4));
}

/* Whether the first `count` sorted axes leave no gap in global memory, even in a tile at the edge. */
static bool contiguous(const lg_shared_tile_request *request, const int64_t strides[3], const int order[3], int count) {
    int64_t bytes = lg_size_of(request->dtype);
    for (int i = 0; i < count; i++) {
        if (strides[order[i]] != bytes || (i > 0 && request->tiled_axes >> order[i - 1] & 1))
            return false;
        bytes *= request->extent[order[i]];
    }
    return true;
}

/* How many of the sorted axes form one contiguous run that is best left unpadded. */
static int axes_in_run(const lg_shared_tile_request *request, const int64_t strides[3], const int order[3], int count,
                       int *run_bytes) {
    int merged = 0;
    for (; merged < count && contiguous(request, strides, order, merged + 1); merged++) {
        /* Padding a short run costs more in room than its bank conflicts do in time. */
        const int pad_from = 1 << order[merged] == LG_MATRICES || lg_is_16_bit_float(request->dtype) ? 64 : 128;
        if (merged > 0 && *run_bytes % BANK_CYCLE == 0 && *run_bytes >= pad_from)
            break;
        *run_bytes *= request->extent[order[merged]];
    }
    return merged;
}

static bool runs_start_on_chunks(const lg_shared_tile_request *request, const int64_t strides[3], unsigned run_axes) {
    uint64_t bits = (uintptr_t)request->matrix->data;
    for (int axis = 0; axis < 3; axis++)
        bits |= (uint64_t)strides[axis] * (run_axes >> axis & 1 ? (uint64_t)request->extent[axis] : 1) *
                (request->extent[axis] > 1 || request->tiled_axes >> axis & 1);
    for (int axis = 1; axis < request->batch->axes; axis++)
        bits |= (uint64_t)(request->matrix->batch_strides[axis] * lg_size_of(request->dtype));
    return bits % LG_CHUNK == 0;
}

lg_shared_tile lg_plan_shared_tile(const lg_shared_tile_request *request, int *shared_bytes) {
    const int size = (int)lg_size_of(request->dtype);
    const int *extent = request->extent;
    const int64_t strides[3] = {request->matrix->row_stride * size, request->matrix->column_stride * size,
                                request->matrix->batch_strides[0] * size};
    int order[3] = {0};
    const int count = sorted_axes(strides, extent, order);
    int bytes = size;
    int merged = axes_in_run(request, strides, order, count, &bytes);

    lg_shared_tile tile = {.offset = *shared_bytes, .pitch = {size}, .stride = {size}};
    /* Narrow elements cannot be fetched one by one without waiting for each. */
    const bool by_chunks = merged > 0 && (bytes >= (size < 4 ? LG_CHUNK / 2 : BANK_CYCLE) || merged == count);
    const bool dense = contiguous(request, strides, order, count);
    tile.method = by_chunks ? LG_BY_CHUNKS : LG_BY_ELEMENTS;
    if (!by_chunks && count > 0) {
        merged = 1;
        tile.stride[0] = strides[order[0]];
    }
    for (int i = 0; i < merged; i++)
        tile.axes[0] |= (uint8_t)(1U << order[i]);
    if (by_chunks && runs_start_on_chunks(request, strides, tile.axes[0]))
        tile.method = dense ? LG_DENSE : LG_ALIGNED;
    bytes = size;
    int lines = 1;
    int run_bytes = size;
    for (int i = 0; i < count; i++) {
        const int axis = order[i];
        const int level = (int)lg_max(i - merged + 1, 0);
        if (level > 0) {
            tile.stride[level] = strides[axis];
            tile.pitch[level] = bytes = pitch_for(bytes, strides[axis], &tile, level == 1 || !dense);
        }
        tile.axes[level] |= (uint8_t)(1U << axis);
        tile.axis_pitch[axis] = bytes;
        bytes *= extent[axis];
        run_bytes = level == 0 ? bytes : run_bytes;
        lines = level == 1 ? extent[axis] : lines;
    }

    const int slack = tile.method == LG_BY_CHUNKS ? LG_CHUNK - size : 0;
    tile.units = lg_divisor_of(by_chunks ? lg_ceil_div(run_bytes + slack, LG_CHUNK) : run_bytes / size);
    tile.end = lg_end_of(request->batch, request->matrix, request->rows, request->columns, request->dtype);
    tile.lines = lg_divisor_of(lines);
    *shared_bytes += (int)lg_round_up(bytes + LG_CHUNK, LG_CHUNK);
    return tile;
}
