/* Reads the coefficients of the cost models, in the format that docs/costs.md describes. */
#ifndef LG_WORKLOAD_COST_FILE_H
#define LG_WORKLOAD_COST_FILE_H

#include "plan/costs.h"

/* Models that the text lacks keep the coefficients that `costs` has. `name` is for messages. */
linalg_status lg_parse_costs(const char *text, size_t length, const char *name, const lg_route_table *table,
                             lg_costs *costs);

/* Gives the target the library's own coefficients for its device, or else those for the most similar one. */
linalg_status lg_use_built_in_costs(lg_target *target);

/* Gives it those of a file, over the built-in ones. The caller frees `*loaded`. A failure changes nothing. */
linalg_status lg_load_costs(const char *path, lg_target *target, lg_costs **loaded);

/* The build makes this from the files in costs/. It ends with NULL. */
extern const char *const lg_built_in_costs[][2];

#endif
