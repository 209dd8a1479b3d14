/* What a context remembers of earlier calls must never show in a later one. */
#include "support.h"
#include "workload/parse.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static void the_same_problem_at_new_addresses(void **state) {
    fixture *f = ready(state);
    generator g = {3};
    for (int round = 0; round < (f->quick ? 40 : 300); round++) {
        const lg_workload_line line = random_line(&g, (linalg_dtype)(round % (LINALG_BF16 + 1)), 12);
        trial trials[2];
        for (int i = 0; i < LG_COUNT(trials); i++) {
            assert_ok(trial_open(&trials[i], &line, f->ctx, random_bits(&g), INT64_MAX));
            assert_ok(trial_run(&trials[i], f->ctx, NULL));
        }
        for (int i = 0; i < LG_COUNT(trials); i++) {
            assert_output(&trials[i], "a repeated call", BOUNDED);
            trial_close(&trials[i]);
        }
    }
}

static void a_repeated_call_is_still_checked(void **state) {
    fixture *f = ready(state);
    char *memory = NULL;
    assert_ok(memory_allocate(f->device, 4096, &memory));
    assert_ok(memory_copy(f->device, memory, (char[4096]){0}, 4096));
    const linalg_tensor a = linalg_matrix(memory, f->device, LINALG_F32, 16, 16);
    const linalg_tensor b = linalg_matrix(memory + 1024, f->device, LINALG_F32, 16, 16);
    linalg_tensor d = linalg_matrix(memory + 2048, f->device, LINALG_F32, 16, 16);
    assert_ok(linalg_gemm(f->ctx, &a, &b, &d, 1, 0, false, false));
    d.data = memory + 1792;
    assert_refused(linalg_gemm(f->ctx, &a, &b, &d, 1, 0, false, false), LINALG_OVERLAP, "overlaps b");
    d.data = NULL;
    assert_refused(linalg_gemm(f->ctx, &a, &b, &d, 1, 0, false, false), LINALG_INVALID_ARGUMENT, "NULL data");
    d.data = memory + 2049;
    assert_refused(linalg_gemm(f->ctx, &a, &b, &d, 1, 0, false, false), LINALG_INVALID_ARGUMENT, "aligned");
    assert_ok(linalg_context_wait(f->ctx));
    memory_free(f->device, memory);
}

enum { THREADS = 8, PROBLEMS = 48 };

typedef struct {
    const fixture *f;
    int calls;
    lg_workload_line lines[PROBLEMS];
    char *serial[PROBLEMS];
    atomic_int faults;
} stress;

static bool has_serial_answer(stress *s, const trial *t, int problem) {
    const trial_buffer *out = &t->buffer[LG_D];
    const size_t bytes = (size_t)(out->elements * lg_size_of(out->dtype));
    char *found = malloc(bytes);
    bool same = found && linalg_context_wait(t->ctx) == LINALG_OK &&
                memory_copy(t->device, found, out->memory, (int64_t)bytes) == LINALG_OK;
    same = same && (!s->serial[problem] || memcmp(found, s->serial[problem], bytes) == 0);
    if (s->serial[problem])
        free(found);
    else
        s->serial[problem] = found;
    return same;
}

/* cmocka's assertions work on one thread only. */
static void *make_mixed_calls(void *state) {
    static const linalg_context_options one_thread = {sizeof one_thread, .max_threads = 1};
    void *const own_stream = (void *)2; /* cudaStreamPerThread */
    stress *s = state;
    linalg_context *ctx = NULL;
    trial *trials = calloc(PROBLEMS, sizeof *trials);
    bool sound = trials && linalg_thread_context(s->f->device, &one_thread, &ctx) == LINALG_OK &&
                 linalg_context_set_stream(ctx, s->f->device.type == LINALG_CUDA ? own_stream : NULL) == LINALG_OK;
    generator g = {(uintptr_t)ctx};
    for (int i = 0; sound && i < PROBLEMS; i++)
        sound = trial_open(&trials[i], &s->lines[i], ctx, (uint64_t)i, INT64_MAX) == LINALG_OK;
    for (int call = 0; sound && call < PROBLEMS + s->calls; call++)
        sound =
            trial_run(&trials[call < PROBLEMS ? call : random_between(&g, 0, PROBLEMS - 1)], ctx, NULL) == LINALG_OK;
    for (int i = 0; trials && i < PROBLEMS; i++) {
        sound = sound && has_serial_answer(s, &trials[i], i);
        trial_close(&trials[i]);
    }
    free(trials);
    s->faults += !sound;
    return NULL;
}

static void eight_threads_get_the_serial_answers(void **state) {
    static stress s;
    generator g = {5};
    s = (stress){ready(state)};
    for (int i = 0; i < PROBLEMS; i++) {
        lg_text text = {0};
        lg_text_add(&text, "%s %s n=%d batch=%d", lg_operators[i % LG_OPERATOR_COUNT].name, i % 3 ? "f32" : "f64",
                    1 + i % 7, 1 + i % 3);
        s.lines[i] = random_line(&g, (linalg_dtype)(i % (LINALG_BF16 + 1)), 6);
        s.lines[i].problem.beta = 0;
        if (i % LG_OPERATOR_COUNT != LINALG_GEMM && i < 2 * LG_OPERATOR_COUNT)
            assert_ok(
                lg_parse_line(i % LG_OPERATOR_COUNT == LINALG_SYRK ? "syrk f32 n=5 k=9" : text.chars, &s.lines[i]));
        else if (s.lines[i].problem.batch.axes > 0)
            i--; /* small enough for a million calls */
    }
    pthread_t threads[THREADS];
    for (int count = 1; count <= THREADS; count += THREADS - 1) {
        for (int i = 0; i < count; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, make_mixed_calls, &s), 0);
        for (int i = 0; i < count; i++)
            pthread_join(threads[i], NULL);
        s.calls = (s.f->quick ? 8000 : 1000000) / THREADS;
    }
    for (int i = 0; i < PROBLEMS; i++)
        free(s.serial[i]);
    assert_int_equal(s.faults, 0);
}

SUITE(repeats, PER_DEVICE, cmocka_unit_test(the_same_problem_at_new_addresses),
      cmocka_unit_test(a_repeated_call_is_still_checked), cmocka_unit_test(eight_threads_get_the_serial_answers));
