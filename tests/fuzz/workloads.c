/* Any bytes as a workload or tuning file. What is accepted must read back the same, and be planned for a GPU. */
#include "gpu/runtime/models.h"
#include "plan/planner.h"
#include "runtime/backend.h"
#include "workload/cost_file.h"
#include "workload/line_call.h"
#include "workload/parse.h"

#include <linalg/linalg.h>

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); // NOLINT(readability-identifier-naming)

static void examine(const lg_workload_line *line) {
    const lg_text text = lg_format_workload_line(line);
    lg_workload_line again;
    if (lg_parse_line(text.chars, &again) != LINALG_OK ||
        strcmp(lg_format_workload_line(&again).chars, text.chars) != 0)
        abort();
    lg_any_problem problem;
    lg_plan plan;
    lg_target target = lg_gpu_target(lg_gpu_model_named("h100"), LINALG_CUDA_VERSION(13, 0));
    if (lg_use_built_in_costs(&target) != LINALG_OK)
        abort();
    if (lg_line_problem(line, 480 * LG_MIB, &problem) == LINALG_OK && !lg_is_empty(&line->problem))
        lg_plan_problem(&problem.head, &target, lg_forced_route(line), &plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    lg_workload file;
    const bool accepted = lg_parse_workload((const char *)data, size, "input", &file) == LINALG_OK;
    for (int i = 0; accepted && i < file.count; i++)
        examine(&file.lines[i]);
    free(file.lines);
    const lg_route_table *routes = lg_backend_for(LINALG_CUDA)->routes;
    lg_costs *costs = lg_unfitted_costs(routes);
    lg_parse_costs((const char *)data, size, "input", routes, costs);
    free(costs);
    return 0;
}
