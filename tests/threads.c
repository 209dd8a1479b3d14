/* Sharing the BLAS and OpenMP with a host. */
#include "support.h"

#include "cpu/vendor/blas_threads.h"
#include "cpu/vendor/onednn_library.h"

#include <cblas.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static _Thread_local int mkls_count;

/* As libtorch exports it, beside whichever BLAS we call. */
int MKL_Set_Num_Threads_Local(int count); // NOLINT(readability-identifier-naming)
int MKL_Set_Num_Threads_Local(int count) {
    const int before = mkls_count;
    mkls_count = count;
    return before;
}

// NOLINTBEGIN(readability-redundant-declaration): weak, since another BLAS may be linked
__attribute__((weak)) int openblas_get_parallel(void);
__attribute__((weak)) int openblas_get_num_threads(void);
// NOLINTEND(readability-redundant-declaration)

static int threads_of_openblas(void) {
    return !openblas_get_parallel || openblas_get_parallel() == 2 ? omp_get_max_threads() : openblas_get_num_threads();
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is lg_shared_work's
static void note_thread_counts(void *counts, int64_t piece, char *scratch) {
    (void)piece, (void)scratch;
    memcpy(counts, (const int[]){threads_of_openblas(), mkls_count}, 2 * sizeof(int));
}

static linalg_context *capped_context(int cap) {
    linalg_context *ctx = NULL;
    linalg_context_create_ex(CPU, &(linalg_context_options){sizeof(linalg_context_options), .max_threads = cap}, &ctx);
    return ctx;
}

static void the_cap_holds_for_every_blas_in_the_process_and_is_undone(void **state) {
    (void)state;
    if (!openblas_get_parallel || threads_of_openblas() < 2)
        skip();
    const int before = threads_of_openblas();
    int during[2] = {0};
    linalg_context *ctx = capped_context(1);
    assert_ok(lg_share_blas_pieces(ctx, &(lg_shared_work){1, 1, 0, note_thread_counts, during}, true));
    assert_int_equal(during[0], 1);
    assert_int_equal(during[1], 1);
    assert_int_equal(threads_of_openblas(), before);
    assert_int_equal(mkls_count, 0);
    linalg_context_destroy(ctx);
}

enum { SIDE = 384, ELEMENTS = SIDE * SIDE };

typedef struct {
    int openmp_threads, cap; /* a cap of -1 is the host, which calls the BLAS itself */
    int rounds, wrong;
} caller;

/* Of integers, so that every order of the terms gives the same. */
static void *multiply_repeatedly(void *argument) {
    caller *c = argument;
    omp_set_num_threads(c->openmp_threads);
    linalg_context *ctx = capped_context((int)lg_max(c->cap, 0));
    double *a = malloc(2 * sizeof(double) * ELEMENTS);
    double *d = a + ELEMENTS;
    for (int i = 0; i < ELEMENTS; i++)
        a[i] = i % SIDE + c->cap + c->openmp_threads;
    const double row_sum = SIDE * (a[0] + a[SIDE - 1]) / 2;
    const linalg_tensor views[] = {linalg_matrix(a, CPU, LINALG_F64, SIDE, SIDE),
                                   linalg_matrix(d, CPU, LINALG_F64, SIDE, SIDE)};
    const linalg_gemm_options options = {sizeof options, .route = "cblas"};
    for (int round = 0; round < c->rounds; round++) {
        memset(d, 0, sizeof(double) * ELEMENTS);
        if (c->cap < 0)
            cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, SIDE, SIDE, SIDE, 1, a, SIDE, a, SIDE, 0, d, SIDE);
        else
            linalg_gemm_ex(ctx, &views[0], &views[0], NULL, &views[1], &options);
        for (int i = 0; i < ELEMENTS; i++)
            c->wrong += d[i] != row_sum * a[i];
    }
    free(a);
    linalg_context_destroy(ctx);
    return NULL;
}

static void run_together(const fixture *f, caller callers[3]) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        callers[i].rounds = f->quick ? 10 : 100;
        assert_int_equal(pthread_create(&threads[i], NULL, multiply_repeatedly, &callers[i]), 0);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(callers[0].wrong + callers[1].wrong + callers[2].wrong, 0);
}

static void callers_with_different_caps_and_counts_are_right(void **state) {
    run_together(ready(state), (caller[]){{4, 2}, {4, 4}, {4, -1}});
    run_together(ready(state), (caller[]){{2, 0}, {4, 0}, {3, 3}});
}

static void more_threads_than_openblas_was_built_for(void **state) {
    fixture *f = ready(state);
    const int before = omp_get_max_threads();
    f->op = LINALG_INVERSE;
    trial t = open_trial(f, "n=300 batch=300 a_strides=0,300,1");
    omp_set_num_threads(300);
    linalg_context *ctx = capped_context(0);
    const linalg_status status = trial_run(&t, ctx, "lapack");
    omp_set_num_threads(before);
    assert_ok(status);
    assert_output(&t, "lapack", BOUNDED);
    linalg_context_destroy(ctx);
    trial_close(&t);
}

static int kept_by_each_thread;
#pragma omp threadprivate(kept_by_each_thread)

static void fork_leaves_the_parents_threadprivate_data(void **state) {
    (void)state;
    int sum = 0;
#pragma omp parallel num_threads(2)
    kept_by_each_thread = 10 + omp_get_thread_num();
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
#pragma omp parallel num_threads(2) reduction(+ : sum)
    sum += kept_by_each_thread;
    assert_int_equal(sum, 21);
}

static unsigned stated_instruction_set;

static unsigned state_instruction_set(void) {
    return stated_instruction_set;
}

static void onednn_is_left_out_when_it_may_not_use_vnni(void **state) {
    (void)state;
    enum { AVX2_VNNI = 0xf, AVX512_CORE = 0x27, AVX512_CORE_VNNI = 0x67, AMX = 0xfef };
    static const unsigned sets[] = {AVX2_VNNI, AVX512_CORE, AVX512_CORE_VNNI, AMX};
    for (int i = 0; i < LG_COUNT(sets); i++) {
        stated_instruction_set = sets[i];
        assert_int_equal(lg_onednn_uses_vnni(&(lg_onednn){.instruction_set = state_instruction_set}), i >= 2);
    }
}

SUITE(threads, ONCE, cmocka_unit_test(the_cap_holds_for_every_blas_in_the_process_and_is_undone),
      cmocka_unit_test(callers_with_different_caps_and_counts_are_right),
      cmocka_unit_test(more_threads_than_openblas_was_built_for),
      cmocka_unit_test(fork_leaves_the_parents_threadprivate_data),
      cmocka_unit_test(onednn_is_left_out_when_it_may_not_use_vnni));
