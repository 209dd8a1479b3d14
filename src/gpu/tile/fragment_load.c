#include "gpu/tile/fragment_load.h"

#include "gpu/runtime/launcher.h"

static bool is_short(int64_t stride) {
    return stride >= 0 && stride <= INT32_MAX / LG_CHUNK;
}

lg_fragment_source lg_plan_fragment_loads(const lg_matrix *matrix, linalg_dtype dtype, int64_t lines, int64_t depth,
                                          int64_t count, int fragment_rows) {
    const int64_t size = lg_size_of(dtype);
    lg_fragment_source x = {.data = matrix->data,
                            .line_stride = lines > 1 ? matrix->row_stride * size : 0,
                            .depth_stride = depth > 1 ? matrix->column_stride * size : 0,
                            .matrix_stride = count > 1 ? matrix->batch_strides[0] * size : 0};
    const bool along = x.depth_stride == size && is_short(x.line_stride);
    if (!along && !(x.line_stride == size && is_short(x.depth_stride)))
        return x;
    x.runs = along ? LG_K_MAJOR : LG_MN_MAJOR;
    x.run_stride = (int)(along ? x.line_stride : x.depth_stride);
    const int64_t bytes = along ? LG_CHUNK : fragment_rows * size;
    const uint64_t starts = (uintptr_t)x.data | (uint64_t)(x.matrix_stride | x.run_stride);
    x.aligned = bytes >= 4 && starts % (uint64_t)lg_min(bytes, LG_CHUNK) == 0;
    x.last_run = lg_end_of(&(lg_batch){1, {count}}, matrix, lines, depth, dtype) -
                 (x.aligned ? bytes : 4 * LG_WORDS_IN_RUN(bytes, size));
    return x;
}
