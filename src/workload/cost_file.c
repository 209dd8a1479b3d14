#include "workload/cost_file.h"

#include "ops/operators.h"
#include "runtime/backend.h"
#include "workload/text_file.h"

#include <locale.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COSTS_VERSION = 1, MOST_BUILT_IN = 16 };

#define SPACES " \t"
#define BAD_LINE(...) LG_FAIL(LINALG_INVALID_ARGUMENT, __VA_ARGS__)

typedef struct {
    const lg_route_table *table;
    lg_costs *costs;
    locale_t plain; /* the host's may have a decimal comma */
    lg_rows seen;
} reader;

/* NULL for a tag that this version lacks. */
static float *coefficients_for(lg_coefficients *all, const lg_cost_model *model, const char *tag) {
    for (int i = 0; tag && i < LG_DTYPE_COUNT; i++)
        if (strcasecmp(tag, linalg_dtype_name((linalg_dtype)i)) == 0)
            return all->by_dtype[i];
    for (int i = 0; tag && i < LG_OPERATOR_COUNT; i++)
        if (strcasecmp(tag, lg_operators[i].name) == 0)
            return all->by_operator[i];
    for (int i = 0; tag && i < LG_MOST_KINDS && model->kinds[i]; i++)
        if (strcasecmp(tag, model->kinds[i]) == 0)
            return all->by_kind[i];
    return tag ? NULL : all->own;
}

/* A term that a line leaves out has `absent`. */
static linalg_status read_terms(const reader *r, char *rest, float absent, float values[LG_TERMS]) {
    for (int i = 0; i < LG_TERMS; i++)
        values[i] = absent;
    for (char *name; (name = strtok_r(NULL, SPACES "=", &rest));) {
        const char *number = strtok_r(NULL, SPACES "=", &rest);
        char *end = NULL;
        int i = 0;
        while (i < LG_TERMS && strcasecmp(name, lg_terms[i].name) != 0)
            i++;
        if (i == LG_TERMS)
            return BAD_LINE("a term is \"%s\"; expected one that docs/costs.md lists", name);
        values[i] = number ? strtof_l(number, &end, r->plain) : NAN;
        if (!(values[i] >= 0 && isfinite(values[i])) || *end)
            return BAD_LINE("%s is \"%s\"; expected a number such as 1.5e-6", name, number ? number : "");
    }
    return LINALG_OK;
}

/* A model that this version lacks is passed over: its route may have been retired. */
static linalg_status read_statement(void *state, char *statement) {
    reader *r = state;
    char *rest = NULL;
    char *first = strtok_r(statement, SPACES, &rest);
    const bool is_device = strcasecmp(first, "device") == 0;
    if (is_device || strcasecmp(first, "version") == 0) {
        const char *value = strtok_r(NULL, SPACES "=", &rest);
        if (is_device)
            snprintf(r->costs->device, sizeof r->costs->device, "%s", value ? value : "");
        return is_device || (value && strtol(value, NULL, 10) == COSTS_VERSION)
                   ? LINALG_OK
                   : LG_FAIL(LINALG_UNSUPPORTED, "the format's version is \"%s\"; this linalg reads version %d",
                             value ? value : "", COSTS_VERSION);
    }
    char *tag = strchr(first, '/');
    if (tag)
        *tag++ = '\0';
    float values[LG_TERMS];
    LG_TRY(read_terms(r, rest, tag ? 1 : 0, values));
    for (int row = 0; row < r->table->count; row++) {
        const lg_cost_model *model = r->table->rows[row]->model;
        if (strcasecmp(model->name, first) != 0)
            continue;
        if (!(r->seen >> row & 1)) /* no factor of the earlier fit may stay */
            lg_reset_coefficients(&r->costs->of_row[row]);
        r->seen |= (lg_rows)1 << row;
        float *to = coefficients_for(&r->costs->of_row[row], model, tag);
        if (to)
            memcpy(to, values, sizeof values);
    }
    return LINALG_OK;
}

linalg_status lg_parse_costs(const char *text, size_t length, const char *name, const lg_route_table *table,
                             lg_costs *costs) {
    reader r = {table, costs, newlocale(LC_ALL_MASK, "C", (locale_t)0)};
    costs->device[0] = '\0';
    const linalg_status status = lg_for_each_statement(text, length, name, read_statement, &r);
    freelocale(r.plain);
    LG_TRY(status);
    return costs->device[0] && r.seen ? LINALG_OK
                                      : BAD_LINE("%s has no %s; expected a file from scripts/fit_costs.py", name,
                                                 r.seen ? "device line" : "model");
}

static int find_built_in(const char *device) {
    int index = 0;
    while (lg_built_in_costs[index][0] && strcmp(lg_built_in_costs[index][0], device) != 0)
        index++;
    return lg_built_in_costs[index][0] && index < MOST_BUILT_IN ? index : -1;
}

linalg_status lg_use_built_in_costs(lg_target *target) {
    static _Atomic(lg_costs *) parsed[MOST_BUILT_IN];
    const lg_backend *backend = lg_backend_for(target->type);
    const int own = find_built_in(backend->device_kind(target).chars);
    const int index = own >= 0 ? own : find_built_in(backend->usual_kind);
    if (!parsed[index]) {
        const char *text = lg_built_in_costs[index][1];
        lg_costs *costs = lg_unfitted_costs(backend->routes);
        const linalg_status status =
            costs ? lg_parse_costs(text, strlen(text), "the built-in costs", backend->routes, costs)
                  : LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate the cost models");
        if (status != LINALG_OK || !atomic_compare_exchange_strong(&parsed[index], &(lg_costs *){NULL}, costs))
            free(costs);
        LG_TRY(status);
    }
    target->costs = parsed[index];
    target->is_measured = own >= 0;
    return LINALG_OK;
}

static linalg_status read_over_built_in(const char *path, lg_target target, lg_costs *costs) {
    const lg_backend *backend = lg_backend_for(target.type);
    char *text = NULL;
    size_t length = 0;
    LG_TRY(lg_use_built_in_costs(&target));
    memcpy(costs->of_row, target.costs->of_row, (size_t)backend->routes->count * sizeof *costs->of_row);
    linalg_status status = lg_read_file(path, &text, &length);
    if (status == LINALG_OK)
        status = lg_parse_costs(text, length, path, backend->routes, costs);
    free(text);
    const lg_text kind = backend->device_kind(&target);
    if (*costs->device && strcasecmp(costs->device, kind.chars) != 0)
        return LG_FAIL(LINALG_DEVICE_MISMATCH, "%s was fitted for %s; expected %s", path, costs->device, kind.chars);
    return status;
}

linalg_status lg_load_costs(const char *path, lg_target *target, lg_costs **loaded) {
    lg_costs *costs = lg_unfitted_costs(lg_backend_for(target->type)->routes);
    const linalg_status status = costs ? read_over_built_in(path, *target, costs)
                                       : LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate the cost models");
    if (status != LINALG_OK) {
        free(costs);
        return status;
    }
    target->costs = *loaded = costs;
    target->is_measured = true;
    return LINALG_OK;
}
