/* What the suites share: a context for each group, and running a problem on every route. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include "harness/memory.h"
#include "harness/verify.h"
#include "plan/family.h"

#include <linalg/linalg.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define CPU ((linalg_device){LINALG_CPU, 0})

typedef enum { ONCE, ON_GPU, PER_DEVICE, PER_DEVICE_AND_DTYPE } repetition;

typedef struct {
    const char *name;
    repetition repeat;
    const struct CMUnitTest *tests;
    int count;
} suite;

#define SUITE(name, repeat, ...)                                                                                       \
    static const struct CMUnitTest name##_tests[] = {__VA_ARGS__};                                                     \
    const suite name##_suite = {#name, repeat, name##_tests, LG_COUNT(name##_tests)}

typedef struct {
    linalg_device device;
    linalg_operator op;
    linalg_dtype dtype;
    linalg_context_options options;
    linalg_context *ctx;      /* NULL if the device is absent */
    bool quick;               /* for runs under a sanitizer */
    int runs[LG_MOST_ROUTES]; /* of each route */
} fixture;

/* Skips the test if the device is absent, or fails it if LINALG_REQUIRE_GPU is set. */
fixture *ready(void **state);

#define assert_ok(call)                                                                                                \
    do {                                                                                                               \
        if ((call) != LINALG_OK)                                                                                       \
            fail_msg("%s: %s", #call, linalg_last_error());                                                            \
    } while (0)

/* Also that the last error contains `words`. */
void assert_refused(linalg_status status, linalg_status expected, const char *words);

/* `keys` is a workload line after its dtype. Every element of the operands can be set. */
trial open_trial(const fixture *f, const char *keys, ...) __attribute__((format(printf, 2, 3)));

typedef enum { BOUNDED, EXACT } accuracy;

/* The trial's output as it now is. `route` is for the message. */
void assert_output(const trial *t, const char *route, accuracy wanted);

/* Runs the planner's choice and each route that takes the problem, then closes the trial. */
void assert_on_every_route(fixture *f, trial *t, accuracy wanted);

/* Each route that begins so, and that the target has for the fixture's dtype, through assert_on_every_route(). */
void assert_every_route_ran(const fixture *f, const lg_family *family, const char *prefix, int times);

/* Version 0 is the newest. */
lg_target gpu_target(const char *name, int cuda_version);

const lg_route *planned_route(const char *line, const lg_target *target);

/* A temporary file with this text, which the caller unlinks. */
lg_text write_file(const char *text);

/* Random sizes up to `largest`, strides, batch axes, offsets, scalars and output dtype. */
lg_workload_line random_line(generator *g, linalg_dtype dtype, int64_t largest);

/* Bias, activation and output dtype; for bytes also scales and zero points. */
void add_random_epilogue(generator *g, lg_workload_line *line);

/* Makes B INT8 under a floating-point A, with one scale or one for each column. */
void add_random_weights(generator *g, lg_workload_line *line);

/* Of the fixture's operator and dtype. */
lg_workload_line random_solver_line(const fixture *f, generator *g, int64_t largest);

/* The whole buffer that holds the output. The caller frees it. */
char *download_output(const trial *t, size_t *bytes);

#endif
