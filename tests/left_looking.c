/* The route for large factorizations, at sizes that reach each of its kernels and each level of its recursion. */
#include "outputs.h"

#include "harness/kinds.h"
#include "workload/parse.h"

#ifdef LINALG_WITH_CUDA
#include "occupier.h"

#include <cuda_runtime_api.h>
#endif

#include <stdlib.h>
#include <string.h>

#define ROUTE "left-looking"

static trial open_line(fixture *f, const char *text) {
    lg_workload_line line;
    trial t;
    assert_ok(lg_parse_line(text, &line));
    assert_ok(trial_open(&t, &line, f->ctx, 7, INT64_MAX));
    if (!trial_takes_route(&t, f->ctx, ROUTE) && !f->ctx->target.gpu.hopper_kernels) {
        trial_close(&t);
        skip();
    }
    return t;
}

static verdict verdict_on(const trial *t, linalg_context *ctx, const char *route) {
    verdict result;
    assert_ok(trial_check(t, ctx, route, 10000000, false, &result));
    return result;
}

static double checked_error(const trial *t, linalg_context *ctx) {
    const verdict result = verdict_on(t, ctx, ROUTE);
    if (!result.passed)
        fail_msg("%s: %s", lg_format_workload_line(&t->line).chars, result.fault.chars);
    return result.error;
}

static void assert_same_bits_again(const trial *t, linalg_context *ctx) {
    size_t bytes = 0;
    char *first = download_output(t, &bytes);
    for (int round = 0; round < 2; round++) {
        assert_ok(trial_restore_output(t));
        assert_ok(trial_run(t, ctx, ROUTE));
        char *again = download_output(t, &bytes);
        if (memcmp(first, again, bytes) != 0)
            fail_msg("%s gave other bits", lg_format_workload_line(&t->line).chars);
        free(again);
    }
    free(first);
}

static void right_and_repeatable_at_every_level(void **state) {
    fixture *f = ready(state);
    static const char *const lines[] = {
        "potrf f32 n=321 batch=2", "potri f64 n=200 triangle=upper", "trsm f32 n=333 nrhs=5 triangle=upper alpha=3",
        "getrf f32 m=700 n=70", "getrf f64 m=9000 n=35",
        "getrs f32 n=1100 nrhs=2 transpose=1 layout=nt d_strides=1,1100", "qr f32 m=2500 n=70", "qr f64 m=17000 n=9",
        "lstsq f32 m=40 n=900 nrhs=3",
        /* The rest are too slow under a sanitizer. */
        "potrf f32 n=4500", "potrf f64 n=1100 batch=17 triangle=upper in_place=1", "potri f32 n=2500",
        "trsm f64 n=1500 nrhs=3100 side=right transpose=1", "getrf f32 n=3301 d_strides=1,3301",
        "getrf f32 m=20001 n=700", "getrf f64 m=16384 n=600 d_strides=1,16384", "getrf f64 m=600 n=2100 batch=3",
        "getri f32 n=1300", "inverse f32 n=1201 batch=7", "solve f64 n=1100 nrhs=9 batch=3 a_strides=0,1100,1",
        "slogdet f16 n=590", "qr f32 n=2701", "qr f64 m=9001 n=1100 d_strides=1,9001", "qr f32 m=300001 n=45 batch=2",
        "qr f32 m=1100000 n=3 vectors=0", "gelqf bf16 m=300 n=900 batch=9", "geqrf f64 m=40001 n=130",
        "qr_complete f32 m=1700 n=600", "orgqr f64 m=1500 n=1400 k=1100", "ormqr f32 m=2100 n=1300 nrhs=70 side=right",
        "lstsq f64 m=20000 n=300 nrhs=2"};
    for (int i = 0; i < (f->quick ? 9 : LG_COUNT(lines)); i++) {
        trial t = open_line(f, lines[i]);
        checked_error(&t, f->ctx);
        assert_same_bits_again(&t, f->ctx);
        trial_close(&t);
    }
}

/* A residual of under a fiftieth of a unit in these scales is a few roundoffs, and is let pass. */
static void residuals_are_within_twice_cusolvers(void **state) {
    fixture *f = ready(state);
    static const char *const lines[] = {"potrf f32 n=600", "potrf f64 n=600",    "getrf f32 n=600",
                                        "getrf f64 n=600", "inverse f32 n=600",  "qr f32 n=600",
                                        "qr f64 n=600",    "qr f32 m=33000 n=40"};
    if (f->quick)
        skip();
    for (int i = 0; i < LG_COUNT(lines); i++) {
        trial t = open_line(f, lines[i]);
        for (int k = 0; kind_at(k); k++) {
            if (!kind_suits(kind_at(k), t.line.problem.op))
                continue;
            assert_ok(trial_set_matrix(&t, 0, kind_at(k)));
            assert_ok(trial_upload(&t));
            const double ours = checked_error(&t, f->ctx);
            const double theirs = verdict_on(&t, f->ctx, "cusolver").error;
            if (ours > fmax(2 * theirs, 0.02))
                fail_msg("%s, %s: the residual is %.3g, and cuSOLVER's %.3g", lines[i], kind_at(k)->name, ours, theirs);
        }
        trial_close(&t);
    }
}

