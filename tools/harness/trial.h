/* Real operands for a workload line, with a host copy to check a result against. */
#ifndef HARNESS_TRIAL_H
#define HARNESS_TRIAL_H

#include "harness/random.h"
#include "workload/line_call.h"

/* A larger operand repeats this many random values, so that it is quick to make. A prime, so that no stride hides. */
enum { TRIAL_PERIOD = 1000003 };

typedef struct {
    linalg_dtype dtype;
    char *memory;     /* on the device */
    char *host;       /* element i of `memory` starts as element i % period of this */
    int64_t elements; /* the view, its gaps, and for the output a guard on each side */
    int64_t period;
    int64_t origin; /* the view's first element */
} trial_buffer;

typedef struct {
    lg_workload_line line;
    linalg_context *ctx; /* that packs B, if the line asks for it */
    linalg_packed *packed;
    linalg_device device;
    trial_buffer buffer[LG_OPERANDS];
    linalg_tensor tensor[LG_OPERANDS]; /* as the call takes them; C's is D's unless it is separate */
    generator random;
} trial;

/* An input ends where its allocation does. So does an output if this is cleared, for a sanitizer to watch in place of
 * the guards. */
extern bool trial_guards_outputs;

/* Elements are uniform in (-1, 1), or over all the bytes. What must not be read is NaN, in operands of up to `period`
   elements. Close the trial even on failure. */
linalg_status trial_open(trial *t, const lg_workload_line *line, linalg_context *ctx, uint64_t seed, int64_t period);
void trial_close(trial *t);

/* The host copy, in the orientation of the product. Upload after changing it. */
double trial_get(const trial *t, lg_operand which, int64_t matrix, int64_t row, int64_t column);
void trial_set(trial *t, lg_operand which, int64_t matrix, int64_t row, int64_t column, double value);
void trial_set_all(trial *t, lg_operand which, double value);
linalg_status trial_upload(trial *t);
linalg_status trial_restore_output(const trial *t);

/* The index of an element in its buffer. */
int64_t trial_index(const trial *t, lg_operand which, int64_t matrix, int64_t row, int64_t column);

bool trial_writes(const trial *t, lg_operand which);

/* A NULL `route` leaves the choice to the line, and then to the planner. */
linalg_status trial_run(const trial *t, linalg_context *ctx, const char *route);

/* The call that it makes, which points into the trial. */
void trial_call(const trial *t, const char *route, lg_stored_call *stored);

bool trial_takes_route(const trial *t, const linalg_context *ctx, const char *route);

/* The canonical problem on the trial's memory, for calling a peer. */
lg_any_problem trial_problem(const trial *t);

#endif
