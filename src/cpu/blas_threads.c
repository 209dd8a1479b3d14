/* MKL and OpenMP have a setting for each thread. BLIS and the pthreads build of OpenBLAS have one for the process,
   so while capped calls overlap the
   lowest cap holds, and the last of them puts the host's number back. */
#include "cpu/blas_threads.h"

#include <omp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define IF_LINKED __attribute__((weak, visibility("default")))
IF_LINKED int MKL_Set_Num_Threads_Local(int count); // NOLINT(readability-identifier-naming)
IF_LINKED int openblas_get_parallel(void);
IF_LINKED int openblas_get_num_threads(void);
IF_LINKED void openblas_set_num_threads(int count);
IF_LINKED int64_t bli_thread_get_num_threads(void);
IF_LINKED void bli_thread_set_num_threads(int64_t count);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int capped_calls, hosts_count;
static _Thread_local int hosts_local_count;

static int current_count(void) {
    return openblas_get_num_threads ? openblas_get_num_threads() : (int)bli_thread_get_num_threads();
}

static void set_count(int count) {
    if (openblas_set_num_threads)
        openblas_set_num_threads(count);
    else
        bli_thread_set_num_threads(count);
}

static void lock(void) {
    pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

/* The threads that were in capped calls do not exist in the child. */
static void after_fork_in_child(void) {
    if (capped_calls > 0 && current_count() != hosts_count)
        set_count(hosts_count);
    capped_calls = 0;
    unlock();
}

static void prepare_for_fork(void) {
    pthread_atfork(lock, unlock, after_fork_in_child);
}

static bool is_known_blas(void) {
    return MKL_Set_Num_Threads_Local || openblas_set_num_threads || bli_thread_set_num_threads;
}

bool lg_blas_follows_openmp(void) {
    enum { OPENBLAS_OPENMP = 2 };
    return openblas_get_parallel && openblas_get_parallel() == OPENBLAS_OPENMP;
}

void lg_cap_blas_threads(int cap) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (cap == 0 || !is_known_blas())
        return;
    if (MKL_Set_Num_Threads_Local) {
        hosts_local_count = MKL_Set_Num_Threads_Local(cap);
        return;
    }
    if (lg_blas_follows_openmp()) {
        hosts_local_count = omp_get_max_threads();
        omp_set_num_threads(cap < hosts_local_count ? cap : hosts_local_count);
        return;
    }
    pthread_once(&once, prepare_for_fork);
    lock();
    if (capped_calls++ == 0)
        hosts_count = current_count();
    if (cap < current_count())
        set_count(cap);
    unlock();
}

void lg_restore_blas_threads(int cap) {
    if (cap == 0 || !is_known_blas())
        return;
    if (MKL_Set_Num_Threads_Local) {
        MKL_Set_Num_Threads_Local(hosts_local_count);
        return;
    }
    if (lg_blas_follows_openmp()) {
        omp_set_num_threads(hosts_local_count);
        return;
    }
    lock();
    if (--capped_calls == 0 && current_count() != hosts_count)
        set_count(hosts_count);
    unlock();
}
