#include "workload/parse.h"

#include "base/tensor.h"
#include "workload/text_file.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static linalg_status add_line(lg_workload *result, const lg_workload_line *line) {
    if ((result->count & (result->count - 1)) == 0) { /* the room doubles at each power of two */
        lg_workload_line *grown = realloc(result->lines, (size_t)lg_max(2 * (int64_t)result->count, 1) * sizeof *grown);
        if (!grown)
            return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate the workload");
        result->lines = grown;
    }
    result->lines[result->count++] = *line;
    return LINALG_OK;
}

/* A problem that has been read: its line with one call, and where it first stood. */
typedef struct {
    int index;
    char spelling[];
} known_problem;

static int compare_spellings(const void *x, const void *y) {
    return strcmp(((const known_problem *)x)->spelling, ((const known_problem *)y)->spelling);
}

/* `known` is a tree of tsearch's. */
static linalg_status add_calls(lg_workload *result, void **known, const lg_workload_line *line) {
    lg_workload_line once = *line;
    once.calls = 1;
    const lg_text text = lg_format_workload_line(&once);
    known_problem *problem = malloc(sizeof *problem + strlen(text.chars) + 1);
    if (problem) {
        problem->index = result->count;
        memcpy(problem->spelling, text.chars, strlen(text.chars) + 1);
    }
    known_problem *const *first = problem ? tsearch(problem, known, compare_spellings) : NULL;
    if (first && *first == problem)
        return add_line(result, line);
    free(problem);
    if (!first)
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate the workload");
    int64_t *calls = &result->lines[(*first)->index].calls;
    *calls = lg_min(*calls + line->calls, LG_MAX_ELEMENTS); // NOLINT(clang-analyzer-core.NullDereference): it was added
    return LINALG_OK;
}

uint64_t lg_add_to_checksum(uint64_t checksum, const char *statement) {
    for (; *statement; statement++)
        if (*statement != ' ' && *statement != '\t')
            checksum = (checksum ^ (uint64_t)(*statement | ' ')) * 0x100000001b3U + 1;
    return checksum;
}

/* What follows `keyword`, or NULL if the statement begins otherwise. */
static const char *after(const char *keyword, const char *statement) {
    if (strncasecmp(statement, keyword, strlen(keyword)) != 0)
        return NULL;
    return statement + strlen(keyword) + strspn(statement + strlen(keyword), " \t=");
}

static bool spells(const char *text, int base, uint64_t number) {
    char *end = NULL;
    return strtoull(text, &end, base) == number && end != text && !end[strspn(end, " \t")];
}

typedef struct {
    lg_workload *result;
    void *known;
} reader;

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is lg_for_each_statement()'s
static linalg_status parse_statement(void *state, char *start) {
    reader *r = state;
    lg_workload *result = r->result;
    const char *value = after(LG_CHECKSUM, start);
    result->sealed = value && spells(value, 16, result->checksum);
    result->checksum = lg_add_to_checksum(result->checksum, start);
    if (value)
        return result->sealed ? LINALG_OK
                              : LG_FAIL(LINALG_INVALID_ARGUMENT,
                                        "the checksum does not match: the file is damaged, or was edited");
    value = after(LG_TUNED_FOR, start);
    if (value) {
        lg_text_add(&result->tuned_for, "%s", value);
        return LINALG_OK;
    }
    value = after("version", start);
    if (value)
        return spells(value, 10, LG_WORKLOAD_VERSION)
                   ? LINALG_OK
                   : LG_FAIL(LINALG_UNSUPPORTED, "the format's version is \"%s\"; this linalg reads version %d", value,
                             LG_WORKLOAD_VERSION);
    lg_workload_line line;
    LG_TRY(lg_parse_line(start, &line));
    return add_calls(result, &r->known, &line);
}

linalg_status lg_parse_workload(const char *text, size_t length, const char *name, lg_workload *result) {
    *result = (lg_workload){0};
    reader r = {result};
    const linalg_status status = lg_for_each_statement(text, length, name, parse_statement, &r);
    tdestroy(r.known, free);
    LG_TRY(status);
    return result->count > 0 ? LINALG_OK : LG_FAIL(LINALG_INVALID_ARGUMENT, "%s holds no problem", name);
}

linalg_status lg_read_workload(const char *path, lg_workload *result) {
    *result = (lg_workload){0};
    char *text = NULL;
    size_t length = 0;
    linalg_status status = lg_read_file(path, &text, &length);
    if (status == LINALG_OK)
        status = lg_parse_workload(text, length, path, result);
    free(text);
    return status;
}
