#include "bench/measure.h"

#include "core/parse.h"

#include <inttypes.h>

enum { CHECK_EFFORT = 2000000, FEWEST_ROUNDS = 9 };
#define RACE_SECONDS 0.1

typedef struct {
    const trial *operands;
    linalg_context *ctx;
    const char *route;
} our_call;

static linalg_status run_ours(void *state) {
    const our_call *call = state;
    return trial_run(call->operands, call->ctx, call->route);
}

static linalg_status enter(const trial *t, contestant timed, entry *result, contestant *field, int *count) {
    LG_TRY(trial_restore_output(t));
    LG_TRY(timed.run(timed.state));
    field[(*count)++] = timed;
    return trial_verify(t, CHECK_EFFORT, false, &result->checked);
}

static linalg_status measure_routes(bench *b, const trial *t, measurement *result) {
    const lg_route_table *table = b->ctx->backend->routes;
    const lg_problem problem = trial_problem(t);
    for (int row = 0; row < table->count && result->route_count < MAX_CONTESTANTS; row++) {
        const lg_route *route = table->rows[row];
        /* A loop over a million tiny products would take minutes. */
        if (!trial_takes_route(t, b->ctx, route->name) ||
            route->estimate(&problem, &b->ctx->target).seconds > 100 * result->ours.seconds)
            continue;
        our_call call = {t, b->ctx, route->name};
        entry *added = &result->routes[result->route_count++];
        contestant timed;
        LG_TRY(enter(t, (contestant){run_ours, &call, 0}, added, &timed, &(int){0}));
        LG_TRY(race(&b->watch, &timed, 1, 3, RACE_SECONDS / 10));
        added->name = route->name;
        added->seconds = timed.seconds;
    }
    return LINALG_OK;
}

/* The vendor has no call for an epilogue, for unsigned bytes or odd sizes of bytes, nor on the CPU for most
   narrow dtypes. It is then timed on the nearest problem that it does take. */
static bool nearest_for_vendor(const peer *vendor, const lg_workload_line *line, lg_workload_line *nearest) {
    const linalg_device_type device = vendor->device.type;
    const lg_problem *p = &line->problem;
    const bool odd_bytes = device == LINALG_CUDA && lg_is_byte(p->input) &&
                           (p->input != LINALG_I8 || p->b_input != LINALG_I8 || (p->m | p->n | p->k) % 4 != 0);
    const bool widened = (device == LINALG_CPU && lg_size_of(p->input) < 4 &&
                          (lg_has_epilogue(p) || line->packed || !peer_has_cpu_dtypes(vendor, p))) ||
                         lg_size_of(p->input) != lg_size_of(p->b_input);
    if (!widened && !odd_bytes && !lg_has_epilogue(p) && !line->packed)
        return false;
    const int64_t multiple = odd_bytes ? 16 : 1;
    lg_text text = {0};
    lg_text_add(&text, "gemm %s m=%" PRId64 " n=%" PRId64 " k=%" PRId64 " batch=%" PRId64 " layout=%c%c precision=%s",
                widened                ? "f32"
                : lg_is_byte(p->input) ? "i8"
                                       : linalg_dtype_name(p->input),
                lg_round_up(p->m, multiple), lg_round_up(p->n, multiple), lg_round_up(p->k, multiple),
                lg_batch_count(&p->batch), line->transpose_a && !odd_bytes ? 't' : 'n',
                line->transpose_b || odd_bytes ? 't' : 'n', lg_precision_names[p->precision]);
    return lg_parse_line(text.chars, nearest) == LINALG_OK;
}

static linalg_status measure_trials(bench *b, const trial *t, const trial *vendors, measurement *result) {
    const lg_problem problem = trial_problem(t);
    const lg_problem vendors_problem = trial_problem(vendors);
    result->flops = lg_flops(&problem);
    result->bytes = lg_bytes(&problem);
    LG_TRY(floor_seconds(&b->known, &b->vendor, &b->watch, &problem, &result->floor_seconds));
    LG_TRY(peer_choose(&b->vendor, &vendors_problem, &b->watch));

    our_call call = {t, b->ctx, NULL};
    contestant field[2];
    int count = 0;
    LG_TRY(enter(t, (contestant){run_ours, &call, 0}, &result->ours, field, &count));
    result->ours.name = linalg_context_last_route(b->ctx);
    result->vendor.name = b->vendor.name;
    if (b->vendor.name)
        LG_TRY(enter(vendors, (contestant){peer_run, &b->vendor, 0}, &result->vendor, field, &count));
    if (b->vendor.name && vendors != t)
        result->vendors_problem = lg_format_workload_line(&vendors->line);
    LG_TRY(race(&b->watch, field, count, FEWEST_ROUNDS, RACE_SECONDS));
    result->ours.seconds = field[0].seconds;
    result->vendor.seconds = count > 1 ? field[1].seconds : NAN;
    return b->all_routes && !lg_is_empty(&problem) ? measure_routes(b, t, result) : LINALG_OK;
}

static linalg_status measure_trial(bench *b, const trial *t, measurement *result) {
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
    trial t;
    linalg_status status = trial_open(&t, line, b->ctx, b->seed, b->data ? INT64_MAX : TRIAL_PERIOD);
    if (status == LINALG_OK && b->data)
        status = trial_fill(&t, b->data);
    if (status == LINALG_OK)
        status = measure_trial(b, &t, result);
    trial_close(&t);
    return status;
}
