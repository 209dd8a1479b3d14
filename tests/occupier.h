/* A kernel that holds multiprocessors until it is told to leave, or for a few seconds. */
#ifndef TESTS_OCCUPIER_H
#define TESTS_OCCUPIER_H

#include "gpu/runtime/launcher.h"

typedef struct {
    volatile int *flags; /* in host memory: whether to leave, whether time ran out, and whether each block is there */
    void *stream;
} occupier;

/* Returns once they are held. */
LG_LAUNCHER occupy(occupier *o, int multiprocessors, void *stream);

/* Returns whether it was still there. */
LG_LAUNCHER vacate(occupier *o);

#endif
