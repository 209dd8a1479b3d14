/* What the double of a CUDA installation with two GPUs has recorded. */
#ifndef TESTS_TWO_GPUS_H
#define TESTS_TWO_GPUS_H

#include <stdbool.h>

typedef struct {
    bool has_context;
    int launches, allocations, frees, waits; /* for the whole device */
} gpu_record;

typedef struct {
    gpu_record gpu[2];
    bool refuses_clusters;
    int refusals;
} two_gpus_record;

extern two_gpus_record two_gpus;

/* The GPU whose context is current in this thread, or -1. */
int current_gpu(void);

#endif
