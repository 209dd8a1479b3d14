/* The MXNet operators that the plugin computes. MXNet's own code still checks their attributes, shapes and dtypes. */
#ifndef MXNET_OPERATORS_H
#define MXNET_OPERATORS_H

#include <linalg/linalg.h>

enum { MOST_TENSORS = 4 };

typedef struct {
    linalg_context *ctx;
    const char *const *keys, *const *values;
    int attribute_count;
    linalg_tensor in[MOST_TENSORS], out[MOST_TENSORS];
    int in_count;
    void *(*allocate)(void *user, int bytes); /* on the CPU, until the call returns */
    void *user;
} request;

typedef struct {
    const char *name;
    linalg_status (*compute)(const request *r);
    bool keeps_sparse_rules; /* MXNet decides which sparse inputs come here */
    const char *twin;        /* for an operator under a name of its own, the built-in whose rules and gradient it has */
} mxnet_operator;

extern const mxnet_operator mxnet_operators[];
extern const int mxnet_operator_count;

#endif