static void assert_same_diagonal(const outcome *o, const void *state) {
    double *first = *(double *const *)state;
    for (int64_t i = 0; i < o->operands->line.problem.n; i++) {
        const double found = output_at(o, LG_SECOND, 0, i, i);
        if (!isnan(first[i]) && !(fabs(found - first[i]) <= 1e-9 * fabs(found)))
            fail_on(o, "r(%d, %d) is %g, and was %g on another route", (int)i, (int)i, found, first[i]);
        first[i] = found;
    }
}

/* The first columns need no reflection, so LAPACK leaves their signs alone. */
static void a_tall_matrix_has_lapacks_signs(void **state) {
    fixture *f = ready(state);
    enum { M = 17000, N = 12, TRIANGULAR = 3 };
    double diagonal[N];
    trial t = open_line(f, "qr f64 m=17000 n=12");
    for (int column = 0; column < N; column++) {
        diagonal[column] = NAN;
        for (int row = column + 1; column < TRIANGULAR && row < M; row++)
            trial_set(&t, LG_A, 0, row, column, 0);
    }
    examine_every_route(f, &t, assert_same_diagonal, &(double *){diagonal});
}

static void a_small_cap_narrows_the_working_copies(void **state) {
    fixture *f = ready(state);
    static const char *const lines[] = {"inverse f64 n=700", "qr f32 n=900", "qr f32 m=70000 n=20",
                                        "getrf f64 n=300 batch=9"};
    const linalg_context_options options = {sizeof options, .scratch_cap = 2 << 20};
    for (int i = 0; i < LG_COUNT(lines); i++) {
        trial t = open_line(f, lines[i]);
        linalg_context *ctx = NULL;
        assert_ok(linalg_context_create_ex(f->device, &options, &ctx));
        checked_error(&t, ctx);
        assert_true(ctx->scratch.blocks[LG_SHARED_BLOCK].bytes + ctx->scratch.blocks[LG_HOME_BLOCK].bytes <= 2 << 20);
        linalg_context_destroy(ctx);
        trial_close(&t);
    }
}

static void progress_while_another_stream_holds_the_gpu(void **state) {
    fixture *f = ready(state);
    if (f->quick)
        skip(); /* sanitizers run one kernel at a time */
#ifdef LINALG_WITH_CUDA
    static const struct {
        const char *line;
        int spared; /* multiprocessors; a cluster needs its blocks' in one GPC */
    } cases[] = {{"potrf f32 n=1500", 1},
                 {"inverse f64 n=500 batch=2", 1},
                 {"qr f32 n=500 vectors=0", 1},
                 {"getrf f32 n=1000", 40}};
    cudaStream_t streams[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking), cudaSuccess);
    assert_ok(linalg_context_set_stream(f->ctx, streams[0]));
    for (int i = 0; i < LG_COUNT(cases); i++) {
        trial t = open_line(f, cases[i].line);
        occupier other;
        checked_error(&t, f->ctx); /* loads the kernels, which would wait for the device */
        assert_ok(trial_restore_output(&t));
        assert_int_equal(occupy(&other, f->ctx->target.gpu.multiprocessors - cases[i].spared, streams[1]), cudaSuccess);
        assert_ok(trial_run(&t, f->ctx, ROUTE));
        assert_ok(linalg_context_wait(f->ctx));
        if (!vacate(&other))
            fail_msg("%s waited for the other stream", cases[i].line);
        assert_output(&t, ROUTE, BOUNDED);
        trial_close(&t);
    }
    assert_ok(linalg_context_set_stream(f->ctx, NULL));
    for (int i = 0; i < 2; i++)
        assert_int_equal(cudaStreamDestroy(streams[i]), cudaSuccess);
#endif
}

SUITE(left_looking, ON_GPU, cmocka_unit_test(right_and_repeatable_at_every_level),
      cmocka_unit_test(residuals_are_within_twice_cusolvers), cmocka_unit_test(a_tall_matrix_has_lapacks_signs),
      cmocka_unit_test(a_small_cap_narrows_the_working_copies),
      cmocka_unit_test(progress_while_another_stream_holds_the_gpu));
