#include "cpu/runtime/fork.h"

#include "base/text.h"

#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

static _Thread_local bool has_forked;

/* Only the one thread that `has_forked` gives it work. */
static struct {
    bool is_running;
    sem_t asked, done;
    int threads;
    lg_threaded_work *work;
    void *state;
    linalg_status status;
    lg_text error;
} leader;

static void after_fork_in_child(void) {
    has_forked = true;
    leader.is_running = false;
}

/* The host may use OpenMP, and fork, before it makes a context. */
__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) /* a signal's handler ran */
        continue;
}

static void *lead(void *unused) {
    for (;;) {
        await(&leader.asked);
        leader.status = lg_with_openmp_threads(leader.threads, leader.work, leader.state);
        leader.error = (lg_text){0};
        lg_text_add(&leader.error, "%s", linalg_last_error());
        sem_post(&leader.done);
    }
    return unused;
}

static linalg_status hand_to_leader(int threads, lg_threaded_work *work, void *state) {
    if (!leader.is_running) {
        pthread_t thread;
        sem_init(&leader.asked, 0, 0);
        sem_init(&leader.done, 0, 0);
        if (pthread_create(&thread, NULL, lead, NULL) != 0)
            return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not start a thread in the forked child");
        pthread_detach(thread);
        leader.is_running = true;
    }
    leader.threads = threads;
    leader.work = work;
    leader.state = state;
    sem_post(&leader.asked);
    await(&leader.done);
    return leader.status == LINALG_OK ? LINALG_OK : LG_FAIL(leader.status, "%s", leader.error.chars);
}

linalg_status lg_with_openmp_threads(int threads, lg_threaded_work *work, void *state) {
    if (has_forked && threads > 1)
        return hand_to_leader(threads, work, state);
    const int hosts_threads = omp_get_max_threads();
    if (threads == hosts_threads)
        return work(state);
    omp_set_num_threads(threads);
    const linalg_status status = work(state);
    omp_set_num_threads(hosts_threads);
    return status;
}
