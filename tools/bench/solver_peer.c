#include "bench/solver_peer.h"

#include "cpu/simd/isa.h"
#include "gpu/runtime/device.h"
#include "gpu/solve/common/passes.h"
#include "harness/memory.h"

#include <dlfcn.h>

enum { LONGEST_GPU_LOOP = 8 };

/* These call cuBLAS, which has one handle here, or wait for the device. */
#define NOT_ON_STREAMS (LG_OP(SYRK) | LG_TRIANGULAR | LG_OP(POTRS) | LG_OP(LSTSQ) | LG_OP(SYEVD) | LG_OP(GESVD))

linalg_status solver_peer_allocate(solver_peer *s, int64_t bytes, char **memory) {
    if (s->buffer_count == MOST_PEER_BUFFERS)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "--peer names too many libraries");
    LG_TRY(memory_allocate(s->vendor->device, bytes, memory));
    s->buffers[s->buffer_count++] = *memory;
    return LINALG_OK;
}

solver_call *solver_peer_add(solver_peer *s, linalg_status (*run)(solver_call *call), const char *name) {
    solver_call *call = &s->calls[lg_min(s->call_count, MOST_SOLVER_CALLS - 1)];
    s->call_count = (int)(call - s->calls) + 1;
    *call = (solver_call){s, .run = run, .matrices = s->step.count};
    lg_text_add(&call->name, "%s", name);
    return call;
}

static linalg_status allocate_matrices(solver_peer *s, int64_t rows, int64_t columns, lg_matrix *x) {
    *x = (lg_matrix){NULL, 1, rows, {rows * columns}};
    return solver_peer_allocate(s, rows * columns * s->step.count * lg_size_of(s->step.dtype), &x->data);
}

linalg_status solver_peer_copy(const solver_peer *s, lg_transfer t) {
    if (t.rows == 0 || t.columns == 0)
        return LINALG_OK;
    return s->vendor->device.type == LINALG_CPU ? s->vendor->target.cpu->transfer(NULL, &t)
                                                : LG_LAUNCH(lg_launch_transfer, &t, NULL);
}

static linalg_status copy_in(const solver_peer *s, lg_transfer t) {
    t.count = s->step.count;
    return solver_peer_copy(s, t);
}

/* It goes by the QR of its transpose. */
static bool is_underdetermined(const lg_solver *p) {
    return p->op == LINALG_LSTSQ && p->m < p->n;
}

/* cuBLAS's trmm reads them from a second copy. */
static bool keeps_sides(const solver_peer *s) {
    return s->problem.op == LINALG_TRMM && s->vendor->device.type == LINALG_CUDA;
}

static linalg_status prepare(void *state) {
    const solver_peer *s = ((const solver_call *)state)->peer;
    const lg_solver *p = &s->problem;
    const lg_step *step = &s->step;
    LG_TRY(copy_in(s, (lg_transfer){step->a, is_underdetermined(p) ? lg_transposed(p->a) : p->a, step->dtype, p->input,
                                    step->m, p->op == LINALG_SYRK ? p->k : step->n,
                                    .band = lg_is(p, LG_FROM_QR) ? LG_BELOW : lg_band_read(p), .rest = LG_ZEROS}));
    if (lg_is(p, LG_FROM_QR))
        LG_TRY(copy_in(s, (lg_transfer){{step->values, 1, 0, {lg_rank(p)}},
                                        p->values,
                                        step->dtype,
                                        p->input,
                                        lg_shape_of(p, LG_VALUES).rows,
                                        1,
                                        .band = LG_WHOLE}));
    if (is_underdetermined(p))
        LG_TRY(copy_in(s, (lg_transfer){step->x, step->x, step->dtype, step->dtype, p->n, p->k, .band = LG_NOTHING,
                                        .rest = LG_ZEROS}));
    if (lg_is(p, LG_FROM_LU))
        LG_TRY(copy_in(
            s,
            (lg_transfer){
                {(char *)step->pivots, 1, 0, {p->n}}, p->pivots, LINALG_I32, LINALG_I32, p->n, 1, .band = LG_WHOLE}));
    lg_transfer sides = {step->x,
                         p->beta != 0 ? p->d : p->b,
                         step->dtype,
                         p->input,
                         p->m,
                         s->sides,
                         .band = p->beta != 0      ? LG_LOWER
                                 : lg_has(p, LG_B) ? LG_WHOLE
                                                   : LG_NOTHING,
                         .rest = LG_IDENTITY};
    LG_TRY(copy_in(s, sides));
    sides.to = step->u;
    return keeps_sides(s) ? copy_in(s, sides) : LINALG_OK;
}

