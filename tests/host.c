/* Living inside a host: its allocator, its logger, its threads, and fork. */
#include "support.h"

#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Takes scratch memory on either device. */
static const char hungry[] = "m=1501 n=1503 k=1505 layout=nt";

typedef struct {
    linalg_device device;
    bool exhausted;
    int allocations, warnings;
    size_t held, most_held;
    lg_text last_call;
} host;

static void *allocate(void *user, size_t bytes, void *stream) {
    (void)stream;
    host *h = user;
    char *memory = NULL;
    if (h->exhausted || memory_allocate(h->device, (int64_t)bytes, &memory) != LINALG_OK)
        return NULL;
    h->allocations++;
    h->held += bytes;
    h->most_held = h->held > h->most_held ? h->held : h->most_held;
    return memory;
}

static void release(void *user, void *memory, size_t bytes, void *stream) {
    (void)stream;
    host *h = user;
    h->held -= bytes;
    memory_free(h->device, memory);
}

static void write_log(void *user, linalg_log_level level, const char *message) {
    host *h = user;
    h->warnings += level == LINALG_LOG_WARNING;
    h->last_call = (lg_text){0};
    lg_text_add(&h->last_call, "%s", message);
}

static linalg_context *hosted_context(fixture *f, host *h, size_t scratch_cap) {
    *h = (host){.device = f->device};
    f->dtype = LINALG_F16;
    const linalg_context_options options = {.size = sizeof options,
                                            .allocator = {allocate, release, h},
                                            .logger = {write_log, h, LINALG_LOG_CALL},
                                            .scratch_cap = scratch_cap};
    linalg_context *ctx = NULL;
    assert_ok(linalg_context_create_ex(f->device, &options, &ctx));
    return ctx;
}

static void a_repeated_call_allocates_nothing(void **state) {
    fixture *f = ready(state);
    host h;
    linalg_context *ctx = hosted_context(f, &h, 0);
    trial t = open_trial(f, hungry);
    size_t promised = 0;
    const linalg_gemm_options options = {.size = sizeof options, .transpose_b = true};
    assert_ok(
        linalg_gemm_scratch_size(ctx, &t.tensor[LG_A], &t.tensor[LG_B], NULL, &t.tensor[LG_D], &options, &promised));
    for (int call = 0; call < 3; call++)
        assert_ok(trial_run(&t, ctx, NULL));
    assert_output(&t, linalg_context_last_route(ctx), BOUNDED);
    assert_int_equal(h.allocations, 1);
    assert_in_range(h.most_held, 1, promised);

    lg_text expected = {0};
    lg_text_add(&expected, "gemm f16 %s # %s", hungry, linalg_context_last_route(ctx));
    assert_string_equal(h.last_call.chars, expected.chars);
    linalg_context_destroy(ctx);
    assert_int_equal(h.held, 0);
    trial_close(&t);
}

static void scratch_stays_within_the_cap(void **state) {
    fixture *f = ready(state);
    static const size_t caps[] = {1, 100000, 2000000};
    for (int i = f->device.type == LINALG_CPU; i < LG_COUNT(caps); i++) {
        host h;
        linalg_context *ctx = hosted_context(f, &h, caps[i]);
        trial t = open_trial(f, hungry);
        assert_ok(trial_run(&t, ctx, NULL));
        assert_output(&t, linalg_context_last_route(ctx), BOUNDED);
        assert_in_range(h.most_held, 0, caps[i]);
        linalg_context_destroy(ctx);
        trial_close(&t);
    }
}

static void without_memory_a_route_that_needs_none_runs(void **state) {
    fixture *f = ready(state);
    host h;
    linalg_context *ctx = hosted_context(f, &h, 0);
    const bool on_cpu = f->device.type == LINALG_CPU;
    trial t = open_trial(f, "%s beta=1", on_cpu ? "m=61 n=63 k=65" : hungry);
    h.exhausted = true;
    assert_refused(trial_run(&t, ctx, on_cpu ? "blocked" : "restage"), LINALG_OUT_OF_MEMORY, "scratch memory");
    assert_ok(trial_run(&t, ctx, NULL));
    assert_output(&t, linalg_context_last_route(ctx), BOUNDED);
    assert_int_equal(h.warnings, 1);

    h.exhausted = false;
    assert_ok(trial_run(&t, ctx, NULL));
    assert_int_equal(h.allocations, 1);
    linalg_context_destroy(ctx);
    trial_close(&t);
}

