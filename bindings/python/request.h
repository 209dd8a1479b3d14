/* A call that comes from Python. Its settings hold no pointer, so that XLA can keep them in a compiled program. */
#ifndef PYTHON_REQUEST_H
#define PYTHON_REQUEST_H

#include <linalg/linalg.h>

enum { MOST_ARRAYS = 12, ROUTE_NAME_SIZE = 48 };

typedef struct {
    linalg_operator op;
    double alpha, beta, rcond;
    linalg_triangle triangle;
    char route[ROUTE_NAME_SIZE]; /* forced, unless empty */

    bool transpose_a, transpose_b, batch_invariant;
    linalg_precision precision;
    linalg_activation activation;
    float scales[3]; /* of a, b and the output */
    int32_t zero_points[3];

    int array_count;
    uint8_t slots[MOST_ARRAYS]; /* of the inputs, and then of the outputs */
} request_settings;

typedef struct {
    request_settings settings;
    linalg_tensor views[MOST_ARRAYS];
    linalg_call call;
    linalg_gemm_options options;
} request;

typedef struct {
    const char *name;
    size_t offset; /* in the request, of the pointer to its view */
    linalg_output output;
} array_slot;

/* It ends with one that has no name. */
extern const array_slot array_slots[];

/* Makes the call from the settings, with no array yet. */
void begin_request(request *r);

/* Gives the call its next array, and returns the view to fill in. */
linalg_tensor *add_array(request *r, int slot);

#endif