static linalg_status run(void *state) {
    return ((solver_call *)state)->run(state);
}

contestant solver_contestant(solver_call *call) {
    return (contestant){run, call, .prepare = prepare,
                        .repeats = (double)call->peer->step.count / (double)call->matrices};
}

#define TAKE(which, step_kind) ((which).kind = (step_kind), take(call, &(which)))

/* As gels does, which takes the rank to be full. */
static linalg_status solve_least_squares(solver_call *call, lg_step step,
                                         linalg_status (*take)(solver_call *, const lg_step *)) {
    const bool is_wide = is_underdetermined(&call->peer->problem);
    lg_step on_a = step;
    lg_step by_r = step;
    on_a.x = step.a;
    by_r.a = is_wide ? lg_transposed(step.a) : step.a;
    by_r.m = step.n;
    by_r.triangle.upper = step.triangle.transpose = !is_wide;
    LG_TRY(TAKE(on_a, LG_GEQRF));
    LG_TRY(is_wide ? TAKE(by_r, LG_TRSM) : TAKE(step, LG_ORMQR));
    return is_wide ? TAKE(step, LG_ORMQR) : TAKE(by_r, LG_TRSM);
}

/* A framework's calls for one matrix. */
static linalg_status for_each_step(solver_call *call, lg_step step,
                                   linalg_status (*take)(solver_call *, const lg_step *)) {
    const lg_solver *p = &call->peer->problem;
    const bool has_getri = call->lapack.library != NULL;
    lg_step on_a = step;
    on_a.x = step.a;
    if (lg_is(p, LG_OP(GETRF) | LG_THROUGH_LU))
        LG_TRY(TAKE(on_a, LG_GETRF));
    switch (p->op) {
    case LINALG_SYRK: return TAKE(step, LG_SYRK);
    case LINALG_TRMM: return TAKE(step, LG_TRMM);
    case LINALG_TRSM: return TAKE(step, LG_TRSM);
    case LINALG_POTRF: return TAKE(on_a, LG_POTRF);
    case LINALG_POTRI: return TAKE(on_a, LG_POTRI);
    case LINALG_POTRS:
        LG_TRY(TAKE(step, LG_TRSM));
        step.a = lg_transposed(step.a);
        step.triangle.upper = true;
        return TAKE(step, LG_TRSM);
    case LINALG_GETRI:
    case LINALG_INVERSE: return has_getri ? TAKE(on_a, LG_GETRI) : TAKE(step, LG_GETRS);
    case LINALG_GETRS:
    case LINALG_SOLVE: return TAKE(step, LG_GETRS);
    case LINALG_QR:
    case LINALG_QR_COMPLETE:
    case LINALG_GEQRF:
        LG_TRY(TAKE(on_a, LG_GEQRF));
        on_a.k = lg_rank(p);
        on_a.n = lg_shape_of(p, LG_D).columns;
        return step.vectors && p->op != LINALG_GEQRF ? TAKE(on_a, LG_ORGQR) : LINALG_OK;
    case LINALG_ORGQR: return TAKE(on_a, LG_ORGQR);
    case LINALG_ORMQR: step.n = lg_rank(p); return TAKE(step, LG_ORMQR);
    case LINALG_LSTSQ: return solve_least_squares(call, step, take);
    case LINALG_SYEVD: return TAKE(on_a, LG_SYEVD);
    case LINALG_GESVD: return TAKE(on_a, LG_GESVD);
    default: return LINALG_OK;
    }
}

