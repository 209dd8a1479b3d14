/* GNU OpenMP's threads do not survive fork(), and the thread that forked would wait for them for ever in the child.
   Ending them beforehand would erase the parent's threadprivate data, so in the child another thread leads our teams.
 */
#ifndef LG_CPU_RUNTIME_FORK_H
#define LG_CPU_RUNTIME_FORK_H

#include <linalg/status.h>

typedef linalg_status lg_threaded_work(void *state);

/* Runs `work` where OpenMP is usable, and is set to this many threads. The caller's own setting stays as it was. */
linalg_status lg_with_openmp_threads(int threads, lg_threaded_work *work, void *state);

#endif
