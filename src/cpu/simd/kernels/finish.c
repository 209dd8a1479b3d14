/* Widening inputs, and the epilogue of ops/gemm/epilogue.h a column at a time. */
#include "cpu/simd/kernels/kernels.h"
#include "ops/gemm/epilogue.h"

enum { LANES = VECTOR_BYTES / sizeof(float) };

SPECIALIZED void widen(linalg_dtype dtype, const char *source, int64_t stride, int64_t count, float *dense) {
    int64_t i = 0;
    for (; stride == 1 && i + LANES <= count; i += LANES)
        *(floats *)(dense + i) = lg_is_int8(dtype) ? __builtin_convertvector(load_bytes(dtype, source + i), floats)
                                                   : load_floats(dtype, source + i * lg_size_of(dtype));
    if (stride == 1 && i < count && lg_is_16_bit_float(dtype)) {
        store_floats(LINALG_F32, load_some_floats(dtype, source + i * lg_size_of(dtype), 1, count - i),
                     (char *)(dense + i), 1, count - i);
        return;
    }
    for (; i < count; i++)
        dense[i] = (float)lg_load(dtype, source, i * stride);
}

void lg_widen(linalg_dtype dtype, const char *source, int64_t stride, int64_t count, void *dense) {
    if (dtype == LINALG_F16)
        widen(LINALG_F16, source, stride, count, dense);
    else if (dtype == LINALG_BF16)
        widen(LINALG_BF16, source, stride, count, dense);
    else if (dtype == LINALG_I8)
        widen(LINALG_I8, source, stride, count, dense);
    else if (dtype == LINALG_U8)
        widen(LINALG_U8, source, stride, count, dense);
    else if (dtype == LINALG_F32)
        widen(LINALG_F32, source, stride, count, dense);
    else
        for (int64_t i = 0; i < count; i++)
            ((double *)dense)[i] = ((const double *)source)[i * stride];
}

SPECIALIZED void narrow(const lg_gemm *p, linalg_dtype dtype, const float *restrict values, int count,
                        char *restrict to, int64_t stride) {
    const float inverse_scale = lg_is_int8(dtype) ? 1 / p->epilogue.output.scale : 0;
    const int32_t zero_point = p->epilogue.output.zero_point;
    for (int i = 0; lg_is_int8(dtype) && i < count; i++)
        to[i * stride] = (char)lg_requantize(values[i], inverse_scale, zero_point, dtype);
    for (int i = 0; !lg_is_int8(dtype) && i < count; i += LANES)
        store_floats(dtype, *(const floats *)(values + i), to + i * stride * lg_size_of(dtype), stride, count - i);
}

SPECIALIZED void store_run(const lg_gemm *p, const float *values, int count, char *to, int64_t stride) {
    switch (p->output) {
    case LINALG_F16: narrow(p, LINALG_F16, values, count, to, stride); break;
    case LINALG_BF16: narrow(p, LINALG_BF16, values, count, to, stride); break;
    case LINALG_I8: narrow(p, LINALG_I8, values, count, to, stride); break;
    case LINALG_U8: narrow(p, LINALG_U8, values, count, to, stride); break;
    case LINALG_F32: narrow(p, LINALG_F32, values, count, to, stride); break;
    case LINALG_F64:
    case LINALG_I32: break; /* their sums are never floats */
    }
}

/* An operand's elements down a column, or `absent` if there is no such operand. */
static void load_run(const lg_gemm *p, int operand, lg_place at, int count, float absent, float *run) {
    const lg_matrix *x = &p->operand[operand];
    const linalg_dtype dtype = lg_operand_dtype(p, operand);
    const bool is_there = operand == LG_C || lg_has_vector(p, operand);
    if (is_there && x->row_stride != 0) {
        lg_widen(dtype, x->data + lg_element_offset(x, at.row, at.column) * lg_size_of(dtype), x->row_stride, count,
                 run);
        return;
    }
    const float value = is_there ? (float)lg_load(dtype, x->data, at.column * x->column_stride) : absent;
    for (int i = 0; i < count; i++)
        run[i] = value;
}

static void scale_and_add_bias(const lg_gemm *p, lg_place at, int count, const void *sums, float *restrict values) {
    const float alpha = (float)p->alpha;
    float scales[2][LG_FINISH_ROWS];
    load_run(p, LG_BIAS, at, count, 0, values);
    if (lg_has_int8_weights(p)) {
        const int side = lg_side_of_weights(p);
        load_run(p, LG_A_SCALES + side, at, count, p->epilogue.affine[side].scale, scales[side]);
        for (int i = 0; i < count; i++)
            scales[side][i] *= ((const float *)sums)[i];
        sums = scales[side];
    }
    if (!lg_sums_integers(p)) {
        for (int i = 0; i < count; i++)
            // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it does not follow vector stores
            values[i] += alpha * ((const float *)sums)[i];
        return;
    }
    for (int side = LG_A; side <= LG_B; side++)
        load_run(p, LG_A_SCALES + side, at, count, p->epilogue.affine[side].scale, scales[side]);
    for (int i = 0; i < count; i++)
        values[i] = lg_dequantize(((const int32_t *)sums)[i], scales[LG_A][i], scales[LG_B][i], alpha, values[i]);
}

