/* `linalg tune`: times the candidate routes for each problem, and writes the winners as a tuning file. */
#include "bench/stopwatch.h"
#include "command.h"
#include "harness/verify.h"
#include "plan/planner.h"
#include "runtime/context.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CHECK_EFFORT = 500000 };
/* Routes estimated this many times slower than the planner's choice are not tried. */
#define HOPELESS 3.0
/* The planner's choice stays unless it is beaten by more than timing noise. */
#define WORTHWHILE 0.98

typedef struct {
    const trial *operands;
    linalg_context *ctx;
    char route[LG_ROUTE_NAME_SIZE];
} candidate;

typedef struct {
    const arguments *args;
    json *out;
    linalg_context *ctx;
    stopwatch watch;
    FILE *text; /* in memory, so that a failure leaves any old file whole */
    uint64_t checksum;
} tuner;

static linalg_status restore_operands(void *state) {
    return trial_restore_output(((const candidate *)state)->operands);
}

static linalg_status run_candidate(void *state) {
    const candidate *c = state;
    return trial_run(c->operands, c->ctx, c->route);
}

/* The planner's choice comes first. */
static linalg_status list_candidates(linalg_context *ctx, const trial *t, candidate *candidates, int *count) {
    lg_any_problem problem = trial_problem(t);
    lg_plan planned;
    problem.head.scratch_cap = ctx->scratch_caps.call;
    LG_TRY(lg_plan_problem(&problem.head, &ctx->target, NULL, &planned));
    const lg_route_table *table = ctx->backend->routes;
    *count = 0;
    for (int turn = 0; turn < table->count; turn++) {
        const lg_route *route = table->rows[(planned.row + turn) % table->count];
        const lg_estimate estimate = lg_estimate_route(route, &problem.head, &ctx->target);
        if (estimate.refusal || estimate.waits || estimate.seconds > HOPELESS * planned.estimate.seconds)
            continue;
        for (int variant = 0; variant < lg_max(route->variants, 1) && *count < MAX_CONTESTANTS; variant++) {
            candidate *c = &candidates[*count];
            verdict result;
            *c = (candidate){.operands = t, .ctx = ctx};
            snprintf(c->route, sizeof c->route, variant > 0 ? "%s:%d" : "%s", route->name, variant);
            *count += trial_check(t, ctx, c->route, CHECK_EFFORT, false, &result) == LINALG_OK && result.passed;
        }
    }
    return *count > 0 ? LINALG_OK : LG_FAIL(LINALG_DEVICE_ERROR, "no route gave a right result");
}

static void write_statement(tuner *u, const char *statement) {
    u->checksum = lg_add_to_checksum(u->checksum, statement);
    fprintf(u->text, "%s\n", statement);
}

static linalg_status tune_trial(tuner *u, const trial *t) {
    candidate candidates[MAX_CONTESTANTS];
    contestant field[MAX_CONTESTANTS];
    int count = 0;
    LG_TRY(list_candidates(u->ctx, t, candidates, &count));
    for (int i = 0; i < count; i++)
        field[i] = (contestant){run_candidate, &candidates[i], .prepare = t->line.in_place ? restore_operands : NULL};
    LG_TRY(race(&u->watch, field, count, 7, 1));
    int best = 0;
    for (int i = 1; i < count; i++)
        if (field[i].seconds < fmin(field[best].seconds, WORTHWHILE * field[0].seconds))
            best = i;

    lg_workload_line line = t->line;
    memcpy(line.route, candidates[best].route, sizeof line.route);
    const lg_text text = lg_format_workload_line(&line);
    write_statement(u, text.chars);
    say(u->args, "%10.2f %10.2f  %s", field[best].seconds * 1e6, field[0].seconds * 1e6, text.chars);
    json_object(u->out, NULL);
    json_string(u->out, "problem", text.chars);
    json_number(u->out, "tuned_us", field[best].seconds * 1e6);
    json_number(u->out, "planned_us", field[0].seconds * 1e6);
    json_end(u->out);
    return LINALG_OK;
}

static linalg_status tune_line(tuner *u, lg_workload_line line) {
    if (lg_is_empty(&line.problem))
        return LINALG_OK;
    line.route[0] = '\0';
    trial t;
    linalg_status status = trial_open(&t, &line, u->ctx, u->args->seed, TRIAL_PERIOD);
    if (status == LINALG_OK)
        status = tune_trial(u, &t);
    trial_close(&t);
    return status;
}

static linalg_status tune_sources(tuner *u) {
    lg_text statement = {0};
    LG_TRY(stopwatch_open(&u->watch, u->ctx->device, u->args->repeated, u->args->milliseconds));
    lg_text_add(&statement, "version %d", LG_WORKLOAD_VERSION);
    write_statement(u, statement.chars);
    statement = (lg_text){0};
    lg_text_add(&statement, "%s %s", LG_TUNED_FOR, u->ctx->backend->identify(&u->ctx->target).chars);
    write_statement(u, statement.chars);

    say(u->args, "%10s %10s  %s", "tuned us", "planned us", "problem");
    json_array(u->out, "problems");
    for (int i = 0; i < u->args->source_count; i++) {
        const lg_workload *problems = &u->args->sources[i].problems;
        for (int j = 0; j < problems->count; j++) {
            report_progress(j, problems->count);
            LG_TRY(tune_line(u, problems->lines[j]));
        }
    }
    json_end(u->out);
    fprintf(u->text, "%s %016" PRIx64 "\n", LG_CHECKSUM, u->checksum);
    return LINALG_OK;
}

static linalg_status save(const char *path, const char *contents) {
    FILE *file = fopen(path, "w");
    const bool written = file && fputs(contents, file) >= 0;
    if (!file || fclose(file) != 0 || !written)
        return LG_FAIL(LINALG_IO_ERROR, "%s: %s", path, strerror(errno));
    return LINALG_OK;
}

// NOLINTNEXTLINE(readability-non-const-parameter): every subcommand has this signature
linalg_status tune_command(const arguments *args, json *out, bool *wrong) {
    (void)wrong;
    char *contents = NULL;
    size_t length = 0;
    tuner u = {.args = args, .out = out};
    LG_TRY(open_context(args, &u.ctx));
    u.text = open_memstream(&contents, &length);
    linalg_status status =
        u.text ? tune_sources(&u) : LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate the tuning file");
    if (u.text && fclose(u.text) == 0 && status == LINALG_OK)
        status = save(args->output, contents);
    if (status == LINALG_OK)
        say(args, "Wrote %s; give it to linalg_context_load_tuning, or to --tuning.", args->output);
    free(contents);
    stopwatch_close(&u.watch);
    linalg_context_destroy(u.ctx);
    return status;
}
