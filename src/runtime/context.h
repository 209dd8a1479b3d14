#ifndef LG_RUNTIME_CONTEXT_H
#define LG_RUNTIME_CONTEXT_H

#include "runtime/backend.h"

#define LG_DEFAULT_SCRATCH_CAP (512 * LG_MIB)
#define LG_NO_ROUTE "none"

/* Together they stay within the cap that the host set. */
typedef struct {
    int64_t call, home;
} lg_scratch_caps;

struct linalg_context {
    linalg_device device;
    const lg_backend *backend;
    void *backend_state, *vendor_state;
    lg_target target;
    void *stream;
    linalg_allocator allocator;
    lg_scratch scratch;
    lg_scratch_caps scratch_caps;
    bool scratch_per_call;
    bool ends_with_thread;
    int max_threads;
    linalg_logger logger;
    int recording; /* the file that LINALG_LOG names, or -1 */
    const char *last_route;
    struct lg_costs *loaded_costs; /* that the target uses, or NULL */
    struct lg_plan_cache *plans;
    struct lg_recent_call *recent_calls;
};

static inline linalg_status lg_check_context(const linalg_context *ctx) {
    return ctx ? LINALG_OK : LG_FAIL(LINALG_INVALID_ARGUMENT, "ctx is NULL; expected a context");
}

lg_scratch_caps lg_scratch_caps_of(linalg_device_type type, const linalg_context_options *options);

#endif
