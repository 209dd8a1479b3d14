/* The solvers through cuBLAS and cuSOLVER. A batch of cuSOLVER's calls is spread over several streams. */
#include "ops/solve/route.h"
#include "gpu/runtime/rates.h"
#include "gpu/runtime/versions.h"
#include "gpu/solve/common/drive.h"
#include "gpu/solve/common/passes.h"
#include "gpu/solve/cusolver/decoupling.h"
#include "gpu/solve/cusolver/gram.h"
#include "gpu/solve/reflectors/kernels.h"
#include "gpu/vendor/solver_calls.h"

enum { MOST_BATCHED = 1 << 14, SMALL_ELEMENTS = 128 * 128, WIDENED_SIDE = 512 };
#define CUBLAS_SOLVERS (LG_OP(SYRK) | LG_TRIANGULAR | LG_FROM_CHOLESKY)

typedef struct {
    lg_gpu_engine base;
    lg_cusolver_call call;
    lg_block workspace; /* which a step's streams divide among them */
    linalg_status measured;
    const lg_solver *problem;
    bool has_graded_matrix;
    lg_svd_method method; /* a review that moves it on also stops the drive */
} vendor;

/* The variant is the SVD's method. cuSOLVER is bound by latency, so a small syevd is little slower in double. There
   PyTorch calls Jacobi's method, whose small values are better than those of syevd in float. */
static lg_engine engine_for(const lg_solver *p, lg_svd_method method) {
    return (lg_engine){.inverts_pivots = true,
                       .trmm_takes_source = true,
                       .solves_keep_source = true,
                       .needs_swaps = true,
                       .in_double = method > LG_SVD_BY_GRAM || (p->op == LINALG_SYEVD && p->n <= WIDENED_SIDE),
                       .svd_method = method,
                       .reports = true};
}

static int64_t matrices_at_a_time(const lg_solver *p, lg_svd_method method) {
    return lg_matrices_within(p, engine_for(p, method), p->scratch_cap / 2);
}

/* The batched syevd takes about as long for a few matrices as a loop does for this many. */
static double batch_costs_as_many(const lg_step *s) {
    return fmin(fmax((double)s->n / 100, 1), 7);
}

static bool is_batched_syevd(const lg_step *s, const lg_target *target) {
    return s->kind == LG_SYEVD && (double)s->count > batch_costs_as_many(s) && s->count <= MOST_BATCHED &&
           target->abilities & LG_SYEV_BATCHED && s->x.batch_strides[0] == s->n * s->x.column_stride &&
           s->x.batch_strides[0] * s->count <= INT32_MAX;
}

/* The others wait for the device as they go. */
static bool runs_concurrently(lg_step_kind kind) {
    return kind >= LG_POTRF && kind < LG_SYEVD;
}

enum { PLAIN, ONE_COLUMN, VALUES, VECTORS, BATCHED };
static const lg_cost_model model = {"cusolver", {"plain", "one-column", "values", "vectors", "batched"}};
static const lg_cost_model gram_model = {"gram", {"plain", "one-column", "values", "vectors", "batched"}};

/* Streams overlap the steps down the matrices' diagonals. */
static linalg_status count_step(void *state, const lg_step *s) {
    vendor *v = state;
    lg_work *w = &v->base.work;
    const lg_target *target = v->base.target;
    const double count = (double)s->count;
    if (s->kind == LG_MULTIPLY) {
        w->launches++;
        w->inner_seconds += 2 * (double)s->m * (double)s->n * (double)s->k * count / lg_tensor_rate(target, s->dtype);
        return LINALG_OK;
    }
    const bool has_sides = s->kind <= LG_TRSM || s->kind == LG_GETRS || s->kind == LG_ORMQR;
    const double n = (double)lg_min(s->m, s->n);
    const double other = (double)(has_sides ? s->k : lg_max(s->m, s->n));
    const bool is_batched = is_batched_syevd(s, target);
    const double in_turn = is_batched ? 1 : runs_concurrently(s->kind) ? ceil(count / LG_SIDE_STREAMS) : count;
    w->kind = s->kind == LG_SYEVD      ? (is_batched   ? BATCHED
                                          : s->vectors ? VECTORS
                                                       : VALUES)
              : has_sides && s->k == 1 ? ONE_COLUMN
                                       : w->kind;
    w->workers = w->waves = 1;
    w->launches += is_batched ? 1 : count;
    *(has_sides ? &w->steps : &w->pivots) += in_turn * n;
    w->stores += count * n;
    w->loads += in_turn * (s->kind == LG_SYRK ? other : 0);
    w->multiplies += in_turn * n * other / target->gpu.multiprocessors;
    w->arithmetic_seconds +=
        count * n * n * other / (s->dtype == LINALG_F64 ? lg_tensor_rate : lg_scalar_rate)(target, s->dtype);
    return LINALG_OK;
}

