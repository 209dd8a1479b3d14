#include "gpu/kernels/box.h"

enum { BANK_CYCLE = 2 * LG_CHUNK };

/* The axes along which the box has more than one distinct element, by rising stride. */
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

/* At least `bytes`, keeping the global stride's place within a chunk, and never an even number of chunks, which
   would put neighbouring lines on the same banks. */
static int pitch_for(int bytes, int64_t stride, const lg_box *box) {
    const int pitch = box->by_chunks ? bytes + (int)((stride - bytes) & (LG_CHUNK - 1)) : bytes;
    return pitch % BANK_CYCLE != 0 ? pitch : pitch + (box->by_chunks ? LG_CHUNK : (int)lg_max(box->pitch[0], 4));
}

/* How many of the sorted axes form one contiguous run that is best left unpadded. */
static int axes_in_run(const lg_box_request *request, const int64_t strides[3], const int order[3], int count,
                       int *run_bytes) {
    int merged = 0;
    for (; merged < count && strides[order[merged]] == *run_bytes; merged++) {
        const bool wants_padding = *run_bytes % BANK_CYCLE == 0 && *run_bytes >= request->pad_from;
        if (merged > 0 && (wants_padding || request->tiled_axes >> order[merged - 1] & 1))
            break;
        *run_bytes *= request->extent[order[merged]];
    }
    return merged;
}

static bool runs_start_on_chunks(const lg_box_request *request, const int64_t strides[3], unsigned run_axes) {
    uint64_t bits = (uintptr_t)request->matrix->data;
    for (int axis = 0; axis < 3; axis++)
        bits |= (uint64_t)strides[axis] * (run_axes >> axis & 1 ? (uint64_t)request->extent[axis] : 1) *
                (request->extent[axis] > 1 || request->tiled_axes >> axis & 1);
    for (int axis = 1; axis < request->batch->axes; axis++)
        bits |= (uint64_t)(request->matrix->batch_strides[axis] * lg_size_of(request->dtype));
    return bits % LG_CHUNK == 0;
}

lg_box lg_plan_box(const lg_box_request *request, int *shared_bytes) {
    const int size = (int)lg_size_of(request->dtype);
    const int *extent = request->extent;
    const int64_t strides[3] = {request->matrix->row_stride * size, request->matrix->column_stride * size,
                                request->matrix->batch_strides[0] * size};
    int order[3];
    const int count = sorted_axes(strides, extent, order);
    int bytes = size;
    int merged = axes_in_run(request, strides, order, count, &bytes);

    lg_box box = {.offset = *shared_bytes, .pitch = {size}, .stride = {size}};
    box.by_chunks = merged > 0 && (bytes >= BANK_CYCLE || merged == count);
    if (!box.by_chunks && count > 0) {
        merged = 1;
        box.stride[0] = strides[order[0]];
    }
    bytes = size;
    int lines = 1;
    int run_bytes = size;
    for (int i = 0; i < count; i++) {
        const int axis = order[i];
        const int level = (int)lg_max(i - merged + 1, 0);
        if (level > 0) {
            box.stride[level] = strides[axis];
            box.pitch[level] = bytes = pitch_for(bytes, strides[axis], &box);
        }
        box.axes[level] |= 1U << axis;
        box.axis_pitch[axis] = bytes;
        bytes *= extent[axis];
        run_bytes = level == 0 ? bytes : run_bytes;
        lines = level == 1 ? extent[axis] : lines;
    }

    const int slack = runs_start_on_chunks(request, strides, box.axes[0]) ? 0 : LG_CHUNK - size;
    box.units = lg_divisor_of(box.by_chunks ? lg_ceil_div(run_bytes + slack, LG_CHUNK) : run_bytes / size);
    box.lines = lg_divisor_of(lines);
    *shared_bytes += (int)lg_round_up(bytes + LG_CHUNK, LG_CHUNK);
    return box;
}
