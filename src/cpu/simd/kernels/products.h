/* The blocked and few-rows kernels, for the kind of sum that the including file has defined.
   Each stretch of k is summed from zero and then added to the rest, so that a large term cannot swallow a long tail of
   small ones. */
#ifndef LG_CPU_SIMD_KERNELS_PRODUCTS_H
#define LG_CPU_SIMD_KERNELS_PRODUCTS_H

#include "cpu/simd/isa.h"
#include "cpu/simd/kernels/lines.h"

enum {
    TILE_VECTORS = 2,
    TILE_ROWS = TILE_VECTORS * LANES,
    TILE_COLUMNS = REGISTERS == 32 ? 12 : 6,
    DOT_ROWS = 4,
    DOT_GROUPS = 4,
    DOT_COLUMNS = REGISTERS == 32 ? 6 : 3,
    DOT_DEPTH = 1024, /* units, so that the rows stay in the first-level cache while the columns pass */
    SWEEP_DEPTH = 8,  /* rows or columns read side by side */
    SWEEP_STRETCH = 512,
    CACHE_LINE = 64
};

/* Calls function(count, ...) with a constant count, which is from 1 to `most`. */
#define COUNT_CASE(count, most, function, ...)                                                                         \
    case count: function((count) < (most) ? (count) : (most), __VA_ARGS__); break;
// clang-format off
#define WITH_COUNT(count, most, ...) \
    switch (count) { \
    COUNT_CASE(1, most, __VA_ARGS__) \
    COUNT_CASE(2, most, __VA_ARGS__) \
    COUNT_CASE(3, most, __VA_ARGS__) \
    COUNT_CASE(4, most, __VA_ARGS__) \
    COUNT_CASE(5, most, __VA_ARGS__) \
    COUNT_CASE(6, most, __VA_ARGS__) \
    default: COUNT_CASE(12, most, __VA_ARGS__) \
    }
// clang-format on

/* The next count of columns that has a kernel. */
static int next_columns(int64_t left, int most) {
    return (int)(left >= most ? most : lg_min(left, 6));
}

/* Returns the end. */
SPECIALIZED const char *prefetch(const char *from, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i += CACHE_LINE)
        __builtin_prefetch(from + i);
    return from + bytes;
}

/* The few-rows kernels read several rows or columns side by side. AMD's cores are up to a third faster if software
   prefetches them one after another. Intel's follow them by themselves, and are as much slower for it. */
static bool gains_from_prefetching(void) {
#ifdef X86
    return __builtin_cpu_is("amd");
#else
    return false;
#endif
}

typedef struct {
    const char *a; /* a tile's rows are contiguous */
    int64_t a_step;
    const unit *b;
    int64_t b_step, b_pitch; /* from one k, and from one column, to the next */
    int64_t count;
    unit *sums;
    int64_t pitch;
    bool first;
    const char *upcoming; /* as many bytes as it reads are prefetched from here; may be NULL */
} tile;

SPECIALIZED void add_outer_products(int columns, linalg_dtype dtype, bool prefetches, const tile *t) {
    units sums[TILE_COLUMNS][TILE_VECTORS];
    UNROLLED
    for (int i = 0; i < columns * TILE_VECTORS; i++)
        sums[i / TILE_VECTORS][i % TILE_VECTORS] = (units){0};
    const char *a = t->a;
    const unit *b = t->b;
    const char *upcoming = t->upcoming;
#pragma GCC unroll 2
    for (int64_t left = t->count; left > 0; left--, a += t->a_step, b += t->b_step) {
        const units rows[TILE_VECTORS] = {load_units(dtype, a, 0), load_units(dtype, a + LANES * lg_size_of(dtype), 0)};
        if (prefetches && upcoming)
            upcoming = prefetch(upcoming, TILE_ROWS * lg_size_of(dtype));
        UNROLLED
        for (int i = 0; i < columns * TILE_VECTORS; i++)
            sums[i / TILE_VECTORS][i % TILE_VECTORS] =
                add_products(sums[i / TILE_VECTORS][i % TILE_VECTORS], rows[i % TILE_VECTORS],
                             b[i / TILE_VECTORS * t->b_pitch] - (units){0});
    }
    UNROLLED
    for (int i = 0; i < columns * TILE_VECTORS; i++) {
        units *total = (units *)(t->sums + i / TILE_VECTORS * t->pitch) + i % TILE_VECTORS;
        *total = sums[i / TILE_VECTORS][i % TILE_VECTORS] + (t->first ? (units){0} : *total);
    }
}

