#include "bench/stopwatch.h"

#include <math.h>

#include "base/error.h"
#include "bench/evict.h"
#include "gpu/runtime/device.h"
#include "harness/memory.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef LINALG_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

enum { MAX_ROUNDS = 101, MAX_REPEATS = 200, CACHE_LINE = 64 };

typedef double samples[MAX_CONTESTANTS][MAX_ROUNDS];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

linalg_status stopwatch_open(stopwatch *watch, linalg_device device, bool repeated, uint64_t milliseconds) {
    /* On the GPU, evicting also keeps the device busy while the host queues the next call. */
    const int64_t bytes =
        device.type == LINALG_CUDA ? 256 * LG_MIB : lg_max(2 * sysconf(_SC_LEVEL3_CACHE_SIZE), 64 * LG_MIB);
    *watch = (stopwatch){
        .device = device, .repeated = repeated, .budget = 1e-3 * (double)milliseconds, .evictor_bytes = bytes};
    LG_TRY(memory_allocate(device, bytes, &watch->evictor));
    if (device.type == LINALG_CPU)
        memset(watch->evictor, 1, (size_t)bytes);
    return LINALG_OK;
}

void stopwatch_close(stopwatch *watch) {
    memory_free(watch->device, watch->evictor);
}

static linalg_status time_on_host(const stopwatch *watch, const contestant *c, int calls, double *seconds) {
    if (c->prepare)
        LG_TRY(c->prepare(c->state));
    for (int64_t i = 0; !watch->repeated && i < watch->evictor_bytes; i += CACHE_LINE)
        (void)((const volatile char *)watch->evictor)[i];
    const double start = now();
    for (int call = 0; call < calls; call++)
        LG_TRY(c->run(c->state));
    *seconds = (now() - start) / calls;
    return device_wait(watch->device);
}

#ifdef LINALG_WITH_CUDA
#define CUDA_TRY(call) LG_TRY(lg_cuda_status(call, #call))

static linalg_status queue_round(const stopwatch *watch, const contestant *contestants, int count, int first,
                                 cudaEvent_t (*events)[2]) {
    for (int turn = 0; turn < count; turn++) {
        const int i = (first + turn) % count;
        if (contestants[i].prepare)
            LG_TRY(contestants[i].prepare(contestants[i].state));
        CUDA_TRY(launch_eviction(watch->evictor, watch->evictor_bytes));
        CUDA_TRY(cudaEventRecord(events[i][0], NULL));
        LG_TRY(contestants[i].run(contestants[i].state));
        CUDA_TRY(cudaEventRecord(events[i][1], NULL));
    }
    return LINALG_OK;
}

static linalg_status time_on_gpu(const stopwatch *watch, const contestant *contestants, int count, int rounds,
                                 samples times) {
    static cudaEvent_t events[MAX_ROUNDS][MAX_CONTESTANTS][2];
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < 2 * count; i++)
            if (!events[round][i / 2][i % 2])
                CUDA_TRY(cudaEventCreate(&events[round][i / 2][i % 2]));
    for (int round = 0; round < rounds; round++)
        LG_TRY(queue_round(watch, contestants, count, round, events[round]));
    LG_TRY(device_wait(watch->device));
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < count; i++) {
            float milliseconds = 0;
            CUDA_TRY(cudaEventElapsedTime(&milliseconds, events[round][i][0], events[round][i][1]));
            times[i][round] = 1e-3 * milliseconds;
        }
    return LINALG_OK;
}
#endif

static linalg_status time_rounds(const stopwatch *watch, const contestant *contestants, int count, int rounds,
                                 int calls, samples times) {
#ifdef LINALG_WITH_CUDA
    if (watch->device.type == LINALG_CUDA && !watch->repeated)
        return time_on_gpu(watch, contestants, count, rounds, times);
#endif
    for (int round = 0; round < rounds; round++)
        for (int turn = 0; turn < count; turn++) {
            const int i = (round + turn) % count;
            LG_TRY(time_on_host(watch, &contestants[i], calls, &times[i][round]));
        }
    return LINALG_OK;
}

linalg_status time_once(const stopwatch *watch, contestant *contestants, int count) {
    static samples times;
    LG_TRY(time_rounds(watch, contestants, count, 1, 1, times));
    for (int i = 0; i < count; i++) {
        const int calls = watch->repeated ? (int)fmin(1e-4 / times[i][0], MAX_REPEATS) : 1; /* the clock is coarse */
        if (calls > 1)
            LG_TRY(time_on_host(watch, &contestants[i], calls, &times[i][0]));
        contestants[i].seconds = times[i][0];
    }
    return LINALG_OK;
}

static int compare_doubles(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

linalg_status race(const stopwatch *watch, contestant *contestants, int count, int fewest_rounds, double share) {
    static samples times;
    LG_TRY(time_rounds(watch, contestants, count, 1, 1, times)); /* loads kernels and fills plan caches */
    const double start = now();
    LG_TRY(time_rounds(watch, contestants, count, 1, 1, times));
    const int64_t affordable = (int64_t)(share * watch->budget / (now() - start + 1e-9));
    bool spoils = false; /* its operands, so that it cannot simply be called again */
    for (int i = 0; i < count; i++)
        spoils |= contestants[i].prepare != NULL;
    const int calls = watch->repeated && !spoils ? (int)lg_max(lg_min(affordable / 15, MAX_REPEATS), 1) : 1;
    const int rounds = (int)lg_max(lg_min(affordable / calls, MAX_ROUNDS), fewest_rounds);

    LG_TRY(time_rounds(watch, contestants, count, rounds, calls, times));
    for (int i = 0; i < count; i++) {
        qsort(times[i], (size_t)rounds, sizeof(double), compare_doubles);
        contestants[i].seconds = (times[i][rounds / 2] + times[i][(rounds - 1) / 2]) / 2 *
                                 (contestants[i].repeats > 0 ? contestants[i].repeats : 1);
    }
    return LINALG_OK;
}
