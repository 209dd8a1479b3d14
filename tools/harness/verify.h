/* Holds a trial's output against a reference in extended precision, which shares no logic with the library. */
#ifndef HARNESS_VERIFY_H
#define HARNESS_VERIFY_H

#include "harness/trial.h"

typedef struct {
    bool passed;
    double error; /* the largest |error| / (|alpha| |A| |B| + |beta| |C|) among the outputs checked, or for a
 solver the largest scaled residual */
    int64_t checked;
    lg_text fault; /* the first one */
} verdict;

typedef struct {
    long double value, magnitude;
} reference;

reference reference_output(const trial *t, int64_t matrix, int64_t row, int64_t column);

/* Checks every output if that takes at most `effort` multiplications, else the corners and a random sample. With
   `exact`, an output must be the reference, rounded. Bytes around the view must be unchanged, unless the output is so
   large that it repeats. */
linalg_status trial_verify(const trial *t, int64_t effort, bool exact, verdict *result);

/* Host copies of the buffers that hold the outputs, unless they repeat. Free them even on failure. */
typedef struct {
    char *of[LG_OPERANDS];
} trial_outputs;

linalg_status trial_download(const trial *t, trial_outputs *outputs);
void trial_outputs_free(trial_outputs *outputs);

/* Restores the output, runs the route and verifies. */
linalg_status trial_check(const trial *t, linalg_context *ctx, const char *route, int64_t effort, bool exact,
                          verdict *result);

#endif