SPECIALIZED void add_to_all_columns(linalg_dtype dtype, bool prefetches, tile t, int64_t n) {
    for (int columns = 0; n > 0; n -= columns, t.b += columns * t.b_pitch, t.sums += columns * t.pitch) {
        /* A narrow last tile would wait on its own sums. */
        columns = next_columns(n > TILE_COLUMNS && n < 2 * TILE_COLUMNS - 2 ? (n + 1) / 2 : n, TILE_COLUMNS);
        WITH_COUNT(columns, TILE_COLUMNS, add_outer_products, dtype, prefetches, &t)
    }
}

/* Each column is a run along k, a constant distance from the next, so that the kernel needs no register for each. */
enum { PACKED_PITCH = LG_BLOCK_DEPTH + CACHE_LINE / sizeof(unit) };

static void pack_columns(const lines *b, int64_t depth, int64_t count, unit *packed) {
    int64_t column = 0;
    if (TERMS_PER_UNIT == 1 && b->line_stride == 1) { /* read along the columns, and turn each square over */
        const lg_gemm across = {.k = b->problem->n};
        const lines turned = {&across, LG_A, b->dtype, b->data, b->depth_stride, 1, b->extent};
        column = b->problem->n;
        for (int64_t i = 0; i < count; i += LANES)
            read_across(&turned, depth + i, depth + count, 0, column, packed + i, PACKED_PITCH);
    }
    read_lines(b, column, depth, count, packed, PACKED_PITCH);
}

void KERNEL(blocked, KIND)(const lg_gemm *piece, char *scratch) {
    const lines a = lines_of(piece, LG_A);
    const lines b = lines_of(piece, LG_B);
    const int64_t pitch = lg_round_up(piece->m, TILE_ROWS) + CACHE_LINE / (int64_t)sizeof(unit);
    unit *panel = (unit *)scratch;
    unit *packed = panel + (int64_t)TILE_ROWS * LG_BLOCK_DEPTH;
    unit *sums = packed + piece->n * PACKED_PITCH;
    for (int64_t depth = 0; depth < piece->k; depth += (int64_t)LG_BLOCK_DEPTH * TERMS_PER_UNIT) {
        const int64_t count = lg_min(LG_BLOCK_DEPTH, lg_ceil_div(piece->k - depth, TERMS_PER_UNIT));
        pack_columns(&b, depth, count, packed);
        for (int64_t row = 0; row < piece->m; row += TILE_ROWS) {
            for (int64_t i = 0; i < TILE_ROWS; i += LANES)
                read_across(&a, row + i, piece->m, depth, count, panel + i, TILE_ROWS);
            add_to_all_columns(UNIT_DTYPE, false,
                               (tile){(const char *)panel, sizeof(unit) * TILE_ROWS, packed, 1, PACKED_PITCH, count,
                                      sums + row, pitch, depth == 0},
                               piece->n);
        }
    }
    lg_finish_sums(piece, sums, pitch);
}

/* A is contiguous down its columns: a few of them at a time pass along all the sums. */
SPECIALIZED void sweep_columns(linalg_dtype dtype, const lines *a, int64_t first, const unit *b, int64_t b_pitch,
                               unit *sums, int64_t pitch) {
    const lg_gemm *p = a->problem;
    for (int64_t depth = first; depth < lg_min(first + SWEEP_STRETCH, p->k); depth += SWEEP_DEPTH) {
        tile t = {NULL,          a->depth_stride * lg_size_of(dtype), b + depth, 1,
                  b_pitch,       lg_min(SWEEP_DEPTH, p->k - depth),   sums,      pitch,
                  depth == first};
        int64_t next_line = depth + SWEEP_DEPTH;
        int64_t next_row = 0;
        for (int64_t row = 0; row < p->m; row += TILE_ROWS, t.sums += TILE_ROWS) {
            unit panel[SWEEP_DEPTH * TILE_ROWS];
            t.a = address_in(dtype, a, row, depth);
            t.upcoming = gains_from_prefetching() ? address_in(dtype, a, next_row, next_line) : NULL;
            next_row += (int64_t)SWEEP_DEPTH * TILE_ROWS;
            next_line += next_row >= p->m;
            next_row *= next_row < p->m;
            if (row + TILE_ROWS <= p->m) {
                add_to_all_columns(dtype, true, t, p->n);
                continue;
            }

            for (int64_t i = 0; i < TILE_ROWS; i += LANES)
                read_across(a, row + i, p->m, depth, t.count, panel + i, TILE_ROWS);
            tile copied = t;
            copied.a = (const char *)panel;
            copied.a_step = sizeof(unit) * TILE_ROWS;
            add_to_all_columns(UNIT_DTYPE, false, copied, p->n);
        }
    }
}

