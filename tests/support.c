#include "support.h"
#include "cpu/simd/isa.h"
#include "harness/targets.h"
#include "plan/planner.h"
#include "runtime/context.h"
#include "workload/parse.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EFFORT = 3000000 };

fixture *ready(void **state) {
    fixture *f = *state;
    const char *required = getenv("LINALG_REQUIRE_GPU");
    if (!f->ctx && required && *required && strcmp(required, "0") != 0)
        fail_msg("LINALG_REQUIRE_GPU is set, but %s", linalg_last_error());
    if (!f->ctx)
        skip();
    return f;
}

void assert_refused(linalg_status status, linalg_status expected, const char *words) {
    if (status != expected || !strstr(linalg_last_error(), words))
        fail_msg("got %s, \"%s\"; expected %s, \"%s\"", linalg_status_name(status), linalg_last_error(),
                 linalg_status_name(expected), words);
}

trial open_trial(const fixture *f, const char *keys, ...) {
    char text[LG_MESSAGE_SIZE];
    const int length = snprintf(text, sizeof text, "%s %s ", lg_operators[f->op].name, linalg_dtype_name(f->dtype));
    va_list values;
    va_start(values, keys);
    vsnprintf(text + length, sizeof text - (size_t)length, keys, values);
    va_end(values);
    lg_workload_line line;
    trial t;
    assert_ok(lg_parse_line(text, &line));
    assert_ok(trial_open(&t, &line, f->ctx, (uint64_t)(line.problem.m * 31 + line.problem.k), INT64_MAX));
    return t;
}

void assert_output(const trial *t, const char *route, accuracy wanted) {
    verdict result;
    if (trial_verify(t, EFFORT, wanted == EXACT, &result) != LINALG_OK)
        fail_msg("%s on %s: %s", route, lg_format_workload_line(&t->line).chars, linalg_last_error());
    if (!result.passed)
        fail_msg("%s on %s: %s", route, lg_format_workload_line(&t->line).chars, result.fault.chars);
}

/* `verified` holds the last output that passed. Routes often give the same bits, which need no second look. */
static void assert_route(fixture *f, const trial *t, const char *route, accuracy wanted, char **verified) {
    if (trial_run(t, f->ctx, route) != LINALG_OK)
        fail_msg("%s on %s: %s", route ? route : "the planner", lg_format_workload_line(&t->line).chars,
                 linalg_last_error());
    size_t bytes = 0;
    const bool comparable = t->line.problem.op == LINALG_GEMM && t->buffer[LG_D].period == t->buffer[LG_D].elements;
    char *output = comparable ? download_output(t, &bytes) : NULL;
    if (!output || !*verified || memcmp(output, *verified, bytes) != 0)
        assert_output(t, linalg_context_last_route(f->ctx), wanted);
    free(*verified);
    *verified = output;
}

/* By the work alone, so that refitting the cost models changes no test. */
static bool is_too_slow(const fixture *f, const lg_route *route, const lg_problem *problem) {
    const double flops = route->family->flops(problem);
    const double most_flops = strcmp(route->name, "reference") == 0     ? 1e8
                              : strcmp(route->name, "householder") == 0 ? 3e9
                              : f->device.type == LINALG_CPU            ? 5e9
                                                                        : 1e12;
    const double share = f->quick ? 0.02 : 1;
    return flops > share * most_flops || lg_estimate_route(route, problem, &f->ctx->target).launches > share * 5000;
}

void assert_on_every_route(fixture *f, trial *t, accuracy wanted) {
    char *verified = NULL;
    assert_ok(trial_upload(t));
    assert_route(f, t, NULL, wanted, &verified);
    const char *planned = linalg_context_last_route(f->ctx);
    const lg_any_problem problem = trial_problem(t);
    const lg_route_table *table = f->ctx->backend->routes;
    for (int row = 0; row < table->count && !lg_is_empty(&t->line.problem); row++) {
        const lg_route *route = table->rows[row];
        const bool done = strcmp(route->name, planned) == 0;
        if (!done && (!trial_takes_route(t, f->ctx, route->name) || is_too_slow(f, route, &problem.head)))
            continue;
        f->runs[row]++;
        if (!done) {
            assert_ok(trial_restore_output(t));
            assert_route(f, t, route->name, wanted, &verified);
        }
    }
    free(verified);
    trial_close(t);
}

void assert_every_route_ran(const fixture *f, const lg_family *family, const char *prefix, int times) {
    const lg_route_table *table = f->ctx->backend->routes;
    const unsigned abilities = f->ctx->target.abilities;
    for (int row = 0; row < table->count; row++) {
        const lg_route *route = table->rows[row];
        const bool lacks_instructions = strcmp(route->name, "onednn") == 0 && !(abilities & LG_CPU_BF16);
        if (route->family == family && strncmp(route->name, prefix, strlen(prefix)) == 0 &&
            route->dtypes & LG_DTYPE(f->dtype) && !(route->needs & ~abilities) && !lacks_instructions &&
            f->runs[row] < times)
            fail_msg("route %s ran only %d times on %s", route->name, f->runs[row], linalg_dtype_name(f->dtype));
    }
}

lg_target gpu_target(const char *name, int cuda_version) {
    lg_target target;
    assert_ok(gpu_target_named(name, cuda_version, &target));
    return target;
}

const lg_route *planned_route(const char *line, const lg_target *target) {
    lg_workload_line parsed;
    lg_any_problem problem;
    lg_plan plan;
    assert_ok(lg_parse_line(line, &parsed));
    assert_ok(lg_line_problem(&parsed, LG_DEFAULT_SCRATCH_CAP, &problem));
    assert_ok(lg_plan_problem(&problem.head, target, lg_forced_route(&parsed), &plan));
    return plan.route;
}

lg_text write_file(const char *text) {
    lg_text path = {0};
    lg_text_add(&path, "/tmp/linalg-test-XXXXXX");
    const int descriptor = mkstemp(path.chars);
    assert_int_equal(write(descriptor, text, strlen(text)), strlen(text));
    close(descriptor);
    return path;
}

char *download_output(const trial *t, size_t *bytes) {
    *bytes = (size_t)(t->buffer[LG_D].elements * lg_size_of(t->buffer[LG_D].dtype));
    char *copy = malloc(*bytes);
    assert_non_null(copy);
    assert_ok(device_wait(t->device));
    assert_ok(memory_copy(t->device, copy, t->buffer[LG_D].memory, (int64_t)*bytes));
    return copy;
}