static void the_rounding_mode_is_left_as_found(void **state) {
    fixture *f = ready(state);
    f->dtype = LINALG_F16;
    trial t = open_trial(f, "m=40 n=40 k=40");
    fesetround(FE_UPWARD);
    const linalg_status status = trial_run(&t, f->ctx, NULL);
    const int mode = fegetround();
    fesetround(FE_TONEAREST);
    assert_ok(status);
    assert_int_equal(mode, FE_UPWARD);
    assert_output(&t, "upward rounding", BOUNDED);
    trial_close(&t);
}

enum { THREADS = 4, PROBLEMS = 12 };

typedef struct {
    const fixture *f;
    trial trials[PROBLEMS];
    linalg_status status;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    void *const per_thread_stream = (void *)2; // NOLINT(performance-no-int-to-ptr): cudaStreamPerThread
    linalg_context *ctx = NULL;
    w->status = linalg_context_create_ex(w->f->device, &w->f->options, &ctx);
    if (w->status == LINALG_OK && w->f->device.type == LINALG_CUDA)
        w->status = linalg_context_set_stream(ctx, per_thread_stream);
    for (int i = 0; i < PROBLEMS && w->status == LINALG_OK; i++)
        w->status = trial_run(&w->trials[i], ctx, NULL);
    linalg_context_destroy(ctx);
    return NULL;
}

static void threads_with_their_own_contexts_get_the_serial_bits(void **state) {
    fixture *f = ready(state);
    static worker workers[THREADS];
    pthread_t threads[THREADS];
    generator g = {5};
    for (int i = 0; i < THREADS * PROBLEMS; i++) {
        const lg_workload_line line = random_line(&g, (linalg_dtype)(i % 4), 900);
        workers[i / PROBLEMS].f = f;
        assert_ok(trial_open(&workers[i / PROBLEMS].trials[i % PROBLEMS], &line, f->ctx, 1, TRIAL_PERIOD));
    }
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(workers[i].status, LINALG_OK);
    }
    for (int i = 0; i < THREADS * PROBLEMS; i++) {
        trial *t = &workers[i / PROBLEMS].trials[i % PROBLEMS];
        size_t bytes = 0;
        char *concurrent = download_output(t, &bytes);
        assert_ok(trial_restore_output(t));
        assert_ok(trial_run(t, f->ctx, NULL));
        char *serial = download_output(t, &bytes);
        assert_int_equal(memcmp(concurrent, serial, bytes), 0);
        free(concurrent);
        free(serial);
        trial_close(t);
    }
}

static void a_forked_child_goes_on_using_the_cpu(void **state) {
    fixture *f = ready(state);
    if (f->device.type != LINALG_CPU)
        skip();
    f->dtype = LINALG_F32;
    trial t = open_trial(f, "m=600 n=600 k=600");
    assert_ok(trial_run(&t, f->ctx, "cblas"));
    assert_ok(trial_run(&t, f->ctx, "blocked"));
    const pid_t child = fork();
    if (child == 0)
        alarm(60);
    verdict result;
    const bool right = trial_check(&t, f->ctx, "cblas", 100000, false, &result) == LINALG_OK && result.passed &&
                       trial_check(&t, f->ctx, "blocked", 100000, false, &result) == LINALG_OK && result.passed;
    if (child == 0)
        _exit(!right);
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    assert_true(right);
    trial_close(&t);
}

SUITE(host, PER_DEVICE, cmocka_unit_test(a_repeated_call_allocates_nothing),
      cmocka_unit_test(scratch_stays_within_the_cap), cmocka_unit_test(without_memory_a_route_that_needs_none_runs),
      cmocka_unit_test(the_rounding_mode_is_left_as_found),
      cmocka_unit_test(threads_with_their_own_contexts_get_the_serial_bits),
      cmocka_unit_test(a_forked_child_goes_on_using_the_cpu));
