/* Times contestants in turn, so that clock speed and temperature treat them alike. */
#ifndef BENCH_STOPWATCH_H
#define BENCH_STOPWATCH_H

#include <linalg/tensor.h>

#include <stdbool.h>

enum { MAX_CONTESTANTS = 64 };

typedef struct {
    linalg_status (*run)(void *state);
    void *state;
    double seconds;                        /* the median */
    linalg_status (*prepare)(void *state); /* before each timing, outside it; may be NULL */
    double repeats;                        /* if not 0, a run does only one of this many equal shares of the work */
} contestant;

typedef struct {
    linalg_device device;
    bool repeated; /* back-to-back calls on the host's clock; else single calls, cold, on the device's */
    double budget; /* the seconds that a whole race should take */
    char *evictor; /* reading it empties the cache */
    int64_t evictor_bytes;
} stopwatch;

linalg_status stopwatch_open(stopwatch *watch, linalg_device device, bool repeated, uint64_t milliseconds);
void stopwatch_close(stopwatch *watch);

/* One timing of each, with no warming up. */
linalg_status time_once(const stopwatch *watch, contestant *contestants, int count);

/* Runs for about this share of the budget, but at least `fewest_rounds`. */
linalg_status race(const stopwatch *watch, contestant *contestants, int count, int fewest_rounds, double share);

#endif
