#ifndef LG_API_TUNING_H
#define LG_API_TUNING_H

#include "workload/parse.h"

/* A failure leaves the context as it was. */
linalg_status lg_tune_context(linalg_context *ctx, const lg_workload *file);

/* Reads the file first. Free its `lines` even on failure. */
linalg_status lg_load_tuning(linalg_context *ctx, const char *path, lg_workload *file);

#endif
