/* What the core asks of a kind of device. */
#ifndef LG_RUNTIME_BACKEND_H
#define LG_RUNTIME_BACKEND_H

#include "base/matrix.h"
#include "base/text.h"
#include "runtime/scratch.h"
#include "runtime/target.h"

#include <linalg/packed.h>

typedef struct {
    const struct lg_route_table *routes;
    /* In words, what a target without one of these abilities would need. */
    const char *(*requirement)(unsigned abilities);

    /* Fills in the context's target and state. `close` follows even if it fails. */
    linalg_status (*open)(linalg_context *ctx, const linalg_context_options *options);
    void (*close)(linalg_context *ctx);

    /* Around the routes of one call. `leave` follows only if `enter` succeeded. */
    linalg_status (*enter)(linalg_context *ctx);
    linalg_status (*leave)(linalg_context *ctx);

    linalg_status (*wait)(linalg_context *ctx);

    /* How many a call may use now, under this cap. NULL for a device without threads. */
    int (*threads)(int max_threads);

    /* All that timings on this target depend on, in words. */
    lg_text (*identify)(const lg_target *target);

    /* The kind of device that one set of cost models serves, and the kind whose models stand in for one that has none.
     */
    lg_text (*device_kind)(const lg_target *target);
    const char *usual_kind;

    /* Picks the block for a call that needs `bytes`, and makes it safe to use on the context's stream. May be NULL. */
    linalg_status (*claim_scratch)(linalg_context *ctx, int64_t bytes, lg_block_kind *kind);
    /* The part of a scratch cap that is set aside for the home block. May be NULL. */
    int64_t (*home_scratch)(int64_t cap);

    /* Fills a packed matrix from k x n `source`, and then what is derived from it, which takes `derived_bytes`. */
    int64_t (*derived_bytes)(const linalg_tensor *packed, const lg_target *target);
    linalg_status (*pack)(linalg_context *ctx, const lg_matrix *source, const linalg_packed *packed);
} lg_backend;

extern const lg_backend lg_cpu_backend;
extern const lg_backend lg_gpu_backend;

static inline const lg_backend *lg_backend_for(linalg_device_type type) {
    return type == LINALG_CUDA ? &lg_gpu_backend : &lg_cpu_backend;
}

#endif
