/* What CBLAS cannot take (half, bfloat16, odd strides), gathered into panels that it can. A panel of sums stays in
   the compute dtype over the whole of k, and is rounded once. */
#include "core/context.h"
#include "core/epilogue.h"
#include "core/error.h"
#include "core/pieces.h"
#include "cpu/blas.h"
#include "half/convert.h"

/* Wide enough that widening is small beside the product, shallow enough that the panels stay in cache. */
enum { PANEL_SIDE = 1024, PANEL_DEPTH = 256, SMALLEST_SIDE = 8 };

typedef struct {
    char *a, *b, *sums;
    int64_t depth;
} panels;

static int64_t panel_bytes(const lg_gemm *p, int64_t rows, int64_t columns) {
    return lg_scratch_size(rows * columns * lg_size_of(lg_compute_dtype(p->input)));
}

static double scratch_bytes(const void *problem, lg_piece_size size) {
    return (double)(panel_bytes(problem, size.m, size.k) + panel_bytes(problem, size.k, size.n) +
                    panel_bytes(problem, size.m, size.n));
}

static bool choose_size(const lg_gemm *p, lg_piece_size *size) {
    *size = (lg_piece_size){lg_min(p->m, PANEL_SIDE), lg_min(p->n, PANEL_SIDE), lg_min(p->k, PANEL_DEPTH), 1};
    return lg_fit_pieces(size, SMALLEST_SIDE, p->scratch_cap, scratch_bytes, p);
}

static lg_estimate estimate(const lg_gemm *p, const lg_target *target) {
    (void)target;
    lg_piece_size size;
    if (p->k == 0)
        return lg_refuse(LG_NO_PRODUCT);
    if (!choose_size(p, &size))
        return lg_refuse("the smallest panels exceed the scratch cap");
    const double gathering = 1e-7 * (double)lg_batch_count(&p->batch) + lg_gemm_bytes(p) / 5e9;
    return (lg_estimate){.seconds = lg_cblas_seconds(p) + gathering, .scratch = (int64_t)scratch_bytes(p, size)};
}

static lg_matrix gather_columns(lg_matrix source, int64_t rows, int64_t columns, linalg_dtype dtype, char *panel) {
    for (int64_t column = 0; column < columns; column++)
        lg_widen(dtype, source.data + column * source.column_stride * lg_size_of(dtype), source.row_stride, rows,
                 panel + column * rows * lg_size_of(lg_compute_dtype(dtype)));
    return (lg_matrix){.data = panel, .row_stride = 1, .column_stride = rows};
}

/* Keeps the source's orientation, so that it is read in order. */
static lg_matrix gather(lg_matrix source, int64_t rows, int64_t columns, linalg_dtype dtype, char *panel) {
    if (lg_abs(source.row_stride) <= lg_abs(source.column_stride))
        return gather_columns(source, rows, columns, dtype, panel);
    const lg_matrix gathered = gather_columns(lg_transposed(source), columns, rows, dtype, panel);
    return lg_transposed(gathered);
}

static linalg_status multiply_piece(void *state, const lg_gemm *piece) {
    const panels *panel = state;
    lg_gemm step = *piece;
    step.input = step.output = lg_compute_dtype(piece->input);
    step.d = (lg_matrix){.data = panel->sums, .row_stride = 1, .column_stride = piece->m};
    const bool has_epilogue = lg_has_epilogue(piece);
    if (has_epilogue) {
        step.alpha = 1;
        step.beta = 0;
    }
    if (step.beta != 0)
        gather_columns(piece->c, piece->m, piece->n, piece->output, panel->sums);

    for (int64_t depth = 0; depth < piece->k; depth += panel->depth) {
        lg_matrix a = piece->a;
        lg_matrix b = piece->b;
        a.data += depth * a.column_stride * lg_size_of(piece->input);
        b.data += depth * b.row_stride * lg_size_of(piece->input);
        step.k = lg_min(panel->depth, piece->k - depth);
        step.a = gather(a, step.m, step.k, piece->input, panel->a);
        step.b = gather(b, step.k, step.n, piece->input, panel->b);
        lg_cblas_gemm(&step);
        step.beta = 1;
    }

    const int64_t size = lg_size_of(piece->output);
    for (int64_t column = 0; column < piece->n; column++) {
        const char *sums = panel->sums + column * piece->m * lg_size_of(step.output);
        char *outputs = piece->d.data + column * piece->d.column_stride * size;
        if (!has_epilogue)
            lg_narrow(piece->output, sums, piece->m, outputs, piece->d.row_stride);
        for (int64_t row = 0; has_epilogue && row < piece->m; row++)
            lg_finish(piece, lg_load(step.output, sums, row), (lg_place){0, row, column},
                      outputs + row * piece->d.row_stride * size);
    }
    return LINALG_OK;
}

static linalg_status run(linalg_context *ctx, const lg_gemm *p) {
    lg_piece_size size;
    choose_size(p, &size);
    panels panel = {.depth = size.k};
    LG_TRY(lg_scratch_take(ctx, (int64_t)scratch_bytes(p, size), &panel.a));
    panel.b = panel.a + panel_bytes(p, size.m, size.k);
    panel.sums = panel.b + panel_bytes(p, size.k, size.n);
    size.k = p->k;
    return lg_for_each_piece(p, size, multiply_piece, &panel);
}

const lg_route lg_cpu_panels = {.name = "panels",
                                .summary = "widens or gathers panels of the operands, then calls CBLAS",
                                .dtypes = LG_REALS,
                                .fuses = true,
                                .estimate = estimate,
                                .run = run};