static void finish_floats(const lg_gemm *p, lg_place at, int count, const void *sums, char *to) {
    float values[LG_FINISH_ROWS];
    float c[LG_FINISH_ROWS];
    const float beta = (float)p->beta;
    scale_and_add_bias(p, at, count, sums, values);
    if (beta != 0) {
        load_run(p, LG_C, at, count, 0, c);
        for (int i = 0; i < count; i++)
            values[i] = fmaf(beta, c[i], values[i]);
    }
    if (p->epilogue.activation == LINALG_RELU)
        for (int i = 0; i < count; i++)
            values[i] = lg_activate_float(LINALG_RELU, values[i]);
    else if (p->epilogue.activation != LINALG_NO_ACTIVATION)
        for (int i = 0; i < count; i++)
            values[i] = lg_activate_float(p->epilogue.activation, values[i]);
    if (p->d.row_stride == 1)
        store_run(p, values, count, to, 1);
    else
        store_run(p, values, count, to, p->d.row_stride);
}

/* Doubles and int32, which are stored as they were summed. */
static void finish_exactly(const lg_gemm *p, lg_place at, int count, const void *sums, char *to) {
    const int64_t size = lg_size_of(p->output);
    for (int i = 0; i < count; i++, at.row++)
        lg_finish(p, lg_load(p->output, sums, i), at, to + i * p->d.row_stride * size);
}

/* alpha * sums + beta * c, rounded as with a bias of zero. */
SPECIALIZED void finish_column(linalg_dtype dtype, const lg_gemm *p, const void *sums, const char *c, int64_t c_step,
                               char *d, int64_t d_step) {
    const int64_t m = p->m;
    const double alpha = p->alpha;
    const double beta = p->beta;
    if (dtype == LINALG_F64) {
#pragma omp simd
        for (int64_t i = 0; i < m; i++) {
            const double product = alpha * ((const double *)sums)[i] + 0;
            ((double *)d)[i * d_step] = c ? fma(beta, ((const double *)c)[i * c_step], product) : product;
        }
    } else if (dtype == LINALG_I32 && !c) { /* the bits pass unchanged */
        for (int64_t i = 0; i < m; i += LANES)
            store_floats(LINALG_F32, *(const floats *)((const float *)sums + i), d + i * d_step * 4, d_step, m - i);
    } else if (dtype == LINALG_I32) {
#pragma omp simd
        for (int64_t i = 0; i < m; i++)
            ((uint32_t *)d)[i * d_step] = ((const uint32_t *)sums)[i] + ((const uint32_t *)c)[i * c_step];
    } else {
        for (int64_t i = 0; i < m; i += LANES) {
            floats values = (float)alpha * *(const floats *)((const float *)sums + i) + 0;
            if (c)
                values =
                    add_products_of_floats(values, (float)beta - (floats){0},
                                           load_some_floats(dtype, c + i * c_step * lg_size_of(dtype), c_step, m - i));
            store_floats(dtype, values, d + i * d_step * lg_size_of(dtype), d_step, m - i);
        }
    }
}

SPECIALIZED void finish_plainly(linalg_dtype dtype, const lg_gemm *p, const char *sums, int64_t pitch) {
    const int64_t size = lg_size_of(dtype);
    for (int64_t column = 0; column < p->n; column++, sums += pitch * lg_max(size, 4)) {
        const char *c = p->beta != 0 ? p->c.data + column * p->c.column_stride * size : NULL;
        char *d = p->d.data + column * p->d.column_stride * size;
        if (p->d.row_stride == 1 && !c)
            finish_column(dtype, p, sums, NULL, 0, d, 1);
        else if (p->d.row_stride == 1 && p->c.row_stride == 1)
            finish_column(dtype, p, sums, c, 1, d, 1);
        else
            finish_column(dtype, p, sums, c, p->c.row_stride, d, p->d.row_stride);
    }
}

void lg_finish_sums(const lg_gemm *piece, void *sums, int64_t pitch) {
    const lg_gemm *p = piece;
    if (!lg_has_epilogue(p) && !lg_has_int8_weights(p)) {
        switch (p->output) {
        case LINALG_F16: finish_plainly(LINALG_F16, p, sums, pitch); break;
        case LINALG_BF16: finish_plainly(LINALG_BF16, p, sums, pitch); break;
        case LINALG_F32: finish_plainly(LINALG_F32, p, sums, pitch); break;
        case LINALG_F64: finish_plainly(LINALG_F64, p, sums, pitch); break;
        case LINALG_I32: finish_plainly(LINALG_I32, p, sums, pitch); break;
        case LINALG_I8:
        case LINALG_U8: break; /* they have an epilogue */
        }
        return;
    }
    const int64_t sum_size = lg_size_of(lg_compute_dtype(p->input));
    for (int64_t column = 0; column < p->n; column++)
        for (int64_t row = 0; row < p->m; row += LG_FINISH_ROWS)
            (p->output == LINALG_F64 || p->output == LINALG_I32 ? finish_exactly : finish_floats)(
                p, (lg_place){0, row, column}, (int)lg_min(LG_FINISH_ROWS, p->m - row),
                (char *)sums + (column * pitch + row) * sum_size,
                p->d.data + lg_element_offset(&p->d, row, column) * lg_size_of(p->output));
}
