/* Copies the operands that cuBLAS would refuse or be slow on into aligned panels, and leaves the product to it.
   Its fast half kernels need every line to start and end on a 16-byte boundary, so panels are padded with zeros. */
#include "core/error.h"
#include "core/run.h"
#include "gpu/copy.h"
#include "gpu/cost.h"
#include "gpu/device.h"

#include <limits.h>
#include <string.h>

enum { A, B, D, OPERANDS };
enum { VENDOR_ALIGNMENT = 16, CACHE_LINE = 128, LONG_LINE = 1024, PANEL_GRANULE = 256 };

/* Where the contents of a buffer came from. */
typedef struct {
    const char *source;
    int64_t rows, columns, count;
} held_panel;

typedef struct {
    const lg_gemm *problem;
    bool staged[OPERANDS];
    int64_t m_multiple, k_multiple;
    lg_piece_size panel;
    int64_t workspace;
    lg_plan inner;

    linalg_context *ctx;
    char *buffer[OPERANDS];
    held_panel holds[OPERANDS];
} restaging;

static lg_matrices operand_of(const lg_gemm *p, int which, lg_piece_size size) {
    const lg_matrix *matrix = which == A ? &p->a : which == B ? &p->b : &p->d;
    return (lg_matrices){matrix, which == B ? size.k : size.m, which == A ? size.k : size.n,
                         matrix->batch_strides[0] != 0 ? size.batch : 1, which == D ? p->output : p->input};
}

static lg_piece_size padded(const restaging *r, lg_piece_size size) {
    return (lg_piece_size){lg_round_up(size.m, r->m_multiple), size.n, lg_round_up(size.k, r->k_multiple), size.batch};
}

static bool offends(const restaging *r, int which) {
    const lg_gemm *p = r->problem;
    const lg_matrices x = operand_of(p, which, lg_whole_piece(p));
    const lg_blas_matrix form = lg_as_blas_matrix(x.matrix, x.rows, x.columns);
    if (!form.valid || (which == D && form.transposed) || x.matrix->batch_strides[0] < 0 ||
        form.leading * lg_size_of(p->output) > INT_MAX)
        return true;
    return r->m_multiple > 1 &&
           (lg_line_alignment(&p->batch, x.matrix, x.dtype) < VENDOR_ALIGNMENT ||
            (which != B && p->m % r->m_multiple != 0) || (which != D && p->k % r->k_multiple != 0));
}

static bool lies_by_rows(const lg_matrix *matrix) {
    return lg_abs(matrix->column_stride) < lg_abs(matrix->row_stride);
}

/* In the source's orientation, so that the copy moves whole lines. Long lines start on cache lines. */
static lg_matrix panel_layout(lg_matrices x, int which, int64_t *bytes) {
    const bool by_rows = which != D && lies_by_rows(x.matrix);
    const int64_t size = lg_size_of(x.dtype);
    const int64_t line_bytes = (by_rows ? x.columns : x.rows) * size;
    const int64_t pitch = lg_round_up(line_bytes, line_bytes > LONG_LINE ? CACHE_LINE : VENDOR_ALIGNMENT) / size;
    const int64_t matrix_elements = pitch * (by_rows ? x.rows : x.columns);
    *bytes = lg_scratch_size(matrix_elements * x.count * size);
    return (lg_matrix){.row_stride = by_rows ? pitch : 1,
                       .column_stride = by_rows ? 1 : pitch,
                       .batch_strides = {x.count > 1 ? matrix_elements : 0}};
}

static int64_t buffer_bytes(const restaging *r, int which, lg_piece_size size) {
    int64_t bytes = 0;
    if (r->staged[which])
        panel_layout(operand_of(r->problem, which, padded(r, size)), which, &bytes);
    return bytes;
}

static double scratch_bytes(const void *state, lg_piece_size size) {
    const restaging *r = state;
    return (double)(r->workspace + buffer_bytes(r, A, size) + buffer_bytes(r, B, size) + buffer_bytes(r, D, size));
}

/* `piece` as cuBLAS will see it. */
static lg_gemm staged_problem(const restaging *r, const lg_gemm *piece) {
    lg_gemm staged = *piece;
    const lg_piece_size size = padded(r, lg_whole_piece(piece));
    staged.m = size.m;
    staged.k = size.k;
    lg_matrix *matrices[OPERANDS] = {&staged.a, &staged.b, &staged.d};
    for (int which = 0; which < OPERANDS; which++)
        if (r->staged[which]) {
            int64_t bytes = 0;
            *matrices[which] = panel_layout(operand_of(piece, which, size), which, &bytes);
            matrices[which]->data = r->buffer[which];
        }
    if (r->staged[D])
        staged.c = staged.d;
    staged.scratch_cap = r->workspace;
    return staged;
}

static bool is_vendors(const lg_route *route) {
    return route->vendor;
}

