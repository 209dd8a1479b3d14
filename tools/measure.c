/* `linalg measure`: times the candidates for each problem, as data for fitting the cost models. */
#include "command.h"

#include <math.h>

#include "bench/stopwatch.h"
#include "bench/sweep.h"
#include "cpu/simd/isa.h"
#include "harness/trial.h"
#include "plan/run.h"
#include "runtime/context.h"

#include <stdio.h>
#include <stdlib.h>

/* Of each route: its most promising variants, and some others so that the fit sees what they get wrong. */
enum { PROMISING = 3, OTHERS = 2, ROUNDS = 3 };

/* Candidates are left out beyond these multiples of the best estimate, and timed only once beyond these of the best
 * time. */
#define HOPELESS 8.0
#define OUT_OF_THE_RUNNING 2.0
#define LONG_SECONDS 3e-3

typedef struct {
    linalg_context *ctx;
    lg_any_problem *problem;
    lg_plan plan;
    double seconds;
} candidate;

typedef struct {
    lg_estimate offers[256];
    int count;
} offer_list;

static void note(void *state, const lg_estimate *offer, const lg_work *work) {
    offer_list *list = state;
    (void)work;
    if (list->count < LG_COUNT(list->offers))
        list->offers[list->count++] = *offer;
}

static int sooner_first(const void *x, const void *y) {
    const double difference = ((const lg_estimate *)x)->seconds - ((const lg_estimate *)y)->seconds;
    return (difference > 0) - (difference < 0);
}

/* The longer the best takes, the fewer others are worth the time. */
static int list_candidates(linalg_context *ctx, lg_any_problem *problem, generator *g, candidate *candidates) {
    const lg_route_table *table = ctx->backend->routes;
    const double best = lg_plan_cheapest(&problem->head, &ctx->target, 0).estimate.seconds;
    const double limit = HOPELESS / (best > 1e-3 ? 3 : 1) * best;
    int count = 0;
    for (int row = 0; row < table->count; row++) {
        offer_list list = {0};
        const lg_estimate whole = lg_observe_row(row, &problem->head, &ctx->target, &(lg_observer){note, &list});
        if (whole.refusal || whole.seconds > limit || (whole.seconds > OUT_OF_THE_RUNNING * best && one_in(g, 2)))
            continue;
        qsort(list.offers, (size_t)list.count, sizeof *list.offers, sooner_first);
        int plausible = 0;
        while (plausible < list.count && list.offers[plausible].seconds < 2 * list.offers[0].seconds)
            plausible++;
        const int wanted = whole.seconds > OUT_OF_THE_RUNNING * best || best > LONG_SECONDS ? 1 : PROMISING + OTHERS;
        for (int i = 0; i < lg_min(plausible, wanted) && count < MAX_CONTESTANTS; i++) {
            const int64_t chosen = i < PROMISING ? i : random_between(g, i, plausible - 1);
            candidates[count++] = (candidate){ctx, problem, {table->rows[row], row, list.offers[chosen]}, INFINITY};
            list.offers[chosen] = list.offers[i];
        }
    }
    return count;
}

static linalg_status run_candidate(void *state) {
    candidate *c = state;
    const linalg_status status = lg_run_plan(c->ctx, &c->problem->head, &c->plan, true);
    c->seconds = status == LINALG_UNSUPPORTED ? NAN : c->seconds;
    return status == LINALG_UNSUPPORTED ? LINALG_OK : status;
}

/* The least of a few times. The first call may load a kernel, so a short one is not timed. */
static linalg_status time_candidates(const stopwatch *watch, candidate *candidates, int count) {
    double best = INFINITY;
    for (int i = 0; i < count; i++)
        if (candidates[i].plan.estimate.seconds < LONG_SECONDS)
            LG_TRY(run_candidate(&candidates[i]));
    for (int round = 0; round < ROUNDS; round++) {
        contestant field[MAX_CONTESTANTS];
        int entered = 0;
        for (candidate *c = candidates; c < candidates + count; c++)
            if (round == 0 || (c->seconds < OUT_OF_THE_RUNNING * best && (round == 1 || best < LONG_SECONDS)))
                field[entered++] = (contestant){run_candidate, c};
        LG_TRY(time_once(watch, field, entered));
        for (int i = 0; i < entered; i++) {
            candidate *c = field[i].state;
            c->seconds = isnan(c->seconds) ? NAN : fmin(c->seconds, field[i].seconds);
            best = fmin(best, c->seconds);
        }
    }
    return LINALG_OK;
}