static linalg_status measure_step(solver_call *call, const lg_step *step) {
    return call->lapack.library ? lg_lapack_measure(&call->lapack, step) : lg_cusolver_measure(&call->cusolver, step);
}

/* On the CPU each step goes over the whole batch, which keeps the loop around the calls as short as it can be. */
static linalg_status take_step(solver_call *call, const lg_step *step) {
    if (call->lapack.library)
        return lg_lapack_step(&call->lapack, step);
    const solver_peer *s = call->peer;
    for (int64_t i = 0; i < (call->cusolver.batched ? 1 : call->matrices); i++) {
        const lg_step one = call->cusolver.batched ? *step : lg_step_at(step, i);
        lg_cusolver_call cusolver = call->cusolver;
        const int64_t stream = i % lg_max(call->streams, 1);
        cusolver.handle = s->vendor->cublas.cusolver_handles[stream];
        cusolver.workspace.memory += stream * cusolver.workspace.bytes;
        LG_TRY(step->kind >= LG_POTRF ? lg_call_cusolver(&cusolver, &one)
                                      : lg_call_triangular(&s->vendor->cublas, &one));
    }
    return LINALG_OK;
}

static linalg_status run_steps(solver_call *call) {
    lg_step step = call->peer->step;
    peer *vendor = call->peer->vendor;
    void *streams[LG_SIDE_STREAMS];
    step.count = call->matrices;
    if (call->streams == 0)
        return for_each_step(call, step, take_step);
    LG_TRY(lg_gpu_fork(vendor->ctx, call->streams, streams));
    for (int i = 1; i < call->streams; i++)
        LG_TRY(lg_cusolver_handle(&vendor->cublas, i, streams[i], &(lg_cusolver_call){0}));
    LG_TRY(for_each_step(call, step, take_step));
    return lg_gpu_join(vendor->ctx, call->streams);
}

bool solver_call_is_looped(const solver_call *call) {
    return call->run == run_steps;
}

static linalg_status give_workspace(solver_call *call) {
    lg_step step = call->peer->step;
    step.count = call->matrices;
    LG_TRY(for_each_step(call, step, measure_step));
    return call->lapack.library
               ? solver_peer_allocate(call->peer, call->lapack.workspace_bytes, &call->lapack.workspace)
               : solver_peer_allocate(call->peer, lg_max(call->streams, 1) * call->cusolver.workspace.bytes,
                                      &call->cusolver.workspace.memory);
}

static bool find_routine(void *module, const char *symbol, void *field) {
    void *address = dlsym(module, symbol);
    memcpy(field, (const void *)&address, sizeof address);
    return address != NULL;
}

#define FIND_BLAS(p, name) found &= find_routine(module, "cblas_" #p #name, (void *)&library.p##name);
#define FIND_LAPACK(p, name) found &= find_routine(module, "LAPACKE_" #p #name "_work", (void *)&library.p##name);

static linalg_status add_cpu_calls(solver_peer *s) {
    const cpu_peers *peers = s->vendor->cpu;
    for (int i = -1; i < peers->library_count; i++) {
        lg_lapack library = lg_linked_lapack;
        void *module = i < 0 ? NULL : peers->libraries[i].module;
        bool found = true;
        if (module) {
            LG_LAPACK_ROUTINES(FIND_BLAS, FIND_LAPACK, s)
            LG_LAPACK_ROUTINES(FIND_BLAS, FIND_LAPACK, d)
            LG_TRY(add_compact_calls(s, module));
        }
        if (!found)
            continue;
        solver_call *call = solver_peer_add(s, run_steps, i < 0 ? "lapack" : peers->libraries[i].name);
        call->library = library;
        call->lapack.library = &call->library;
        LG_TRY(give_workspace(call));
    }
    return LINALG_OK;
}

