/* Each thread's own contexts, for hosts whose operators have nowhere to keep one. */
#include "api/dispatch.h"
#include "api/tuning.h"
#include "plan/cache.h"
#include "runtime/log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct kept_context {
    linalg_context *ctx;
    const linalg_context_options *options;
    int tuning_revision;
    struct kept_context *next;
} kept_context;

static pthread_key_t key;
static bool has_key;

/* For each type of device. A context takes the file up when its thread next asks for it. */
static struct {
    lg_workload file;
    atomic_int revision;
} tunings[LINALG_CUDA + 1];
static pthread_mutex_t tunings_mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_tunings(void) {
    pthread_mutex_lock(&tunings_mutex);
}

static void unlock_tunings(void) {
    pthread_mutex_unlock(&tunings_mutex);
}

static void follow_tuning(kept_context *kept) {
    const linalg_device_type type = kept->ctx->device.type;
    if (kept->tuning_revision == tunings[type].revision)
        return;
    lock_tunings();
    kept->tuning_revision = tunings[type].revision;
    const linalg_status status = lg_tune_context(kept->ctx, &tunings[type].file);
    unlock_tunings();
    if (status != LINALG_OK)
        lg_warn(kept->ctx, "this thread does not follow the tuning file: %s", linalg_last_error());
}

static void destroy_all(void *first) {
    for (kept_context *kept = first, *next = NULL; kept; kept = next) {
        next = kept->next;
        linalg_context_destroy(kept->ctx);
        free(kept);
    }
}

static void set_up(void) {
    has_key = pthread_key_create(&key, destroy_all) == 0;
    pthread_atfork(lock_tunings, unlock_tunings, unlock_tunings);
}

static linalg_status add_context(linalg_device device, const linalg_context_options *options, linalg_context **ctx) {
    LG_TRY(linalg_context_create_ex(device, options, ctx));
    (*ctx)->ends_with_thread = true;
    kept_context *added = has_key ? malloc(sizeof *added) : NULL;
    if (added)
        *added = (kept_context){*ctx, options, .next = pthread_getspecific(key)};
    if (added && pthread_setspecific(key, added) == 0) {
        follow_tuning(added);
        return LINALG_OK;
    }
    free(added);
    linalg_context_destroy(*ctx);
    *ctx = NULL;
    return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not keep a context for this thread");
}

static void follow_thread_count(linalg_context *ctx) {
    const int threads = ctx->backend->threads(ctx->max_threads);
    if (threads == ctx->target.threads)
        return;
    if (ctx->plans->tuned)
        lg_warn(ctx, "the thread count went from %d to %d; the tuning file is still followed, but may not suit it",
                ctx->target.threads, threads);
    lg_forget_calls(ctx);
    ctx->target.threads = threads;
}

linalg_status linalg_thread_context(linalg_device device, const linalg_context_options *options, linalg_context **ctx) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!ctx)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "ctx is NULL; expected a place for the context");
    pthread_once(&once, set_up);
    for (kept_context *kept = has_key ? pthread_getspecific(key) : NULL; kept; kept = kept->next)
        if (kept->options == options && kept->ctx->device.type == device.type &&
            kept->ctx->device.index == device.index) {
            *ctx = kept->ctx;
            if ((*ctx)->backend->threads)
                follow_thread_count(*ctx);
            follow_tuning(kept);
            return LINALG_OK;
        }
    return add_context(device, options, ctx);
}

linalg_status linalg_thread_contexts_load_tuning(linalg_device device, const char *path) {
    linalg_context *ctx = NULL;
    lg_workload file;
    LG_TRY(linalg_thread_context(device, NULL, &ctx));
    const linalg_status status = lg_load_tuning(ctx, path, &file);
    if (status != LINALG_OK) {
        free(file.lines);
        return status;
    }
    lock_tunings();
    free(tunings[device.type].file.lines);
    tunings[device.type].file = file;
    tunings[device.type].revision++;
    unlock_tunings();
    return LINALG_OK;
}