static int64_t cublas_workspace(const lg_solver *p, const lg_target *target) {
    return lg_min(p->scratch_cap, lg_cublas_workspace_bytes(target->gpu.architecture)) / 2;
}

static const char *propose_method(const lg_solver *p, lg_svd_method method, lg_search *search) {
    vendor v = {{.target = search->target}};
    if (p->m * (p->op == LINALG_QR_COMPLETE ? p->m : p->n) > INT32_MAX || p->k > INT32_MAX)
        return "it is too large for 32-bit indices";
    const int64_t drivers =
        lg_count_drive(p, engine_for(p, method), matrices_at_a_time(p, method), count_step, &v.base);
    const bool waits = !lg_is(p, CUBLAS_SOLVERS) && p->m * p->n <= SMALL_ELEMENTS;
    lg_offer(
        search,
        (lg_estimate){.variant = (int)method, .scratch = drivers + cublas_workspace(p, search->target), .waits = waits},
        &v.base.work);
    return NULL;
}

/* cuSOLVER's gesvd loses small values and zeros that its Jacobi method keeps, and PyTorch calls that one. */
static const char *propose(const lg_solver *p, lg_search *search) {
    return propose_method(p, p->op == LINALG_GESVD ? LG_SVD_BY_JACOBI : LG_SVD_IN_ONE_STEP, search);
}

static const char *propose_by_squaring(const lg_solver *p, lg_search *search) {
    return propose_method(p, p->input == LINALG_F64 ? LG_SVD_BY_GRAM_AND_JACOBI : LG_SVD_BY_GRAM, search);
}

static bool takes_batch(const vendor *v, const lg_step *s) {
    return is_batched_syevd(s, v->base.target) && v->call.library->syev_batched && !v->has_graded_matrix;
}

static int streams_for(const lg_step *s) {
    return runs_concurrently(s->kind) ? (int)lg_min(s->count, LG_SIDE_STREAMS) : 1;
}

/* Before anything is written, so that another route can still take over. */
static linalg_status measure_step(void *state, const lg_step *s) {
    vendor *v = state;
    if (s->kind < LG_POTRF || v->measured != LINALG_OK)
        return LINALG_OK;
    for (int i = streams_for(s) - 1; i >= 0 && v->measured == LINALG_OK; i--)
        v->measured = lg_cusolver_handle(lg_cublas_of(v->base.ctx), i, v->base.ctx->stream, &v->call);
    v->call.workspace.bytes = LG_SCRATCH_ALIGNMENT;
    for (int batched = 0; v->measured == LINALG_OK && batched <= takes_batch(v, s); batched++) {
        v->call.batched = batched; /* the last piece may be a single matrix */
        v->measured = lg_cusolver_measure(&v->call, s);
    }
    v->workspace.bytes = lg_max(v->workspace.bytes, streams_for(s) * v->call.workspace.bytes);
    return LINALG_OK;
}

static linalg_status call_each(vendor *v, const lg_step *s, void *const *streams, int count) {
    lg_cusolver_call call = v->call;
    call.batched = takes_batch(v, s);
    call.workspace.bytes = v->workspace.bytes / count / LG_SCRATCH_ALIGNMENT * LG_SCRATCH_ALIGNMENT;
    for (int64_t i = 0; i < (call.batched ? 1 : s->count); i++) {
        const lg_step one = call.batched ? *s : lg_step_at(s, i);
        LG_TRY(lg_cusolver_handle(lg_cublas_of(v->base.ctx), (int)(i % count), streams[i % count], &call));
        call.workspace.memory = v->workspace.memory + i % count * call.workspace.bytes;
        LG_TRY(lg_call_cusolver(&call, &one));
    }
    return LINALG_OK;
}

static linalg_status call_cusolver(vendor *v, const lg_step *s) {
    const int count = streams_for(s);
    void *streams[LG_SIDE_STREAMS];
    LG_TRY(lg_gpu_fork(v->base.ctx, count, streams));
    const linalg_status status = call_each(v, s, streams, count);
    const linalg_status joined = lg_gpu_join(v->base.ctx, count);
    return status != LINALG_OK ? status : joined;
}

