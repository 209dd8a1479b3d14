#include "gpu/gemm/restage/staging.h"

#include <math.h>

#include "gpu/gemm/restage/epilogue_kernel.h"
#include "gpu/runtime/device.h"
#include "gpu/tile/column_kernels.h"
#include "gpu/tile/copy.h"
#include "ops/gemm/pieces.h"
#include "plan/run.h"
#include "runtime/context.h"

#include <string.h>

enum { PANELS = 3, CACHE_LINE = 128, LONG_LINE = 1024, PANEL_GRANULE = 256 };
static const lg_operand staged_operands[PANELS] = {LG_A, LG_B, LG_D};

/* Where the contents of a buffer came from. */
typedef struct {
    const char *source;
    int64_t rows, columns, count;
} held_panel;

typedef struct {
    lg_staging how;
    const lg_gemm *problem;
    lg_piece_size panel;

    linalg_context *ctx;
    lg_plan inner;
    char *buffer[LG_D + 1];
    held_panel holds[2];
} stager;

static bool is_staged(const lg_staging *how, lg_operand which) {
    return which == LG_D ? how->stage_d || how->finish : how->stage[which];
}

static lg_matrices operand_of(const lg_gemm *p, lg_operand which, lg_piece_size size) {
    const lg_matrix *matrix = &p->operand[which];
    return (lg_matrices){matrix, which == LG_B ? size.k : size.m, which == LG_A ? size.k : size.n,
                         matrix->batch_strides[0] != 0 ? size.batch : 1, lg_operand_dtype(p, which)};
}

static lg_piece_size padded(const lg_staging *how, lg_piece_size size) {
    return (lg_piece_size){lg_round_up(size.m, how->m_multiple), lg_round_up(size.n, lg_max(how->n_multiple, 1)),
                           lg_round_up(size.k, how->k_multiple), size.batch};
}

/* 8-bit operands become K-major, as the tensor cores need. The rest keep their layout, so that the copy is not a
   transposition. A long leading dimension is padded to whole cache lines. */
static lg_matrix panel_layout(const stager *s, const lg_gemm *p, lg_operand which, lg_piece_size size, int64_t *bytes) {
    const lg_matrices x = operand_of(p, which, padded(&s->how, size));
    const bool by_rows = which != LG_D && (lg_is_int8(x.dtype) ? which == LG_A : lg_lies_by_rows(x.matrix));
    const int64_t element_bytes = lg_size_of(which == LG_D && s->how.finish ? lg_compute_dtype(p->input) : x.dtype);
    const int64_t line_bytes = (by_rows ? x.columns : x.rows) * element_bytes;
    const int64_t pitch = lg_round_up(line_bytes, line_bytes > LONG_LINE ? CACHE_LINE : LG_CHUNK) / element_bytes;
    const int64_t matrix_elements = pitch * (by_rows ? x.rows : x.columns);
    *bytes = lg_scratch_size(matrix_elements * x.count * element_bytes);
    return (lg_matrix){s->buffer[which], by_rows ? pitch : 1, by_rows ? 1 : pitch, {x.count > 1 ? matrix_elements : 0}};
}

static int64_t buffer_bytes(const stager *s, lg_operand which, lg_piece_size size) {
    int64_t bytes = 0;
    if (is_staged(&s->how, which))
        panel_layout(s, s->problem, which, size, &bytes);
    return bytes;
}

static double scratch_bytes(const void *state, lg_piece_size size) {
    const stager *s = state;
    return (double)(s->how.inner_scratch + buffer_bytes(s, LG_A, size) + buffer_bytes(s, LG_B, size) +
                    buffer_bytes(s, LG_D, size));
}

/* `piece` as the inner route will see it. */
static lg_gemm staged_problem(const stager *s, const lg_gemm *piece) {
    lg_gemm staged = *piece;
    const lg_piece_size size = padded(&s->how, lg_whole_piece(piece));
    int64_t bytes = 0;
    staged.m = size.m;
    staged.n = size.n;
    staged.k = size.k;
    staged.scratch_cap = s->how.inner_scratch;
    for (int i = 0; i < PANELS; i++)
        if (is_staged(&s->how, staged_operands[i]))
            staged.operand[staged_operands[i]] =
                panel_layout(s, piece, staged_operands[i], lg_whole_piece(piece), &bytes);
    if (is_staged(&s->how, LG_D))
        staged.c = staged.d;
    if (s->how.finish) {
        staged.output = lg_compute_dtype(piece->input);
        staged.alpha = 1;
        staged.beta = 0;
        staged.epilogue = (lg_epilogue){0};
        staged.vectors = 0;
    }
    return staged;
}

static bool shrink_to_cap(stager *s) {
    s->panel = lg_whole_piece(s->problem);
    return lg_fit_pieces(&s->panel, PANEL_GRANULE, s->problem->scratch_cap, scratch_bytes, s);
}

/* Outputs (i, j) and (j, i) of a square must be summed alike, though they fall into different panels. Without scratch
   memory our tiles do not split k, and cuBLAS picks one kernel for panels that are all padded to one size. */
static bool fit_panels(stager *s) {
    const lg_gemm *p = s->problem;
    const bool fits = shrink_to_cap(s);
    if (!fits || p->m != p->n || lg_min(s->panel.m, s->panel.n) == p->m || lg_is_int8(p->input))
        return fits;
    if (!s->how.calls_cublas) {
        s->how.inner_scratch = 0;
        return true;
    }
    s->how.stage[LG_A] = s->how.stage[LG_B] = s->how.stage_d = true;
    if (!shrink_to_cap(s))
        return false;
    s->how.m_multiple = lg_round_up(s->panel.m, s->how.m_multiple);
    s->how.n_multiple = s->panel.n;
    return true;
}

