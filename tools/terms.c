/* `linalg explain --terms`: the work of every candidate, as scripts/fit_costs.py reads it. */
#include "command.h"
#include "plan/family.h"
#include "plan/planner.h"
#include "runtime/context.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    const lg_route *route;
    const lg_problem *problem;
    const lg_target *target;
} place;

static void print_candidate(void *state, const lg_estimate *candidate, const lg_work *work) {
    const place *at = state;
    const lg_cost_model *model = at->route->model;
    double values[LG_TERMS];
    lg_expand_work(work, at->target, values);
    printf("  %s:%d %s %s %s %s %.6g %.6g %d", at->route->name, candidate->variant, model->name,
           linalg_dtype_name(lg_costed_dtype(at->route->family->kernel_dtype(at->problem))),
           linalg_operator_name(at->problem->op), model->kinds[0] ? model->kinds[work->kind] : "-",
           fmax(work->calls, 1), candidate->seconds, candidate->waits);
    for (int i = 0; i < LG_TERMS; i++)
        if (values[i] > 0)
            printf(" %d=%.5g", i, values[i]);
    putchar('\n');
}

linalg_status print_terms(const arguments *args, const lg_target *target) {
    lg_target one_thread = *target;
    const lg_route_table *table = lg_backend_for(target->type)->routes;
    one_thread.threads = 1;
    for (int i = 0; i < LG_TERMS; i++)
        printf("%s:%d%c", lg_terms[i].name, (int)lg_terms[i].resource, i + 1 < LG_TERMS ? ' ' : '\n');
    for (const source *from = args->sources; from < args->sources + args->source_count; from++)
        for (const lg_workload_line *line = from->problems.lines; line < from->problems.lines + from->problems.count;
             line++) {
            lg_any_problem problem;
            lg_workload_line once = *line;
            once.calls = 1;
            LG_TRY(lg_line_problem(line, lg_scratch_caps_of(target->type, &args->context).call, &problem));
            puts(lg_format_workload_line(&once).chars);
            for (int row = 0; row < table->count && !lg_is_empty(&line->problem); row++)
                lg_observe_row(row, &problem.head, &one_thread,
                               &(lg_observer){print_candidate, &(place){table->rows[row], &problem.head, &one_thread}});
        }
    return LINALG_OK;
}