typedef struct {
    const char *rows[DOT_ROWS];
    int zero_points[DOT_ROWS];
    const char *upcoming; /* the next rows, of which it prefetches `pace` vectors at each step */
    int pace;
    const unit *b;
    int64_t b_pitch, count;
    units (*sums)[DOT_ROWS];
} dots;

SPECIALIZED void add_dot_products(int columns, linalg_dtype dtype, const dots *t) {
    units sums[DOT_COLUMNS][DOT_ROWS];
    UNROLLED
    for (int j = 0; j < columns; j++)
        UNROLLED
    for (int i = 0; i < DOT_ROWS; i++)
        sums[j][i] = (units){0};
    const int64_t vector_bytes = TERMS_PER_VECTOR * lg_size_of(dtype);
    for (int64_t at = 0; at < t->count; at += LANES) {
        const int64_t offset = at * TERMS_PER_UNIT * lg_size_of(dtype);
        units b[DOT_COLUMNS];
        if (t->pace > 0)
            prefetch(t->upcoming + offset * t->pace, 2 * vector_bytes);
        if (t->pace > 2)
            prefetch(t->upcoming + offset * t->pace + 2 * vector_bytes, 2 * vector_bytes);
        UNROLLED
        for (int j = 0; j < columns; j++)
            b[j] = *(const units *)(t->b + j * t->b_pitch + at);
        UNROLLED
        for (int i = 0; i < DOT_ROWS; i++) {
            const units a = in_register(load_units(dtype, t->rows[i] + offset, t->zero_points[i]));
            UNROLLED
            for (int j = 0; j < columns; j++)
                sums[j][i] = add_products(sums[j][i], a, b[j]);
        }
    }
    UNROLLED
    for (int j = 0; j < columns; j++)
        UNROLLED
    for (int i = 0; i < DOT_ROWS; i++)
        t->sums[j][i] += sums[j][i];
}

SPECIALIZED unit sum_of_lanes(units vector) {
    UNROLLED
    for (int round = 1; round < LANES; round *= 2)
        vector = SHUFFLE(vector, vector, INTERLEAVED(0)) + SHUFFLE(vector, vector, INTERLEAVED(LANES / 2));
    return vector[0];
}

/* A lone last column would wait on its loads. */
static int next_dot_columns(int64_t left) {
    return left == DOT_COLUMNS + 1 ? (DOT_COLUMNS + 1) / 2 : next_columns(left, DOT_COLUMNS);
}

/* The sums of a few rows from `first`, of which those past the end repeat the last. */
typedef struct {
    units sums[LG_FEW_ROWS][DOT_ROWS];
    int64_t rows[DOT_ROWS];
    int zero_points[DOT_ROWS];
} dot_group;

/* Begins with what is left of k after `whole` units. */
SPECIALIZED void begin_group(linalg_dtype dtype, const lines *a, int64_t first, const unit *b, int64_t b_pitch,
                             int64_t whole, dot_group *group) {
    const lg_gemm *p = a->problem;
    const bool ragged = whole * TERMS_PER_UNIT < p->k;
    for (int i = 0; i < DOT_ROWS; i++) {
        group->rows[i] = lg_min(first + i, p->m - 1);
        group->zero_points[i] = zero_point_of(a, group->rows[i]);
        const units tail =
            ragged ? vector_at(dtype, a, group->rows[i], whole * TERMS_PER_UNIT, group->zero_points[i]) : (units){0};
        for (int64_t j = 0; j < p->n; j++)
            group->sums[j][i] =
                ragged ? add_products((units){0}, tail, *(const units *)(b + j * b_pitch + whole)) : tail;
    }
}

