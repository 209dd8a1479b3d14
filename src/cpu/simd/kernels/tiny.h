/* The kernel for tiny products, and for those with a very short k. 8-bit inputs are summed as floats. A column is
   one or two vectors of the greatest width that fits it; the second ends where the column does and overlaps the
   first, so nothing is masked. Included after products.h. */
#ifndef LG_CPU_SIMD_KERNELS_TINY_H
#define LG_CPU_SIMD_KERNELS_TINY_H

#include "cpu/simd/isa.h"
#include "ops/gemm/pieces.h"

/* Strides are in elements. A's and D's columns are contiguous. C is D, if it is read. */
typedef struct {
    const unit *a, *b;
    unit *d;
    int64_t a_column, a_matrix, b_row, b_column, b_matrix, d_column, d_matrix;
    int64_t second; /* where the second vector starts */
    int64_t k, matrices;
    unit alpha, beta;
} tiny_batch;

#define DEFINE_TINY_KERNEL(bytes)                                                                                      \
    SPECIALIZED void tiny_columns_##bytes(int columns, int vectors, const tiny_batch *given) {                         \
        typedef VECTOR_OF(unit, bytes) part;                                                                           \
        tiny_batch t = *given;                                                                                         \
        for (; t.matrices > 0; t.matrices--, t.a += t.a_matrix, t.b += t.b_matrix, t.d += t.d_matrix) {                \
            part sums[2 * LG_TINY_COLUMNS];                                                                            \
            const unit *a = t.a;                                                                                       \
            const unit *b = t.b;                                                                                       \
            UNROLLED for (int i = 0; i < columns * vectors; i++) sums[i] =                                             \
                *(const part *)(a + i % vectors * t.second) * b[i / vectors * t.b_column];                             \
            for (int64_t left = t.k - 1; left > 0; left--) {                                                           \
                a += t.a_column;                                                                                       \
                b += t.b_row;                                                                                          \
                UNROLLED for (int i = 0; i < columns * vectors; i++) sums[i] +=                                        \
                    *(const part *)(a + i % vectors * t.second) * b[i / vectors * t.b_column];                         \
            }                                                                                                          \
            if (t.alpha != 1)                                                                                          \
                UNROLLED for (int i = 0; i < columns * vectors; i++) sums[i] *= t.alpha;                               \
            if (t.beta != 0)                                                                                           \
                UNROLLED for (int i = 0; i < columns * vectors; i++) sums[i] +=                                        \
                    t.beta * *(const part *)(t.d + i / vectors * t.d_column + i % vectors * t.second);                 \
            UNROLLED for (int i = 0; i < columns * vectors; i++) *                                                     \
                (part *)(t.d + i / vectors * t.d_column + i % vectors * t.second) = sums[i];                           \
        }                                                                                                              \
    }                                                                                                                  \
    static void tiny_##bytes(int columns, const tiny_batch *t) {                                                       \
        if (t->second == 0) {                                                                                          \
            WITH_COUNT(columns, LG_TINY_COLUMNS, tiny_columns_##bytes, 1, t)                                           \
        } else {                                                                                                       \
            WITH_COUNT(columns, LG_TINY_COLUMNS, tiny_columns_##bytes, 2, t)                                           \
        }                                                                                                              \
    }

/* Passes over more of an operand than this would leave the hardware's prefetcher idle. */
enum { BYTES_AT_ONCE = 1024, BUFFER_UNITS = LG_TINY_BUFFER / UNIT_BYTES };

#if UNIT_BYTES == 4
DEFINE_TINY_KERNEL(4)
#else
#define tiny_4 tiny_8
#endif
DEFINE_TINY_KERNEL(8)
DEFINE_TINY_KERNEL(16)
#if VECTOR_BYTES >= 32
DEFINE_TINY_KERNEL(32)
#else
#define tiny_32 tiny_16
#endif
#if VECTOR_BYTES >= 64
DEFINE_TINY_KERNEL(64)
#else
#define tiny_64 tiny_32
#endif

static void (*const by_width[])(int columns, const tiny_batch *t) = {tiny_4, tiny_8, tiny_16, tiny_32, tiny_64};

static void prefetch_matrices(const tiny_batch *t, int64_t m, int64_t n, int64_t first, int64_t count) {
    prefetch((const char *)(t->a + first * t->a_matrix), count * lg_min(t->a_matrix, m * t->k) * UNIT_BYTES);
    prefetch((const char *)(t->b + first * t->b_matrix), count * lg_min(t->b_matrix, n * t->k) * UNIT_BYTES);
    prefetch((const char *)(t->d + first * t->d_matrix), count * lg_min(t->d_matrix, m * n) * UNIT_BYTES);
}

static void multiply_in_place(tiny_batch t, int64_t m, int64_t n) {
    const int64_t total = t.matrices;
    const int64_t at_once = n <= LG_TINY_COLUMNS && m <= 2 * (int64_t)LANES
                                ? total
                                : lg_max(BYTES_AT_ONCE / (lg_max(m, n) * t.k * UNIT_BYTES), 1);
    for (int64_t matrix = 0; matrix < total; matrix += at_once) {
        if (matrix + 3 * at_once <= total && lg_max(m, n) <= LG_TINY_SIDE) /* the hardware follows larger ones */
            prefetch_matrices(&t, m, n, matrix + 2 * at_once, at_once);
        for (int64_t row = 0, rows = 0; row < m; row += rows) {
            rows = lg_min(m - row, 2 * (int64_t)LANES);
            const int64_t width = lg_min(LANES, (int64_t)1 << (63 - __builtin_clzll((unsigned long long)rows)));

            for (int64_t column = 0, columns = 0; column < n; column += columns) {
                columns = n - column > LG_TINY_COLUMNS && n - column < 2 * (int64_t)LG_TINY_COLUMNS
                              ? (n - column + 1) / 2
                              : lg_min(n - column, LG_TINY_COLUMNS);
                tiny_batch part = t;
                part.a += matrix * t.a_matrix + row;
                part.b += matrix * t.b_matrix + column * t.b_column;
                part.d += matrix * t.d_matrix + column * t.d_column + row;
                part.second = rows - width;
                part.matrices = lg_min(at_once, total - matrix);
                by_width[__builtin_ctzll((unsigned long long)width * UNIT_BYTES / 4)]((int)columns, &part);
            }
        }
    }
}

/* Returns the operand as units, with contiguous columns if `by_columns`: where it lies, or in `buffer`. */
static lg_matrix as_units(const lg_matrix *x, linalg_dtype dtype, int64_t rows, int64_t columns, int64_t matrices,
                          bool by_columns, unit *buffer) {
    const int64_t size = lg_size_of(dtype);
    const bool dense_by_rows = (columns == 1 || x->column_stride == 1) && (rows == 1 || x->row_stride == columns);
    const bool dense_by_columns = (rows == 1 || x->row_stride == 1) && (columns == 1 || x->column_stride == rows);
    const bool dense = (matrices == 1 || x->batch_strides[0] == rows * columns) && (dense_by_rows || dense_by_columns);
    unit widened[BUFFER_UNITS];
    lg_matrix source = *x;
    if (dtype != UNIT_DTYPE && dense) {
        source.data = (char *)(by_columns && x->row_stride != 1 ? widened : buffer);
        lg_widen(dtype, x->data, 1, rows * columns * matrices, source.data);
        dtype = UNIT_DTYPE;
    }
    if (dtype == UNIT_DTYPE && (!by_columns || x->row_stride == 1))
        return source;
    unit *to = buffer;
    for (int64_t matrix = 0; matrix < matrices; matrix++)
        for (int64_t column = 0; column < columns; column++, to += rows) {
            const int64_t first = matrix * x->batch_strides[0] + column * x->column_stride;
            if (dtype != UNIT_DTYPE)
                lg_widen(dtype, source.data + first * size, x->row_stride, rows, to);
            for (int64_t row = 0; dtype == UNIT_DTYPE && row < rows; row++)
                to[row] = ((const unit *)source.data)[first + row * x->row_stride];
        }
    return (lg_matrix){(char *)buffer, 1, rows, {rows * columns}};
}

static tiny_batch batch_of(const lg_matrix *a, const lg_matrix *b, const lg_matrix *d, const lg_gemm *p, unit alpha,
                           unit beta) {
    return (tiny_batch){(const unit *)a->data,
                        (const unit *)b->data,
                        (unit *)d->data,
                        a->column_stride,
                        a->batch_strides[0],
                        b->row_stride,
                        b->column_stride,
                        b->batch_strides[0],
                        d->column_stride,
                        d->batch_strides[0],
                        0,
                        p->k,
                        p->batch.shape[0],
                        alpha,
                        beta};
}

static bool stores_directly(const lg_gemm *p) {
    return p->output == UNIT_DTYPE && !lg_is_int8(p->input) && p->d.row_stride == 1 && !lg_has_epilogue(p) &&
           (p->beta == 0 || lg_gemm_in_place(p));
}

static linalg_status finish_matrices(void *state, const lg_gemm *p) {
    unit **sums = state;
    lg_finish_sums(p, *sums, p->m);
    *sums += p->m * p->n;
    return LINALG_OK;
}

static linalg_status multiply_through_buffers(void *state, const lg_gemm *p) {
    (void)state;
    unit buffers[3][BUFFER_UNITS + LANES];
    const lg_matrix a = as_units(&p->a, p->input, p->m, p->k, p->batch.shape[0], true, buffers[0]);
    const lg_matrix b = as_units(&p->b, p->b_input, p->k, p->n, p->batch.shape[0], false, buffers[1]);
    if (stores_directly(p)) {
        multiply_in_place(batch_of(&a, &b, &p->d, p, (unit)p->alpha, (unit)p->beta), p->m, p->n);
        return LINALG_OK;
    }
    unit *sums = buffers[2];
    multiply_in_place(batch_of(&a, &b, &(lg_matrix){(char *)sums, 1, p->m, {p->m * p->n}}, p, 1, 0), p->m, p->n);
    for (int64_t i = 0; lg_is_int8(p->input) && i < p->m * p->n * p->batch.shape[0]; i += LANES)
        *(ints *)(sums + i) = __builtin_convertvector(*(const floats *)(sums + i), ints);
    const bool dense = p->d.row_stride == 1 && (p->n == 1 || p->d.column_stride == p->m) &&
                       (p->batch.shape[0] == 1 || p->d.batch_strides[0] == p->m * p->n);
    if (!dense || p->vectors || !lg_gemm_in_place(p))
        return lg_for_each_piece(p, (lg_piece_size){p->m, p->n, p->k, 1}, finish_matrices, &sums);
    lg_gemm one_column = *p;
    one_column.m *= p->n * p->batch.shape[0];
    one_column.n = 1;
    one_column.c.row_stride = 1;
    return finish_matrices(&sums, &one_column);
}

// NOLINTNEXTLINE(readability-non-const-parameter): every kernel has this signature
void KERNEL(tiny, KIND)(const lg_gemm *piece, char *scratch) {
    (void)scratch;
    const lg_gemm *p = piece;
    if (p->input == UNIT_DTYPE && p->a.row_stride == 1 && stores_directly(p)) {
        multiply_in_place(batch_of(&p->a, &p->b, &p->d, p, (unit)p->alpha, (unit)p->beta), p->m, p->n);
        return;
    }
    const int64_t rows = lg_min(p->m, BUFFER_UNITS / lg_max(p->k, lg_min(p->n, LG_TINY_COLUMNS)) / 8 * 8);
    const int64_t columns = lg_min(p->n, BUFFER_UNITS / lg_max(rows, p->k));
    const int64_t largest = lg_max(lg_max(rows, columns) * p->k, rows * columns);
    lg_for_each_piece(p, (lg_piece_size){rows, columns, p->k, BUFFER_UNITS / largest}, multiply_through_buffers, NULL);
}

#endif
