/* Reads workload lines and files. docs/workloads.md describes the format. */
#ifndef HARNESS_PARSE_H
#define HARNESS_PARSE_H

#include "core/workload.h"

typedef struct {
    lg_workload_line *lines;
    int count;
} workload;

/* One problem, without a comment. */
linalg_status parse_line(const char *text, lg_workload_line *line);

/* A whole file's contents; `name` is for messages. Lines that differ only in `calls` become one. Free `lines` even on
   failure. */
linalg_status parse_workload(const char *text, size_t length, const char *name, workload *result);

/* "-" is standard input. */
linalg_status read_workload(const char *path, workload *result);

/* "12.4" */
linalg_status parse_cuda_version(const char *text, int *version);

#endif