/* A is K-major. The groups of rows from `first` share each stretch of B while it is in the nearest cache. */
SPECIALIZED void dot_rows(linalg_dtype dtype, const lines *a, int64_t first, const unit *b, int64_t b_pitch, unit *sums,
                          int64_t pitch) {
    const lg_gemm *p = a->problem;
    const int64_t whole = p->k / TERMS_PER_VECTOR * LANES;
    const int64_t count = lg_min(DOT_GROUPS, lg_ceil_div(p->m - first, DOT_ROWS));
    const int64_t passes = lg_ceil_div(p->n, DOT_COLUMNS);
    const bool prefetches = gains_from_prefetching() && a->line_stride > 0 && a->line_stride < 2 * p->k;
    dot_group groups[DOT_GROUPS];
    dots t = {.upcoming = address_in(dtype, a, first + (int64_t)DOT_GROUPS * DOT_ROWS, 0), .b_pitch = b_pitch};
    for (int64_t g = 0; g < count; g++)
        begin_group(dtype, a, first + g * DOT_ROWS, b, b_pitch, whole, &groups[g]);
    for (int64_t at = 0; at < whole; at += DOT_DEPTH)
        for (dot_group *group = groups; group < groups + count; group++) {
            t.count = lg_min(DOT_DEPTH, whole - at);
            for (int i = 0; i < DOT_ROWS; i++) {
                t.rows[i] = address_in(dtype, a, group->rows[i], at * TERMS_PER_UNIT);
                t.zero_points[i] = group->zero_points[i];
            }
            for (int column = 0, columns = 0, pass = 0; column < p->n; column += columns, pass++) {
                columns = next_dot_columns(p->n - column);
                t.pace = prefetches ? (int)((DOT_ROWS + passes - 1 - pass % passes) / passes) : 0;
                t.b = b + column * b_pitch + at;
                t.sums = group->sums + column;
                WITH_COUNT(columns, DOT_COLUMNS, add_dot_products, dtype, &t)
                t.upcoming += t.pace * t.count * TERMS_PER_UNIT * lg_size_of(dtype);
            }
        }
    for (int64_t j = 0; j < p->n; j++)
        for (int64_t i = 0; i < count * DOT_ROWS; i++)
            sums[j * pitch + first + i] = sum_of_lanes(groups[i / DOT_ROWS].sums[j][i % DOT_ROWS]);
}

void KERNEL(few_rows, KIND)(const lg_gemm *piece, char *scratch) {
    const lines a = lines_of(piece, LG_A);
    const lines b = lines_of(piece, LG_B);
    const int64_t count = lg_ceil_div(piece->k, TERMS_PER_UNIT);
    const int64_t b_pitch = lg_round_up(count, LANES) + CACHE_LINE / (int64_t)sizeof(unit);
    const int64_t pitch = lg_round_up(piece->m, TILE_ROWS) + CACHE_LINE / (int64_t)sizeof(unit);
    unit *columns = (unit *)scratch;
    unit *sums = columns + piece->n * b_pitch;
    read_lines(&b, 0, 0, count, columns, b_pitch);
    if (a.depth_stride == 1)
        for (int64_t row = 0; row < piece->m; row += (int64_t)DOT_GROUPS * DOT_ROWS)
            WITH_INPUT_DTYPE(a.dtype, dot_rows, &a, row, columns, b_pitch, sums, pitch);
    for (int64_t first = 0; a.depth_stride != 1 && TERMS_PER_UNIT == 1 && first < piece->k; first += SWEEP_STRETCH) {
        unit *stretch = first > 0 ? sums + piece->n * pitch : sums;
        WITH_INPUT_DTYPE(a.dtype, sweep_columns, &a, first, columns, b_pitch, stretch, pitch);
        for (int64_t column = 0; first > 0 && column < piece->n; column++)
            for (int64_t row = 0; row < piece->m; row += LANES)
                *(units *)(sums + column * pitch + row) += *(const units *)(stretch + column * pitch + row);
    }
    lg_finish_sums(piece, sums, pitch);
}

#endif