/* INT8 is gathered by warps, which may be mostly idle. A panel that L2 cannot hold is read from memory again. */
static void count_copies(const stager *s, lg_operand which, double times, lg_work *w) {
    enum { CACHED_BYTES = 24 << 20 };
    const lg_matrices x = operand_of(s->problem, which, s->panel);
    const double bytes = (double)buffer_bytes(s, which, s->panel);
    const double gathered = (double)lg_round_up(s->panel.k, LG_GATHER_WARP_BYTES) * (double)x.count *
                            (double)lg_round_up(which == LG_A ? x.rows : x.columns, LG_GATHER_WARP_COLUMNS);
    w->launches += times;
    w->pass_bytes += times * bytes;
    w->bytes += times * fmax(bytes - CACHED_BYTES, 0);
    w->misaligned_bytes += lg_is_int8(x.dtype) && which != LG_D ? times * gathered : 0;
    w->stored_bytes += which == LG_D && s->how.finish ? times * bytes : 0;
}

const char *lg_propose_staging(const lg_staging *how, const lg_gemm *problem, int variant, lg_search *search) {
    const lg_gemm *p = problem;
    stager s = {.how = *how, .problem = p};
    if (!fit_panels(&s))
        return "the smallest panels exceed the scratch cap";
    lg_gemm first = *p;
    first.m = s.panel.m;
    first.n = s.panel.n;
    first.batch = (lg_batch){1, {s.panel.batch}};
    first = staged_problem(&s, &first);
    const lg_plan inner = lg_plan_among(&first.head, search->target, how->inner);
    if (!inner.route)
        return "no route takes the panels";

    const double panels = lg_piece_count(p, s.panel);
    const double copies[PANELS] = {s.panel.m < p->m ? panels : panels / (double)lg_ceil_div(p->n, s.panel.n),
                                   panels / (double)lg_ceil_div(p->m, s.panel.m),
                                   how->finish || p->beta != 0 ? 2 * panels : panels};
    lg_work work = {0};
    for (int i = 0; i < PANELS; i++)
        if (is_staged(&s.how, staged_operands[i]))
            count_copies(&s, staged_operands[i], copies[i], &work);
    lg_add_inner_call(&work, &inner.estimate, panels);
    lg_offer(search,
             (lg_estimate){.variant = variant,
                           .detail = lg_plan_as_detail(&inner),
                           .scratch = (int64_t)scratch_bytes(&s, s.panel)},
             &work);
    return NULL;
}

/* Neighbouring panels often share an input. */
static linalg_status stage_input(stager *s, const lg_gemm *piece, const lg_gemm *staged, lg_operand which) {
    const lg_matrices from = operand_of(piece, which, lg_whole_piece(piece));
    const held_panel wanted = {from.matrix->data, from.rows, from.columns, from.count};
    if (!s->how.stage[which] || memcmp(&s->holds[which], &wanted, sizeof wanted) == 0)
        return LINALG_OK;
    s->holds[which] = wanted;
    const lg_matrices to = operand_of(staged, which, lg_whole_piece(staged));
    if (!lg_is_int8(from.dtype))
        return lg_copy_matrices(s->ctx, to, from);
    if (which == LG_B)
        return lg_gather_columns(s->ctx, to, from);
    const lg_matrix flipped[] = {lg_transposed(*to.matrix), lg_transposed(*from.matrix)};
    return lg_gather_columns(s->ctx, (lg_matrices){&flipped[0], to.columns, to.rows, to.count, to.dtype},
                             (lg_matrices){&flipped[1], from.columns, from.rows, from.count, from.dtype});
}

static linalg_status multiply_panel(void *state, const lg_gemm *piece) {
    stager *s = state;
    lg_gemm staged = staged_problem(s, piece);
    const lg_matrices panel = {&staged.d, staged.m, staged.n, piece->batch.shape[0], piece->output};
    const bool copies_d = s->how.stage_d && !s->how.finish;
    LG_TRY(stage_input(s, piece, &staged, LG_A));
    LG_TRY(stage_input(s, piece, &staged, LG_B));
    if (copies_d && piece->beta != 0)
        LG_TRY(lg_copy_matrices(s->ctx, panel, (lg_matrices){&piece->c, piece->m, piece->n, panel.count, panel.dtype}));
    LG_TRY(lg_run_route(s->ctx, &s->inner, &staged.head));
    if (copies_d)
        return lg_copy_matrices(s->ctx, (lg_matrices){&piece->d, piece->m, piece->n, panel.count, panel.dtype}, panel);
    return s->how.finish ? LG_LAUNCH(lg_launch_finish, piece, &staged.d, s->ctx->stream) : LINALG_OK;
}

linalg_status lg_run_staging(linalg_context *ctx, const lg_staging *how, const lg_gemm *problem) {
    stager s = {
        .how = *how, .problem = problem, .ctx = ctx, .inner = lg_plan_in_detail(ctx->backend->routes, problem->detail)};
    fit_panels(&s);
    LG_TRY(lg_scratch_reserve(ctx, (int64_t)scratch_bytes(&s, s.panel)));
    for (int i = 0; i < PANELS; i++)
        LG_TRY(lg_scratch_take(ctx, buffer_bytes(&s, staged_operands[i], s.panel), &s.buffer[staged_operands[i]]));
    return lg_for_each_piece(problem, s.panel, multiply_panel, &s);
}
