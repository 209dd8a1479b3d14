/* For tests that look at a solver's outputs themselves. */
#ifndef TESTS_OUTPUTS_H
#define TESTS_OUTPUTS_H

#include "support.h"

#include "half/convert.h"
#include "runtime/context.h"

typedef struct {
    const trial *operands;
    const char *route;
    trial_outputs outputs;
} outcome;

/* Uploads the trial, calls `examine` after each route that takes it, and closes it. */
static inline void examine_every_route(fixture *f, trial *t, void (*examine)(const outcome *, const void *),
                                       const void *expected) {
    const lg_route_table *table = f->ctx->backend->routes;
    int runs = 0;
    for (int row = 0; row < table->count; row++) {
        outcome found = {t, table->rows[row]->name};
        if (!trial_takes_route(t, f->ctx, found.route))
            continue;
        assert_ok(trial_upload(t));
        assert_ok(trial_run(t, f->ctx, found.route));
        assert_ok(trial_download(t, &found.outputs));
        examine(&found, expected);
        trial_outputs_free(&found.outputs);
        runs++;
    }
    assert_true(runs > 0);
    trial_close(t);
}

static inline double output_at(const outcome *o, lg_operand which, int64_t matrix, int64_t row, int64_t column) {
    return lg_load(lg_dtype_of(&o->operands->line.problem, which), o->outputs.of[which],
                   trial_index(o->operands, which, matrix, row, column));
}

#define fail_on(o, format, ...)                                                                                        \
    fail_msg("%s on %s: " format, (o)->route, lg_format_workload_line(&(o)->operands->line).chars, __VA_ARGS__)

/* Row by row. */
static inline void set_matrix(trial *t, lg_operand which, int64_t matrix, const double *elements) {
    const lg_line_operand x = lg_operand_of(&t->line, which);
    for (int64_t i = 0; i < x.rows * x.columns; i++)
        trial_set(t, which, matrix, i / x.columns, i % x.columns, elements[i]);
}

#endif
