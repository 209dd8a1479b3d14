#include "bench/measure.h"

#include "bench/peer_results.h"
#include "ops/gemm/normalize.h"
#include "plan/planner.h"
#include "workload/parse.h"

#include <inttypes.h>
#include <stdio.h>

enum { CHECK_EFFORT = 2000000, FEWEST_ROUNDS = 9 };

typedef struct {
    const trial *operands;
    linalg_context *ctx;
    const char *route;
    lg_stored_call stored; /* made beforehand, as the vendor's arguments are */
} our_call;

static linalg_status run_ours(void *state) {
    const our_call *call = state;
    return linalg_run(call->ctx, &call->stored.call);
}

static linalg_status restore_ours(void *state) {
    return trial_restore_output(((const our_call *)state)->operands);
}

static contestant our_contestant(our_call *call) {
    trial_call(call->operands, call->route, &call->stored);
    return (contestant){run_ours, call, .prepare = call->operands->line.in_place ? restore_ours : NULL};
}

static void name_timing(timing *e, const char *name) {
    snprintf(e->name, sizeof e->name, "%.*s", (int)sizeof e->name - 1, name ? name : "");
}

static linalg_status enter(const trial *t, contestant timed, timing *result, contestant *field, int *count) {
    LG_TRY(trial_restore_output(t));
    LG_TRY(timed.run(timed.state));
    field[(*count)++] = timed;
    return trial_verify(t, CHECK_EFFORT, false, &result->checked);
}

static linalg_status measure_route(bench *b, const trial *t, const lg_route *route, int variant, measurement *result) {
    timing *added = &result->routes[result->route_count];
    snprintf(added->name, sizeof added->name, variant > 0 ? "%s:%d" : "%s", route->name, variant);
    our_call call = {t, b->ctx, added->name};
    contestant timed;
    const linalg_status status = enter(t, our_contestant(&call), added, &timed, &(int){0});
    if (status != LINALG_OK)
        return status == LINALG_UNSUPPORTED ? LINALG_OK : status;
    LG_TRY(race(&b->watch, &timed, 1, 3, 0.05));
    added->seconds = timed.seconds;
    result->route_count++;
    return LINALG_OK;
}

static linalg_status measure_routes(bench *b, const trial *t, measurement *result) {
    const lg_route_table *table = b->ctx->backend->routes;
    const lg_any_problem problem = trial_problem(t);
    for (int row = 0; row < table->count; row++) {
        const lg_route *route = table->rows[row];
        /* Hopeless routes are left out: a loop over a million tiny products would take minutes. */
        if (!trial_takes_route(t, b->ctx, route->name) ||
            lg_estimate_route(route, &problem.head, &b->ctx->target).seconds > 8 * result->ours.seconds)
            continue;
        for (int variant = 0; variant < lg_max(route->variants, 1) && result->route_count < MAX_CONTESTANTS; variant++)
            LG_TRY(measure_route(b, t, route, variant, result));
    }
    return LINALG_OK;
}

/* The vendor has no call for an epilogue, for UINT8 or odd sizes of INT8, nor on the CPU for most narrow dtypes. It
   is then timed on the nearest problem that it does take. */
static bool nearest_for_vendor(const peer *vendor, const lg_workload_line *line, lg_workload_line *nearest) {
    const linalg_device_type device = vendor->device.type;
    lg_gemm described;
    lg_gemm_described(&line->problem, 0, &described);
    const lg_gemm *p = &described;
    const bool odd_bytes = device == LINALG_CUDA && lg_is_int8(p->input) &&
                           (p->input != LINALG_I8 || p->b_input != LINALG_I8 || (p->m | p->n | p->k) % 4 != 0);
    const bool widened = (device == LINALG_CPU && lg_is_narrow(p->input) &&
                          (lg_has_epilogue(p) || line->packed || !peer_has_cpu_dtypes(vendor, p))) ||
                         lg_mixes_inputs(p);
    if (!widened && !odd_bytes && !lg_has_epilogue(p) && !line->packed)
        return false;
    const int64_t multiple = odd_bytes ? 16 : 1;
    lg_text text = {0};
    lg_text_add(&text, "gemm %s m=%" PRId64 " n=%" PRId64 " k=%" PRId64 " batch=%" PRId64 " layout=%c%c precision=%s",
                widened                ? "f32"
                : lg_is_int8(p->input) ? "i8"
                                       : linalg_dtype_name(p->input),
                lg_round_up(p->m, multiple), lg_round_up(p->n, multiple), lg_round_up(p->k, multiple),
                lg_batch_count(&p->batch), line->transpose_a && !odd_bytes ? 't' : 'n',
                line->transpose_b || odd_bytes ? 't' : 'n', lg_precision_names[p->precision]);
    return lg_parse_line(text.chars, nearest) == LINALG_OK;
}