/* The batched syevd loses more of their small values than the single one does. */
static linalg_status look_for_graded_matrices(vendor *v, const lg_step *s) {
    enum { SIZE = sizeof(int32_t), AT_A_TIME = 1024 };
    int32_t found[AT_A_TIME];
    for (int64_t first = 0; first < s->count && takes_batch(v, s); first += AT_A_TIME) {
        const int64_t count = lg_min(s->count - first, AT_A_TIME);
        const int32_t *flags = s->pivots + first * (s->n + 1) + s->n;
        LG_TRY(lg_gpu_read(v->base.ctx, found, (const char *)flags, SIZE, (s->n + 1) * SIZE, count));
        for (int64_t i = 0; i < count; i++)
            v->has_graded_matrix = v->has_graded_matrix || found[i] == LG_IS_GRADED;
    }
    return LINALG_OK;
}

static linalg_status find_eigenvalues(vendor *v, const lg_step *s) {
    void *stream = v->base.ctx->stream;
    const lg_decoupling blocks = {s->x, s->dtype, (int)s->n, s->count, s->pivots};
    if (s->pivots) {
        LG_TRY(LG_LAUNCH(lg_launch_decoupling, &blocks, stream));
        LG_TRY(look_for_graded_matrices(v, s));
    }
    LG_TRY(call_cusolver(v, s));
    if (s->pivots && s->vectors)
        LG_TRY(LG_LAUNCH(lg_launch_recoupling, &blocks, stream));
    /* cuSOLVER can leave clustered eigenvalues out of order. */
    const lg_ordering ordering = {s->values, s->x, s->dtype, s->vectors ? (int)s->n : 0, (int)s->n, s->count};
    return LG_LAUNCH(lg_launch_ordering, &ordering, stream);
}

static linalg_status decompose_gram_matrix(vendor *v, const lg_step *s) {
    const lg_svd_method method = v->method;
    LG_TRY(lg_review_gram_matrix(v->base.ctx, s, &v->method, v->problem->input == LINALG_F64));
    if (v->method == method) {
        LG_TRY(find_eigenvalues(v, s));
        LG_TRY(lg_review_gram_values(v->base.ctx, s, &v->method));
    }
    return v->method == method ? LINALG_OK : LINALG_UNSUPPORTED;
}

static linalg_status take_step(void *state, const lg_step *s) {
    vendor *v = state;
    linalg_context *ctx = v->base.ctx;
    if (s->kind == LG_MULTIPLY) {
        const lg_gemm p = lg_gemm_of((lg_product){s->m, s->n, s->k, s->a, s->u, s->x, s->alpha, s->beta}, s->dtype,
                                     (lg_batch){1, {s->count}}, 0);
        return lg_call_strided_batched(lg_cublas_of(ctx), &p);
    }
    if (s->kind == LG_LEAST_NORM)
        return LG_LAUNCH(lg_launch_least_norm, s, &ctx->target.gpu, ctx->stream);
    if (s->kind == LG_SYEVD)
        return (v->problem->op == LINALG_GESVD ? decompose_gram_matrix : find_eigenvalues)(v, s);
    for (int64_t i = 0; s->kind < LG_POTRF && i < s->count; i++) {
        const lg_step one = lg_step_at(s, i);
        LG_TRY(lg_call_triangular(lg_cublas_of(ctx), &one));
    }
    if (s->kind >= LG_POTRF)
        LG_TRY(call_cusolver(v, s));
    const lg_triangular_system system = lg_system_of(s, s->u);
    if (s->kind == LG_TRMM)
        return LG_LAUNCH(lg_launch_trmm_repair, &system, ctx->stream);
    const bool solves = (s->kind == LG_TRSM || s->kind == LG_GETRS) && s->u.data;
    return solves ? LG_LAUNCH(lg_launch_solution_repair, &system, ctx->stream) : LINALG_OK;
}

