#include "gpu/solve/common/matrix_copy.h"

void lg_plan_matrix_copy(lg_matrix_copy *copy, linalg_dtype dtype, int threads, bool aligned) {
    lg_matrix_copy *s = copy;
    const int64_t size = lg_size_of(dtype);
    const int64_t strides = ((s->lines > 1 ? s->line_stride : 0) | s->matrix_stride | s->length) * size;
    s->across = s->lines > 1 && s->length > 1 && lg_abs(s->line_stride) < lg_abs(s->element_stride);
    s->by_chunks = aligned && size >= 4 && s->element_stride == 1 && !s->across && !s->leaves_rest &&
                   ((uintptr_t)s->data | (uint64_t)strides) % LG_CHUNK == 0;
    const int64_t along = s->by_chunks ? s->padded_length / (LG_CHUNK / size)
                          : s->across  ? lg_round_up(s->padded_length, 4)
                                       : s->padded_length;
    s->inner = lg_divisor_of(lg_max(s->across ? s->padded_lines : along, 1));
    s->units = lg_divisor_of(lg_max(along * s->padded_lines, 1));
    s->groups = (int)lg_max(threads / s->units.value, 1);
}
