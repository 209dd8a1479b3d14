/* Reads the rows of A or the columns of B (`lines`) along k, in units: one floating-point element, or a pair of
   8-bit ones less their zero point. */
#ifndef LG_CPU_SIMD_KERNELS_LINES_H
#define LG_CPU_SIMD_KERNELS_LINES_H

#include "cpu/simd/kernels/shuffles.h"
#include "ops/gemm/epilogue.h"

enum { TERMS_PER_VECTOR = LANES * TERMS_PER_UNIT };

/* A, or the transpose of B. */
typedef struct {
    const lg_gemm *problem;
    int side;
    linalg_dtype dtype;
    const char *data;
    int64_t line_stride, depth_stride; /* in elements */
    int64_t extent; /* the elements from `data` on that may be read, whether or not they belong to it */
} lines;

/* Or the compiler loads the vector again for each use, and runs out of load slots. */
SPECIALIZED units in_register(units vector) {
#ifdef X86
    __asm__("" : "+v"(vector));
#endif
    return vector;
}

static lines lines_of(const lg_gemm *p, int side) {
    lines x = side == LG_A ? (lines){p, side, p->input, p->a.data, p->a.row_stride, p->a.column_stride}
                           : (lines){p, side, p->b_input, p->b.data, p->b.column_stride, p->b.row_stride};
    x.extent =
        lg_max(((side == LG_A ? p->m : p->n) - 1) * x.line_stride, 0) + lg_max((p->k - 1) * x.depth_stride, 0) + 1;
    return x;
}

SPECIALIZED bool may_read(const lines *x, int64_t line, int64_t depth, int64_t elements) {
    return line * x->line_stride + depth * x->depth_stride + elements <= x->extent;
}

/* The rest become zero. */
SPECIALIZED units first_terms(units vector, int64_t terms) {
    static const int64_t ones_then_zeros[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    const char *zeros = (const char *)(ones_then_zeros + 8);
    return (units)((ints)vector & *(const ints *)(zeros - terms * UNIT_BYTES / TERMS_PER_UNIT));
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
    if (x->depth_stride == 1 && may_read(x, line, depth, TERMS_PER_VECTOR))
        return first_terms(load_units(dtype, address_in(dtype, x, line, depth), zero_point),
                           lg_max(x->problem->k - depth, 0));
    units gathered = {0};
    for (int lane = 0; lane < LANES; lane++)
        gathered[lane] = unit_at(dtype, x, line, depth + (int64_t)lane * TERMS_PER_UNIT, zero_point);
    return gathered;
}

/* B's columns from `first` on, each rounded up to whole vectors. */
SPECIALIZED void copy_lines(linalg_dtype dtype, const lines *given, int64_t first, int64_t depth, int64_t count,
                            unit *to, int64_t pitch) {
    const lines x = *given; /* so that the stores cannot alias it */
    for (int64_t line = first, end = x.problem->n; line < end; line++) {
        const int zero_point = zero_point_of(&x, line);
        for (int64_t i = 0; i < count; i += LANES)
            *(units *)(to + line * pitch + i) = vector_at(dtype, &x, line, depth + i * TERMS_PER_UNIT, zero_point);
    }
}

/* One unit of each of `LANES` rows of an MN-major operand. */
SPECIALIZED units units_across(linalg_dtype dtype, const lines *x, int64_t first, int64_t depth,
                               const int *zero_points) {
    if (TERMS_PER_UNIT == 1)
        return load_units(dtype, address_in(dtype, x, first, depth), 0);
    const words low = (words)(load_bytes(dtype, address_in(dtype, x, first, depth)) - *(const ints *)zero_points);
    const words high =
        depth + 1 < x->problem->k
            ? (words)(load_bytes(dtype, address_in(dtype, x, first, depth + 1)) - *(const ints *)zero_points)
            : (words){0};
    return (units)((low & 0xffff) | high << 16);
}

/* Of a K-major operand. Rows from `end` on repeat the last. */
SPECIALIZED void turn_square(linalg_dtype dtype, const lines *x, int64_t first, int64_t end, int64_t depth,
                             const int *zero_points, units square[LANES]) {
    const char *line = address_in(dtype, x, first, depth);
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) {
        square[lane] = load_units(dtype, line, zero_points[lane]);
        line += first + lane + 1 < end ? x->line_stride * lg_size_of(dtype) : 0;
    }
    transpose(square);
}

/* `LANES` rows from `first`, as `count` vectors across them, `pitch` apart. Those from `end` on hold anything. */
SPECIALIZED void copy_across(linalg_dtype dtype, const lines *x, int64_t first, int64_t end, int64_t depth,
                             int64_t count, unit *to, int64_t pitch) {
    const int64_t k = x->problem->k;
    const int64_t last = lg_min(first + LANES, end) - 1;
    int zero_points[LANES] = {0};
    for (int lane = 0; TERMS_PER_UNIT > 1 && first + lane <= last; lane++)
        zero_points[lane] = zero_point_of(x, first + lane);
    int64_t i = 0;
    for (; x->line_stride == 1 && x->depth_stride >= 0 && i < count &&
           may_read(x, first, lg_min(depth + (i + 1) * TERMS_PER_UNIT, k) - 1, LANES);
         i++)
        *(units *)(to + i * pitch) = units_across(dtype, x, first, depth + i * TERMS_PER_UNIT, zero_points);
    for (; x->depth_stride == 1 && x->line_stride >= 0 && first + 2 <= last && i < count &&
           may_read(x, last, depth + i * TERMS_PER_UNIT, TERMS_PER_VECTOR);
         i += LANES) {
        units square[LANES];
        turn_square(dtype, x, first, end, depth + i * TERMS_PER_UNIT, zero_points, square);
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            if (i + lane < count)
                *(units *)(to + (i + lane) * pitch) = square[lane];
        if (i + LANES >= count && depth + count * TERMS_PER_UNIT > k) /* half of the last pair is past the end */
            *(words *)(to + (count - 1) * pitch) &= 0xffff;
    }
    for (; i < count; i++) {
        *(units *)(to + i * pitch) = (units){0};
        for (int lane = 0; first + lane <= last; lane++)
            to[i * pitch + lane] = unit_at(dtype, x, first + lane, depth + i * TERMS_PER_UNIT, zero_points[lane]);
    }
}

static void read_lines(const lines *x, int64_t first, int64_t depth, int64_t count, unit *to, int64_t pitch) {
    WITH_INPUT_DTYPE(x->dtype, copy_lines, x, first, depth, count, to, pitch);
}

static void read_across(const lines *x, int64_t first, int64_t end, int64_t depth, int64_t count, unit *to,
                        int64_t pitch) {
    WITH_INPUT_DTYPE(x->dtype, copy_across, x, first, end, depth, count, to, pitch);
}

#endif