static linalg_status drive_with(vendor *v, const lg_solver *p) {
    linalg_context *ctx = v->base.ctx;
    const lg_engine engine = engine_for(p, v->method);
    const lg_solver piece = lg_first_matrices(p, matrices_at_a_time(p, v->method));
    const int64_t drivers = lg_rehearse(&piece, engine, measure_step, v).bytes;
    LG_TRY(v->measured);
    lg_cublas *cublas = lg_cublas_of(ctx);
    const bool calls_cublas = v->workspace.bytes == 0 || lg_is(p, LG_OP(GESVD) | LG_OP(LSTSQ));
    lg_block workspace = {NULL, calls_cublas ? cublas_workspace(p, &ctx->target) : 0};
    char *memory = NULL;
    LG_TRY(lg_scratch_reserve(ctx, drivers + v->workspace.bytes + workspace.bytes));
    LG_TRY(lg_scratch_take(ctx, drivers, &memory));
    LG_TRY(lg_scratch_take(ctx, v->workspace.bytes, &v->workspace.memory));
    LG_TRY(lg_scratch_take(ctx, workspace.bytes, &workspace.memory));
    cublas->device_scalars = NULL;
    const bool may_be_emulated = p->input != LINALG_F64 || ctx->target.abilities & LG_FP64_EMULATION_IS_ON;
    const bool pedantic = may_be_emulated && cublas->library->abilities & LG_COMPUTE_TYPES;
    LG_TRY(lg_cublas_bind(cublas, ctx->stream, workspace, pedantic ? LG_CUBLAS_PEDANTIC_MATH : LG_CUBLAS_DEFAULT_MATH));
    return lg_drive_in_pieces(p, engine, piece.batch.shape[0], take_step, &v->base, memory);
}

static bool overwrites_an_input(const lg_solver *p) {
    const char *input = lg_solver_operand(p, lg_replaceable_input(p->op))->data;
    return p->op == LINALG_SYRK || p->d.data == input || p->second.data == input;
}

/* cuSOLVER reports a lack of memory for its kernels as an internal error. With the inputs whole, another route can try.
 */
static linalg_status unless_harmless(const lg_solver *p, linalg_status status) {
    return status == LINALG_DEVICE_ERROR && !overwrites_an_input(p) ? LINALG_UNSUPPORTED : status;
}

static linalg_status run(linalg_context *ctx, const lg_solver *p) {
    return unless_harmless(
        p, drive_with(&(vendor){{ctx, &ctx->target}, .problem = p, .method = (lg_svd_method)p->variant}, p));
}

/* No output is written before a review has passed. The next method's scratch memory replaces this one's. */
static linalg_status try_methods(void *state, const lg_solver *piece) {
    linalg_context *ctx = state;
    vendor v = {{ctx, &ctx->target}, .problem = piece, .method = (lg_svd_method)piece->variant};
    const linalg_status status = drive_with(&v, piece);
    lg_scratch_start_afresh(ctx);
    if ((int)v.method == piece->variant)
        return status;
    lg_solver again = *piece;
    again.variant = (int)v.method;
    return lg_for_each_subbatch(&again, matrices_at_a_time(&again, v.method), try_methods, ctx);
}

static linalg_status run_by_squaring(linalg_context *ctx, const lg_solver *p) {
    return unless_harmless(p, lg_for_each_subbatch(p, matrices_at_a_time(p, p->variant), try_methods, ctx));
}

const lg_solver_route lg_gpu_cublas_triangular = {{&lg_solver_family, .name = "cublas-triangular",
                                                   .summary = "cuBLAS's syrk, trmm or trsm, one matrix at a time",
                                                   .model = &model, .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_VENDOR},
                                                  .operators = CUBLAS_SOLVERS,
                                                  .propose = propose,
                                                  .run = run};

const lg_solver_route lg_gpu_cusolver = {
    {&lg_solver_family, .name = "cusolver",
     .summary = "cuSOLVER, with a batch on several streams; it may wait for the device", .model = &model,
     .dtypes = LG_FLOATS, .needs = LG_CUSOLVER, .kind = LINALG_ROUTE_VENDOR},
    .operators = (LG_ELIMINATIONS | LG_SPECTRAL | LG_REFLECTIONS) & ~CUBLAS_SOLVERS,
    .propose = propose,
    .run = run};

const lg_solver_route lg_gpu_gram = {
    {&lg_solver_family, .name = "gram",
     .summary = "an SVD from cuSOLVER's eigenvectors of A^T A; it may wait for the device", .model = &gram_model,
     .dtypes = LG_FLOATS, .needs = LG_CUSOLVER, .kind = LINALG_ROUTE_SPECIALIZED},
    .operators = LG_OP(GESVD),
    .propose = propose_by_squaring,
    .run = run_by_squaring};