static linalg_status add_gpu_calls(solver_peer *s) {
    const linalg_operator op = s->problem.op;
    lg_cusolver_call cusolver = {0};
    s->vendor->cublas.device_scalars = NULL;
    LG_TRY(lg_cublas_bind(&s->vendor->cublas, NULL, s->vendor->workspace, LG_CUBLAS_DEFAULT_MATH));
    LG_TRY(lg_cusolver_handle(&s->vendor->cublas, 0, NULL, &cusolver));
    for (int batched = 0; batched <= (op == LINALG_SYEVD && cusolver.library->syev_batched); batched++) {
        solver_call *call = solver_peer_add(s, run_steps, batched ? "XsyevBatched" : "looped");
        call->cusolver = cusolver;
        call->cusolver.batched = batched;
        call->matrices = lg_min(s->step.count, call->cusolver.batched ? 16384 : LONGEST_GPU_LOOP);
        s->call_count -= give_workspace(call) != LINALG_OK;
    }
    if (s->step.count > 1 && !lg_is(&s->problem, NOT_ON_STREAMS)) {
        solver_call *call = solver_peer_add(s, run_steps, "looped over streams");
        call->cusolver = cusolver;
        call->streams = (int)lg_min(s->step.count, LG_SIDE_STREAMS);
        call->matrices = lg_min(s->step.count, 4 * (int64_t)LG_SIDE_STREAMS);
        s->call_count -= give_workspace(call) != LINALG_OK;
    }
    return add_batched_gpu_calls(s);
}

linalg_status solver_peer_open(solver_peer *s, peer *vendor, const lg_solver *problem) {
    const lg_solver *p = problem;
    s->vendor = vendor;
    s->problem = *p;
    s->buffer_count = s->call_count = 0;
    s->step = (lg_step){.dtype = lg_compute_dtype(p->input),
                        .m = is_underdetermined(p) ? p->n : p->m,
                        .n = is_underdetermined(p) ? p->m : p->n,
                        .k = lg_is(p, LG_INVERSES) ? p->n : p->k,
                        .count = p->batch.shape[0],
                        .pivots_apart = lg_rank(p),
                        .values_apart = lg_rank(p),
                        .alpha = p->alpha,
                        .beta = p->beta,
                        .triangle = p->triangle,
                        .vectors = lg_has(p, LG_D)};
    if (p->op == LINALG_GEMM || p->batch.axes != 1 || p->batch.shape[0] == 0 || (lg_has(p, LG_B) && p->k == 0) ||
        lg_rank(p) == 0)
        return LINALG_OK;
    const bool singular = p->op == LINALG_GESVD;
    lg_matrix values;
    s->sides = p->op == LINALG_SYRK ? p->n : lg_sides_of(p);
    LG_TRY(allocate_matrices(s, s->step.m,
                             p->op == LINALG_SYRK          ? p->k
                             : p->op == LINALG_QR_COMPLETE ? p->m
                                                           : s->step.n,
                             &s->step.a));
    LG_TRY(allocate_matrices(s, s->step.m, s->sides, &s->step.x));
    const int64_t left_vectors = !singular ? 0 : p->m <= 32 ? p->m : p->n;
    LG_TRY(allocate_matrices(s, p->m, keeps_sides(s) ? p->k : left_vectors, &s->step.u));
    LG_TRY(allocate_matrices(s, p->n, singular ? p->n : 0, &s->step.v));
    LG_TRY(allocate_matrices(s, lg_rank(p), 1, &values));
    s->step.values = values.data;
    LG_TRY(allocate_matrices(s, lg_rank(p) + 1, 1, &values));
    s->step.reported = (int32_t *)values.data;
    s->step.pivots = s->step.reported + s->step.count;
    return vendor->device.type == LINALG_CPU ? add_cpu_calls(s) : add_gpu_calls(s);
}

void solver_peer_close(solver_peer *s) {
    while (s->buffer_count > 0)
        memory_free(s->vendor->device, s->buffers[--s->buffer_count]);
}

linalg_status solver_peer_choose(solver_peer *s, const stopwatch *watch, solver_call **fastest) {
    double best = INFINITY;
    *fastest = NULL;
    for (solver_call *call = s->calls; call < s->calls + s->call_count; call++) {
        contestant timed = solver_contestant(call);
        if (!call->aside && race(watch, &timed, 1, 1, 0.05) == LINALG_OK && timed.seconds < best) {
            best = timed.seconds;
            *fastest = call;
        }
    }
    return device_wait(s->vendor->device);
}
