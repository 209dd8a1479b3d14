/* All that the planner may know about a device. It is plain data, so any device can be planned for anywhere. */
#ifndef LG_RUNTIME_TARGET_H
#define LG_RUNTIME_TARGET_H

#include <linalg/tensor.h>

#include <stdbool.h>

typedef struct {
    char name[64];
    int architecture; /* compute capability times ten */
    int multiprocessors;
    int shared_bytes;        /* the most that one block can have */
    int fp64_ratio;          /* its FP32 rate over its FP64 rate */
    double bandwidth;        /* bytes a second, by the datasheet */
    double clock;            /* hertz */
    int kernel_architecture; /* what our kernels for this GPU were compiled for */
    bool hopper_kernels;     /* and whether that includes sm_90a */
} lg_gpu_model;

typedef struct {
    linalg_device_type type;
    int threads;
    const struct lg_cpu_kernels *cpu;
    lg_gpu_model gpu;
    double bandwidth, clock; /* that the cost models' coefficients are relative to */
    const struct lg_costs *costs;
    bool is_measured; /* they were fitted on a device like this one */
    int cuda_version;
    int blas_vector_bytes; /* of the linked BLAS's kernels; 0 if unknown */
    unsigned abilities;    /* from gpu/runtime/versions.h, or cpu/simd/isa.h */
} lg_target;

#endif