static linalg_status measure_trials(bench *b, const trial *t, const trial *vendors, measurement *result) {
    const lg_any_problem problem = trial_problem(t);
    const lg_any_problem vendors_problem = trial_problem(vendors);
    result->flops = lg_family_of(problem.head.op)->flops(&problem.head);
    result->bytes = lg_family_of(problem.head.op)->bytes(&problem.head);
    LG_TRY(floor_seconds(&b->known, &b->vendor, &b->watch, &problem.head, &result->floor_seconds));
    LG_TRY(peer_choose(&b->vendor, &vendors_problem.gemm, &b->watch));

    our_call call = {t, b->ctx, NULL};
    contestant field[2];
    int count = 0;
    LG_TRY(enter(t, our_contestant(&call), &result->ours, field, &count));
    name_timing(&result->ours, linalg_context_last_route(b->ctx));
    name_timing(&result->vendor, b->vendor.name);
    if (b->vendor.name)
        LG_TRY(enter(vendors, (contestant){peer_run, &b->vendor, 0}, &result->vendor, field, &count));
    if (b->vendor.name && vendors != t)
        result->vendors_problem = lg_format_workload_line(&vendors->line);
    LG_TRY(race(&b->watch, field, count, FEWEST_ROUNDS, 1));
    result->ours.seconds = field[0].seconds;
    result->vendor.seconds = count > 1 ? field[1].seconds : NAN;
    return b->all_routes && !lg_is_empty(&t->line.problem) ? measure_routes(b, t, result) : LINALG_OK;
}

static linalg_status measure_solver(bench *b, const trial *t, solver_peer *vendor, measurement *result) {
    const lg_any_problem problem = trial_problem(t);
    our_call call = {t, b->ctx, NULL};
    const verdict unchecked = {.passed = true, .error = NAN};
    solver_call *fastest = NULL;
    contestant field[2];
    result->flops = lg_family_of(problem.head.op)->flops(&problem.head);
    result->bytes = lg_family_of(problem.head.op)->bytes(&problem.head);
    LG_TRY(floor_seconds(&b->known, &b->vendor, &b->watch, &problem.head, &result->floor_seconds));
    LG_TRY(enter(t, our_contestant(&call), &result->ours, field, &(int){0}));
    name_timing(&result->ours, linalg_context_last_route(b->ctx));
    LG_TRY(trial_restore_output(t));
    LG_TRY(solver_peer_open(vendor, &b->vendor, &problem.solver));
    LG_TRY(solver_peer_choose(vendor, &b->watch, &fastest));
    result->vendor.checked = unchecked;
    if (fastest)
        LG_TRY(check_peers_results(fastest, t, CHECK_EFFORT, &result->vendor.checked));
    field[1] = fastest ? solver_contestant(fastest) : (contestant){.seconds = NAN};
    LG_TRY(race(&b->watch, field, fastest ? 2 : 1, FEWEST_ROUNDS, 1));
    result->ours.seconds = field[0].seconds;
    result->vendor.seconds = field[1].seconds;
    name_timing(&result->vendor, fastest ? fastest->name.chars : NULL);
    for (solver_call *aside = vendor->calls; aside < vendor->calls + vendor->call_count; aside++) {
        if (!aside->aside)
            continue;
        contestant timed = solver_contestant(aside);
        LG_TRY(race(&b->watch, &timed, 1, FEWEST_ROUNDS, 0.5));
        result->routes[result->route_count] = (timing){.seconds = timed.seconds, .checked = unchecked};
        name_timing(&result->routes[result->route_count++], aside->name.chars);
    }
    return b->all_routes && !lg_is_empty(&t->line.problem) ? measure_routes(b, t, result) : LINALG_OK;
}

static linalg_status measure_trial(bench *b, const trial *t, measurement *result) {
    if (t->line.problem.op != LINALG_GEMM) {
        static solver_peer vendor;
        const linalg_status status = measure_solver(b, t, &vendor, result);
        solver_peer_close(&vendor);
        return status;
    }
    lg_workload_line nearest;
    if (!nearest_for_vendor(&b->vendor, &t->line, &nearest))
        return measure_trials(b, t, t, result);
    trial vendors;
    linalg_status status = trial_open(&vendors, &nearest, b->ctx, b->seed, TRIAL_PERIOD);
    if (status == LINALG_OK)
        status = measure_trials(b, t, &vendors, result);
    trial_close(&vendors);
    return status;
}

linalg_status measure(bench *b, const lg_workload_line *line, measurement *result) {
    *result = (measurement){0};
    if (b->data && line->problem.op != LINALG_GEMM)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "--data is for gemm");
    trial t;
    linalg_status status = trial_open(&t, line, b->ctx, b->seed, b->data ? INT64_MAX : TRIAL_PERIOD);
    if (status == LINALG_OK && b->data)
        status = trial_fill(&t, b->data);
    if (status == LINALG_OK)
        status = measure_trial(b, &t, result);
    trial_close(&t);
    return status;
}