/* The times go in the line's comment, so that the output is a workload file. */
static linalg_status measure_trial(linalg_context *ctx, const stopwatch *watch, trial *t) {
    lg_any_problem problem = trial_problem(t);
    candidate candidates[MAX_CONTESTANTS];
    problem.head.scratch_cap = ctx->scratch_caps.call;
    const int count = list_candidates(ctx, &problem, &t->random, candidates);
    LG_TRY(time_candidates(watch, candidates, count));
    t->line.calls = 1;
    printf("%s #", lg_format_workload_line(&t->line).chars);
    for (const candidate *c = candidates; c < candidates + count; c++)
        if (isfinite(c->seconds))
            printf(" %s:%d=%.4g", c->plan.route->name, c->plan.estimate.variant, c->seconds * 1e6);
    putchar('\n');
    return fflush(stdout) == 0 ? LINALG_OK : LG_FAIL(LINALG_IO_ERROR, "the output could not be written");
}

static linalg_status measure_lines(linalg_context *ctx, const stopwatch *watch, const lg_workload *problems,
                                   uint64_t seed) {
    enum { QUICK_PERIOD = 20011 };
    for (int i = 0; i < problems->count; i++) {
        report_progress(i, problems->count);
        if (lg_is_empty(&problems->lines[i].problem) || problems->lines[i].in_place)
            continue;
        trial t;
        linalg_status status = trial_open(&t, &problems->lines[i], ctx, seed + (uint64_t)i, QUICK_PERIOD);
        if (status == LINALG_OK)
            status = measure_trial(ctx, watch, &t);
        trial_close(&t);
        LG_TRY(status);
    }
    return LINALG_OK;
}

static linalg_status measure_sources(const arguments *args, linalg_context *ctx, stopwatch *watch, lg_workload *sweep) {
    const bool on_cpu = ctx->device.type == LINALG_CPU;
    LG_TRY(stopwatch_open(watch, ctx->device, on_cpu, args->milliseconds));
    const lg_gpu_model *gpu = &ctx->target.gpu;
    printf("# The microseconds of each route:variant, from `linalg measure`, on %s.\n",
           ctx->backend->identify(&ctx->target).chars);
    printf("# device %s\n", ctx->backend->device_kind(&ctx->target).chars);
    if (on_cpu)
        printf("# cpu %s,%d,%u\n", ctx->target.cpu->name, ctx->target.blas_vector_bytes, ctx->target.abilities);
    else
        printf("# gpu %d,%d,%d,%d,%.4g,%.4g\n", gpu->architecture, gpu->multiprocessors, gpu->shared_bytes,
               gpu->fp64_ratio, gpu->bandwidth, gpu->clock);
    for (int i = 0; i < args->source_count; i++) {
        printf("# from %s\n", args->sources[i].name);
        LG_TRY(measure_lines(ctx, watch, &args->sources[i].problems, args->seed));
    }
    LG_TRY(draw_sweep(ctx->device.type, args->seed, (int)args->sweep, sweep));
    add_options_to_sweep(args->seed, sweep);
    printf("# from the sweep\n");
    return measure_lines(ctx, watch, sweep, args->seed);
}

// NOLINTNEXTLINE(readability-non-const-parameter): every subcommand has this signature
linalg_status measure_command(const arguments *args, json *out, bool *wrong) {
    (void)out, (void)wrong;
    arguments on_one_thread = *args; /* the CPU's models are for one thread */
    linalg_context *ctx = NULL;
    stopwatch watch = {0};
    lg_workload sweep = {0};
    on_one_thread.context.max_threads = 1;
    LG_TRY(open_context(&on_one_thread, &ctx));
    const linalg_status status = measure_sources(args, ctx, &watch, &sweep);
    free(sweep.lines);
    stopwatch_close(&watch);
    linalg_context_destroy(ctx);
    return status;
}
