/* Each entry point of cuBLAS and cuSOLVER fails in turn. The call falls back or says so, and the context goes on. */
#include "support.h"

#include "gpu/vendor/cublas.h"
#include "workload/parse.h"

#include <string.h>

static int failure, failures;

static int fail_instead(void) {
    failures++;
    return failure;
}

static void run_with_failing(linalg_context *ctx, const trial *t, char *entry) {
    int (*const stand_in)(void) = fail_instead;
    int (*real)(void) = NULL;
    const int before = failures;
    assert_ok(trial_restore_output(t));
    memcpy((void *)&real, entry, sizeof real);
    memcpy(entry, (const void *)(real ? &stand_in : &real), sizeof real);
    const linalg_status status = trial_run(t, ctx, NULL);
    memcpy(entry, (const void *)&real, sizeof real);
    if (failures == before) {
        assert_ok(status);
        return;
    }
    if (status == LINALG_OK)
        assert_output(t, linalg_context_last_route(ctx), BOUNDED);
    else
        assert_true(strlen(linalg_last_error()) > 0);
    assert_ok(trial_restore_output(t));
    assert_ok(trial_run(t, ctx, NULL));
    assert_output(t, linalg_context_last_route(ctx), BOUNDED);
}

/* A table's entries are all pointers to functions. Each gets a new context, which has no plans or handles yet. */
static void fail_each_entry(const fixture *f, const void *table, size_t bytes, const char *text,
                            const int statuses[3]) {
    lg_workload_line line;
    trial t;
    const int before = failures;
    assert_ok(lg_parse_line(text, &line));
    assert_ok(trial_open(&t, &line, f->ctx, 1, INT64_MAX));
    for (size_t i = 0; i < bytes / sizeof(void (*)(void)); i++) {
        linalg_context *ctx = NULL;
        assert_ok(linalg_context_create(f->device, &ctx));
        failure = statuses[(i + (size_t)before) % 3];
        run_with_failing(ctx, &t, (char *)table + i * sizeof(void (*)(void)));
        linalg_context_destroy(ctx);
    }
    trial_close(&t);
    if (failures == before)
        fail_msg("%s never reached the vendor", text);
}

static void each_call_of_cublas(void **state) {
    static const char *const lines[] = {
        "gemm f32 m=300 n=300 k=300 beta=1 route=cublas-sgemm-ex",   "gemm f64 m=512 n=512 k=256 beta=1 route=cublaslt",
        "gemm f32 m=200 n=200 k=200 batch=3 route=cublas-batched",   "gemm f16 m=301 n=303 k=305 beta=-1 route=restage",
        "trsm f64 n=150 nrhs=40 in_place=1 route=cublas-triangular", "trmm f64 n=700 in_place=1 route=dense"};
    const fixture *f = ready(state);
    const lg_cublas_functions *table = &lg_cublas_of(f->ctx)->library->call;
    const int statuses[] = {LG_CUBLAS_STATUS_ALLOC_FAILED, LG_CUBLAS_STATUS_NOT_SUPPORTED, 13};
    for (int i = 0; i < LG_COUNT(lines); i++)
        fail_each_entry(f, table, sizeof *table, lines[i], statuses);
}

static void each_call_of_cusolver(void **state) {
    static const char *const lines[] = {"potrf f64 n=150 batch=2 in_place=1 route=cusolver",
                                        "solve f32 n=150 nrhs=3 route=cusolver",
                                        "qr f32 m=600 n=300 route=cusolver",
                                        "syevd f32 n=250 in_place=1",
                                        "gesvd f64 m=40 n=30 route=cusolver",
                                        "gesvd f64 m=40 n=30 route=gram"};
    const fixture *f = ready(state);
    const lg_cusolver_library *table = NULL;
    assert_ok(lg_process_cusolver(lg_cublas_of(f->ctx)->library, &table));
    for (int i = 0; i < LG_COUNT(lines); i++)
        fail_each_entry(f, table, offsetof(lg_cusolver_library, module), lines[i], (const int[]){2, 9, 6});
}

SUITE(vendor_faults, ON_GPU, cmocka_unit_test(each_call_of_cublas), cmocka_unit_test(each_call_of_cusolver));
