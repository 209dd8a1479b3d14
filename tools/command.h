/* What the subcommands of `linalg` share. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include "harness/families.h"
#include "json.h"
#include "runtime/target.h"
#include "workload/parse.h"

enum { MAX_SOURCES = 32 };

typedef struct {
    const char *name; /* the file's, or "" for a problem given as arguments */
    lg_workload problems;
} source;

typedef struct {
    source sources[MAX_SOURCES];
    int source_count;
    bool json, all_routes, repeated, terms;
    bool device_given;
    linalg_device device;
    const char *gpu_name, *cpu_name;
    linalg_context_options context;
    const char *output, *tuning; /* paths of tuning files */
    const char *costs;
    const char *peers[MAX_SOURCES]; /* paths of libraries */
    int peer_count;
    uint64_t seed, sweep, milliseconds;
    const family *data; /* NULL for uniform numbers */
} arguments;

/* A subcommand sets `*wrong` when it finds a wrong result. `out` prints only with --json. */
typedef linalg_status subcommand(const arguments *args, json *out, bool *wrong);
subcommand info_command, explain_command, check_command, bench_command, tune_command, measure_command;

linalg_status print_terms(const arguments *args, const lg_target *target);

/* On the device that was asked for; else on the first GPU if there is one, else on the CPU. */
linalg_status open_context(const arguments *args, linalg_context **ctx);

/* Prints a line of the plain report, unless --json was given. */
void say(const arguments *args, const char *format, ...) __attribute__((format(printf, 2, 3)));

lg_text target_text(const lg_target *target);
lg_text version_text(int cuda_version);

/* Shows progress on standard error once the run has become long. */
void report_progress(int done, int total);

#endif
