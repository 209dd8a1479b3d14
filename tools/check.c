#include "command.h"

#include "harness/verify.h"
#include "plan/route.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <stdlib.h>

enum { EFFORT = 30000000 };

typedef struct {
    const arguments *args;
    json *out;
    linalg_context *ctx;
    int passed, failed;
} checker;

static linalg_status check_route(checker *c, const trial *t, const char *route) {
    verdict result;
    LG_TRY(trial_check(t, c->ctx, route, EFFORT, false, &result));
    *(result.passed ? &c->passed : &c->failed) += 1;
    say(c->args, "  %-16s %-5s error %.1e over %" PRId64 " outputs%s%s", route, result.passed ? "ok" : "WRONG",
        result.error, result.checked, result.passed ? "" : ": ", result.fault.chars);
    json_object(c->out, NULL);
    json_string(c->out, "route", route);
    json_bool(c->out, "passed", result.passed);
    json_number(c->out, "error", result.error);
    json_number(c->out, "outputs_checked", (double)result.checked);
    json_string(c->out, "fault", result.passed ? NULL : result.fault.chars);
    json_end(c->out);
    return LINALG_OK;
}

static linalg_status check_routes(checker *c, const trial *t) {
    if (lg_forced_route(&t->line))
        return check_route(c, t, t->line.route);
    for (int row = 0; row < c->ctx->backend->routes->count; row++) {
        const char *route = c->ctx->backend->routes->rows[row]->name;
        if (trial_takes_route(t, c->ctx, route))
            LG_TRY(check_route(c, t, route));
    }
    return LINALG_OK;
}

static linalg_status check_workload(checker *c, const lg_workload *problems) {
    for (int i = 0; i < problems->count; i++) {
        report_progress(i, problems->count);
        const lg_text text = lg_format_workload_line(&problems->lines[i]);
        say(c->args, "%s", text.chars);
        json_object(c->out, NULL);
        json_string(c->out, "problem", text.chars);
        json_array(c->out, "routes");
        trial t;
        linalg_status status = trial_open(&t, &problems->lines[i], c->ctx, c->args->seed, TRIAL_PERIOD);
        if (status == LINALG_OK)
            status = check_routes(c, &t);
        trial_close(&t);
        LG_TRY(status);
        json_end(c->out);
        json_end(c->out);
    }
    return LINALG_OK;
}

static linalg_status check_text(checker *c, const lg_text *text) {
    lg_workload problems;
    linalg_status status = lg_parse_workload(text->chars, (size_t)text->length, "the built-in problems", &problems);
    if (status == LINALG_OK)
        status = check_workload(c, &problems);
    free(problems.lines);
    return status;
}

static linalg_status check_built_in_problems(checker *c) {
    static const char *const shapes[] = {"m=128 n=256 k=192", "m=197 n=173 k=131 layout=nt alpha=0.5 beta=-1",
                                         "m=7 n=13 k=11 layout=tn batch=1000", "m=3 n=515 k=1025 layout=tt"};
    lg_text text = {0};
    lg_text_add(
        &text,
        "gemm i8 m=128 n=256 k=192 layout=nt\ngemm u8 m=197 n=173 k=131 out=u8 a_zero=128 d_scale=1000 d_zero=100\n");
    for (int dtype = 0; dtype <= LINALG_BF16; dtype++)
        for (int i = 0; i < LG_COUNT(shapes); i++)
            lg_text_add(&text, "gemm %s %s\n", linalg_dtype_name((linalg_dtype)dtype), shapes[i]);
    LG_TRY(check_text(c, &text));
    for (int op = LINALG_SYRK; op < LG_OPERATOR_COUNT; op++) {
        text = (lg_text){0};
        lg_text_add(&text, "%s f32 n=7 batch=100\n%s f64 n=140\n", lg_operators[op].name, lg_operators[op].name);
        LG_TRY(check_text(c, &text));
    }
    return LINALG_OK;
}

linalg_status check_command(const arguments *args, json *out, bool *wrong) {
    checker c = {.args = args, .out = out};
    LG_TRY(open_context(args, &c.ctx));
    say(args, "%s", target_text(&c.ctx->target).chars);
    json_string(out, "target", target_text(&c.ctx->target).chars);
    json_array(out, "problems");
    linalg_status status = args->source_count == 0 ? check_built_in_problems(&c) : LINALG_OK;
    for (int i = 0; status == LINALG_OK && i < args->source_count; i++)
        status = check_workload(&c, &args->sources[i].problems);
    linalg_context_destroy(c.ctx);
    LG_TRY(status);
    json_end(out);
    json_number(out, "passed", c.passed);
    json_number(out, "failed", c.failed);
    say(args, "%d passed, %d failed", c.passed, c.failed);
    *wrong = c.failed > 0;
    return LINALG_OK;
}
