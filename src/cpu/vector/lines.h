/* Reads an operand's lines along k as units: one real, or a pair of bytes less their zero point. */
#ifndef LG_VECTOR_LINES_H
#define LG_VECTOR_LINES_H

#include "cpu/vector/shuffles.h"

enum { TERMS_PER_VECTOR = LANES * TERMS_PER_UNIT };

/* A, or the transpose of B. */
typedef struct {
    const lg_problem *problem;
    int side;
    linalg_dtype dtype;
    const char *data;
    int64_t line_stride, depth_stride; /* in elements */
} lines;

/* Or the compiler loads the vector again for each use, and runs out of load slots. */
SPECIALIZED units in_register(units vector) {
#ifdef X86
    __asm__("" : "+v"(vector));
#endif
    return vector;
}

static lines lines_of(const lg_problem *p, int side) {
    return side == LG_A ? (lines){p, side, p->input, p->a.data, p->a.row_stride, p->a.column_stride}
                        : (lines){p, side, p->b_input, p->b.data, p->b.column_stride, p->b.row_stride};
}

SPECIALIZED const char *address_in(linalg_dtype dtype, const lines *x, int64_t line, int64_t depth) {
    return x->data + (line * x->line_stride + depth * x->depth_stride) * lg_size_of(dtype);
}

SPECIALIZED int zero_point_of(const lines *x, int64_t line) {
    return TERMS_PER_UNIT == 1
               ? 0
               : lg_zero_point_at(x->problem, x->side,
                                  (lg_place){0, x->side == LG_A ? line : 0, x->side == LG_A ? 0 : line});
}

/* Zero past the end of k. */
SPECIALIZED unit unit_at(linalg_dtype dtype, const lines *x, int64_t line, int64_t depth, int zero_point) {
    if (TERMS_PER_UNIT == 1)
        return depth < x->problem->k ? (unit)lg_load(dtype, address_in(dtype, x, line, depth), 0) : 0;
    uint32_t pair = 0;
    for (int i = 0; i < 2 && depth + i < x->problem->k; i++)
        pair |= (uint32_t)(uint16_t)((int)lg_load(dtype, address_in(dtype, x, line, depth + i), 0) - zero_point)
                << 16 * i;
    return (unit)(int32_t)pair;
}

SPECIALIZED units vector_at(linalg_dtype dtype, const lines *x, int64_t line, int64_t depth, int zero_point) {
    if (x->depth_stride == 1 && depth + TERMS_PER_VECTOR <= x->problem->k)
        return load_units(dtype, address_in(dtype, x, line, depth), zero_point);
    units gathered = {0};
    for (int lane = 0; lane < LANES; lane++)
        gathered[lane] = unit_at(dtype, x, line, depth + (int64_t)lane * TERMS_PER_UNIT, zero_point);
    return gathered;
}

/* Rounded up to whole vectors. */
SPECIALIZED void copy_line(linalg_dtype dtype, const lines *x, int64_t line, int64_t depth, int64_t count, unit *to) {
    const int zero_point = zero_point_of(x, line);
    for (int64_t i = 0; i < count; i += LANES)
        *(units *)(to + i) = vector_at(dtype, x, line, depth + i * TERMS_PER_UNIT, zero_point);
}

/* `LANES` lines from `first`, of which those from `end` on are zero, as `count` vectors across them, `pitch` apart. */
SPECIALIZED void copy_across(linalg_dtype dtype, const lines *x, int64_t first, int64_t end, int64_t depth,
                             int64_t count, unit *to, int64_t pitch) {
    if (TERMS_PER_UNIT == 1 && x->line_stride == 1 && first + LANES <= end) {
        for (int64_t i = 0; i < count; i++)
            *(units *)(to + i * pitch) = load_units(dtype, address_in(dtype, x, first, depth + i), 0);
        return;
    }
    int zero_points[LANES];
    for (int lane = 0; lane < LANES; lane++)
        zero_points[lane] = first + lane < end ? zero_point_of(x, first + lane) : 0;
    int64_t i = 0;
    for (; x->depth_stride == 1 && first + LANES <= end && i + LANES <= count &&
           depth + (i + LANES) * TERMS_PER_UNIT <= x->problem->k;
         i += LANES) {
        units square[LANES];
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            square[lane] =
                load_units(dtype, address_in(dtype, x, first + lane, depth + i * TERMS_PER_UNIT), zero_points[lane]);
        transpose(square);
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            *(units *)(to + (i + lane) * pitch) = square[lane];
    }
    for (; i < count; i++) {
        *(units *)(to + i * pitch) = (units){0};
        for (int lane = 0; lane < lg_min(LANES, end - first); lane++)
            to[i * pitch + lane] = unit_at(dtype, x, first + lane, depth + i * TERMS_PER_UNIT, zero_points[lane]);
    }
}

static void read_line(const lines *x, int64_t line, int64_t depth, int64_t count, unit *to) {
    WITH_DTYPE(x->dtype, copy_line, x, line, depth, count, to);
}

static void read_across(const lines *x, int64_t first, int64_t end, int64_t depth, int64_t count, unit *to,
                        int64_t pitch) {
    WITH_DTYPE(x->dtype, copy_across, x, first, end, depth, count, to, pitch);
}

#endif
