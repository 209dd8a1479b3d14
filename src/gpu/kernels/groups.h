/* Where k is cut among groups of blocks, each leaves its sums in scratch memory, and a second kernel adds them in a
   fixed order. */
#ifndef LG_KERNELS_GROUPS_H
#define LG_KERNELS_GROUPS_H

#include "gpu/kernels/launcher.h"

typedef struct {
    char *partial_sums; /* [matrix][column][row][group] */
    int groups;
    lg_problem problem;
} lg_groups;

/* As the tensor cores give them. */
static inline int64_t lg_partial_sum_bytes(const lg_problem *p) {
    return lg_size_of(p->input) < 4 ? sizeof(float) : sizeof(double);
}

static inline int64_t lg_partial_sums_bytes(const lg_problem *p, int groups) {
    return groups > 1 ? p->m * p->n * lg_batch_count(&p->batch) * groups * lg_partial_sum_bytes(p) : 0;
}

/* Does nothing for one group. */
LG_LAUNCHER lg_launch_add_groups(const lg_groups *work, void *stream);

#endif
