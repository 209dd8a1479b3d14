/* GPU calls are asynchronous, can be captured, and survive changes of stream. */
#include "support.h"

#include "gpu/runtime/versions.h"
#include "runtime/context.h"

#ifdef LINALG_WITH_CUDA
#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <time.h>

#define assert_cuda(call) assert_int_equal(call, cudaSuccess)

static const char *const problems[] = {"m=7 n=5 k=3 batch=30", "m=301 n=303 k=305 beta=1 a_strides=610,2",
                                       "m=24 n=24 k=40000 layout=tn"};

typedef void route_test(fixture *f, trial *t, const char *route, cudaStream_t stream);

static void for_every_route(void **state, route_test *test) {
    fixture *f = ready(state);
    cudaStream_t stream = NULL;
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    assert_ok(linalg_context_set_stream(f->ctx, stream));
    const lg_route_table *table = f->ctx->backend->routes;
    for (int i = 0; i < LG_COUNT(problems) * 3; i++) {
        f->dtype = (linalg_dtype)(i % 3);
        trial t = open_trial(f, "%s", problems[i / 3]);
        for (int row = 0; row < table->count; row++)
            if (trial_takes_route(&t, f->ctx, table->rows[row]->name))
                test(f, &t, table->rows[row]->name, stream);
        trial_close(&t);
    }
    f->dtype = LINALG_F32;
    for (int i = 2; i < 2 * LG_OPERATOR_COUNT; i++) {
        f->op = (linalg_operator)(i / 2);
        trial t = open_trial(f, "n=%d batch=2", i % 2 ? 260 : 9);
        for (int row = 0; row < table->count; row++)
            if (!(table->rows[row]->needs & LG_CUSOLVER) && trial_takes_route(&t, f->ctx, table->rows[row]->name))
                test(f, &t, table->rows[row]->name, stream);
        trial_close(&t);
    }
    f->op = LINALG_GEMM;
    assert_ok(linalg_context_set_stream(f->ctx, NULL));
    assert_cuda(cudaStreamDestroy(stream));
}

static void capture_and_replay(fixture *f, trial *t, const char *route, cudaStream_t stream) {
    linalg_context *ctx = NULL; /* a fresh one, so that the captured call is its first */
    cudaGraph_t graph = NULL;
    cudaGraphExec_t replay = NULL;
    assert_ok(linalg_context_create_ex(f->device, &f->options, &ctx));
    assert_ok(linalg_context_set_stream(ctx, stream));
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    const linalg_status status = trial_run(t, ctx, route);
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_ok(status);
    assert_cuda(cudaGraphInstantiateWithFlags(&replay, graph, 0));

    assert_ok(trial_run(t, ctx, route));
    linalg_context_destroy(ctx);
    for (int round = 0; round < 2; round++) {
        trial_set(t, LG_A, 0, 0, 0, 1 + random_fraction(&t->random));
        assert_ok(device_wait(f->device));
        assert_ok(trial_upload(t));
        assert_cuda(cudaGraphLaunch(replay, stream));
        assert_output(t, route, BOUNDED);
    }
    assert_cuda(cudaGraphExecDestroy(replay));
    assert_cuda(cudaGraphDestroy(graph));
}

static void a_graph_outlives_later_calls_and_the_context(void **state) {
    for_every_route(state, capture_and_replay);
}

enum { CLOSED, OPEN, TIMED_OUT };

static void wait_at_gate(void *gate) {
    for (const time_t start = time(NULL); atomic_load((atomic_int *)gate) == CLOSED;)
        if (time(NULL) - start > 5)
            atomic_store((atomic_int *)gate, TIMED_OUT);
}

static void call_behind_a_gate(fixture *f, trial *t, const char *route, cudaStream_t stream) {
    assert_ok(trial_run(t, f->ctx, route));
    assert_ok(device_wait(f->device));
    assert_ok(trial_restore_output(t));
    atomic_int gate = CLOSED;
    assert_cuda(cudaLaunchHostFunc(stream, wait_at_gate, &gate));
    const linalg_status status = trial_run(t, f->ctx, route);
    const int found = atomic_exchange(&gate, OPEN);
    assert_output(t, route, BOUNDED);
    assert_ok(status);
    assert_int_equal(found, CLOSED);
}

static void calls_return_while_the_stream_is_blocked(void **state) {
    if (ready(state)->quick)
        skip(); /* sanitizers make launches wait */
    for_every_route(state, call_behind_a_gate);
}

static void scratch_is_safe_across_streams_that_come_and_go(void **state) {
    fixture *f = ready(state);
    f->dtype = LINALG_F16;
    trial trials[6];
    for (int i = 0; i < LG_COUNT(trials); i++)
        trials[i] = open_trial(f, "m=%d n=1001 k=%d", 1201 + 2 * (i % 3), 801 + 2 * i);
    for (int i = 0; i < LG_COUNT(trials); i++) {
        cudaStream_t stream = NULL;
        assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        assert_ok(linalg_context_set_stream(f->ctx, stream));
        for (int repeat = 0; repeat < 5; repeat++)
            assert_ok(trial_run(&trials[i], f->ctx, "restage"));
        assert_cuda(cudaStreamDestroy(stream));
    }
    assert_ok(linalg_context_set_stream(f->ctx, NULL));
    for (int i = 0; i < LG_COUNT(trials); i++) {
        assert_output(&trials[i], "restage", BOUNDED);
        trial_close(&trials[i]);
    }
}

SUITE(streams, ON_GPU, cmocka_unit_test(a_graph_outlives_later_calls_and_the_context),
      cmocka_unit_test(calls_return_while_the_stream_is_blocked),
      cmocka_unit_test(scratch_is_safe_across_streams_that_come_and_go));
#else
static void needs_a_cuda_build(void **state) {
    ready(state);
    fail_msg("a build without CUDA made a GPU context");
}

SUITE(streams, ON_GPU, cmocka_unit_test(needs_a_cuda_build));
#endif
