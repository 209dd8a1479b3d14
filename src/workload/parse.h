/* Reads workload lines and files, and tuning files, which are workload files too. docs/workloads.md has the format. */
#ifndef LG_WORKLOAD_PARSE_H
#define LG_WORKLOAD_PARSE_H

#include "workload/line.h"

#define LG_TUNED_FOR "tuned-for"
#define LG_CHECKSUM "checksum"

typedef struct {
    lg_workload_line *lines;
    int count;
    lg_text tuned_for; /* empty unless it is a tuning file */
    uint64_t checksum; /* of the statements so far */
    bool sealed;       /* the last statement was the right checksum */
} lg_workload;

/* One problem, without a comment. */
linalg_status lg_parse_line(const char *text, lg_workload_line *line);

/* A whole file's contents; `name` is for messages. Lines that differ only in `calls` become one. Free `lines` even on
   failure. */
linalg_status lg_parse_workload(const char *text, size_t length, const char *name, lg_workload *result);

/* "-" is standard input. */
linalg_status lg_read_workload(const char *path, lg_workload *result);

/* Adds a statement to a checksum, which ignores case and white space. */
uint64_t lg_add_to_checksum(uint64_t checksum, const char *statement);

/* "12.4" */
linalg_status lg_parse_cuda_version(const char *text, int *version);

#endif
