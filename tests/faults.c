/* Each allocation fails in turn. The call falls back or says so, nothing leaks, and the context goes on working. */
#include "support.h"
#include "workload/parse.h"

typedef struct {
    linalg_device device;
    int countdown, held; /* to the allocation that fails; and those not yet released */
    bool goes_on_failing;
} failing_heap;

static void *allocate(void *user, size_t bytes, void *stream) {
    (void)stream;
    failing_heap *heap = user;
    char *memory = NULL;
    heap->countdown--;
    if (heap->countdown == -1 || (heap->goes_on_failing && heap->countdown < 0))
        return NULL;
    heap->held += memory_allocate(heap->device, (int64_t)bytes, &memory) == LINALG_OK;
    return memory;
}

static void release(void *user, void *memory, size_t bytes, void *stream) {
    (void)bytes, (void)stream;
    failing_heap *heap = user;
    heap->held--;
    memory_free(heap->device, memory);
}

/* Returns whether the call got as far as the failing allocation. */
static bool fail_allocation(const fixture *f, const lg_workload_line *line, failing_heap heap, bool per_call) {
    const linalg_context_options options = {sizeof options, {allocate, release, &heap}, .scratch_per_call = per_call};
    linalg_context *ctx = NULL;
    trial t;
    assert_ok(linalg_context_create_ex(f->device, &options, &ctx));
    assert_ok(trial_open(&t, line, ctx, 1, INT64_MAX));
    const linalg_status status = trial_run(&t, ctx, NULL);
    const bool reached = heap.countdown < 0;
    if (status == LINALG_OK)
        assert_output(&t, linalg_context_last_route(ctx), BOUNDED);
    else if (status != LINALG_OUT_OF_MEMORY || !reached)
        fail_msg("%s: %s", lg_format_workload_line(line).chars, linalg_last_error());
    heap.countdown = INT32_MAX;
    if (status == LINALG_OK)
        assert_ok(trial_restore_output(&t)); /* after a refusal the operands must be as they were */
    assert_ok(trial_run(&t, ctx, NULL));
    assert_output(&t, linalg_context_last_route(ctx), BOUNDED);
    assert_true(!per_call || heap.held == 0);
    trial_close(&t);
    linalg_context_destroy(ctx);
    assert_int_equal(heap.held, 0);
    return reached;
}

static void each_allocation_fails_in_turn(void **state) {
    static const char *const lines[] = {"gemm f32 m=3 n=300 k=500 layout=nt beta=1",
                                        "gemm f16 m=301 n=303 k=305 beta=-1",
                                        "gemm bf16 m=40 n=48 k=3000 bias=column activation=gelu",
                                        "gemm u8 m=65 n=67 k=69 a_zero=7",
                                        "syrk f32 n=150 k=20 beta=1",
                                        "trsm f16 n=150 nrhs=40 in_place=1",
                                        "potrf f32 n=8 batch=40 in_place=1",
                                        "potrf f64 n=260 in_place=1",
                                        "inverse f32 n=260 batch=2 in_place=1",
                                        "solve f64 n=200 nrhs=3",
                                        "qr f32 m=300 n=200",
                                        "syevd f32 n=250 in_place=1",
                                        "gesvd f64 m=90 n=70"};
    const fixture *f = ready(state);
    int failures = 0;
    for (int i = 0; i < 2 * LG_COUNT(lines); i += 1 + 2 * f->quick) {
        lg_workload_line line;
        assert_ok(lg_parse_line(lines[i / 2], &line));
        for (int turn = 0;
             fail_allocation(f, &line, (failing_heap){f->device, turn, 0, i % 2}, i % 3 == 0) && i % 2 == 0; turn++)
            failures++;
    }
    assert_true(failures > 0);
}

SUITE(faults, PER_DEVICE, cmocka_unit_test(each_allocation_fails_in_turn));