static const char *arrange(const lg_gemm *p, const lg_target *target, restaging *r) {
    if (p->k == 0)
        return LG_NO_PRODUCT;
    const int64_t wanted = lg_cublas_workspace_bytes(target->gpu.architecture);
    const int64_t multiple = lg_is_half(p->input) && (target->abilities & LG_HALF_TENSOR_CORES)
                                 ? VENDOR_ALIGNMENT / lg_size_of(p->input)
                                 : 1;
    *r = (restaging){.problem = p,
                     .m_multiple = multiple,
                     .k_multiple = lies_by_rows(&p->a) || !lies_by_rows(&p->b) ? multiple : 1,
                     .panel = lg_whole_piece(p),
                     .workspace = wanted <= p->scratch_cap / 4 ? wanted : lg_cublas_scalars_bytes(p, target)};
    for (int which = 0; which < OPERANDS; which++)
        r->staged[which] = offends(r, which);
    if (!r->staged[A] && !r->staged[B] && !r->staged[D])
        return "cuBLAS takes every operand well where it lies";
    if (!lg_fit_pieces(&r->panel, PANEL_GRANULE, p->scratch_cap, scratch_bytes, r))
        return "the smallest panels exceed the scratch cap";

    lg_gemm first = *p;
    first.m = r->panel.m;
    first.n = r->panel.n;
    first.batch = (lg_batch){1, {r->panel.batch}};
    first = staged_problem(r, &first);
    r->inner = lg_plan_among(&first, target, is_vendors);
    return r->inner.route ? NULL : "no cuBLAS route takes the panels";
}

static lg_estimate estimate(const lg_gemm *p, const lg_target *target) {
    restaging r;
    const char *refusal = arrange(p, target, &r);
    if (refusal)
        return lg_refuse(refusal);
    const double panels = lg_piece_count(p, r.panel);
    const double copies[OPERANDS] = {r.panel.m < p->m ? panels : panels / (double)lg_ceil_div(p->n, r.panel.n),
                                     panels / (double)lg_ceil_div(p->m, r.panel.m), p->beta != 0 ? 2 * panels : panels};
    double seconds = panels * r.inner.estimate.seconds;
    for (int which = 0; which < OPERANDS; which++)
        if (r.staged[which])
            seconds += copies[which] *
                       (LG_LAUNCH_SECONDS + lg_memory_seconds(target, 2.0 * (double)buffer_bytes(&r, which, r.panel)));
    return (lg_estimate){.seconds = lg_with_margin(target, seconds), .scratch = (int64_t)scratch_bytes(&r, r.panel)};
}

/* Neighbouring panels often share an input. */
static linalg_status stage_input(restaging *r, const lg_gemm *piece, const lg_gemm *staged, int which) {
    const lg_matrices x = operand_of(piece, which, lg_whole_piece(piece));
    const held_panel wanted = {x.matrix->data, x.rows, x.columns, x.count};
    if (!r->staged[which] || memcmp(&r->holds[which], &wanted, sizeof wanted) == 0)
        return LINALG_OK;
    r->holds[which] = wanted;
    return lg_copy_matrices(r->ctx, operand_of(staged, which, lg_whole_piece(staged)), x);
}

static linalg_status multiply_panel(void *state, const lg_gemm *piece) {
    restaging *r = state;
    lg_gemm staged = staged_problem(r, piece);
    const lg_matrices panel = {&staged.d, staged.m, staged.n, piece->batch.shape[0], piece->output};
    LG_TRY(stage_input(r, piece, &staged, A));
    LG_TRY(stage_input(r, piece, &staged, B));
    if (r->staged[D] && piece->beta != 0)
        LG_TRY(lg_copy_matrices(r->ctx, panel, (lg_matrices){&piece->c, piece->m, piece->n, panel.count, panel.dtype}));
    LG_TRY(lg_run_route(r->ctx, &r->inner, &staged));
    if (r->staged[D])
        LG_TRY(lg_copy_matrices(r->ctx, (lg_matrices){&piece->d, piece->m, piece->n, panel.count, panel.dtype}, panel));
    return LINALG_OK;
}

static linalg_status run(linalg_context *ctx, const lg_gemm *problem) {
    restaging r;
    const char *refusal = arrange(problem, &ctx->target, &r);
    if (refusal)
        return LG_FAIL(LINALG_UNSUPPORTED, "%s", refusal);
    r.ctx = ctx;
    LG_TRY(lg_scratch_reserve(ctx, (int64_t)scratch_bytes(&r, r.panel)));
    for (int which = 0; which < OPERANDS; which++)
        LG_TRY(lg_scratch_take(ctx, buffer_bytes(&r, which, r.panel), &r.buffer[which]));
    return lg_for_each_piece(problem, r.panel, multiply_panel, &r);
}

const lg_route lg_gpu_restage = {.name = "restage",
                                 .summary = "copies misaligned or oddly strided operands into panels for cuBLAS",
                                 .dtypes = LG_REALS,
                                 .estimate = estimate,
                                 .run = run};
