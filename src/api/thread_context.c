/* Each thread's own contexts, for hosts whose operators have nowhere to keep one. */
#include "api/dispatch.h"
#include "plan/cache.h"
#include "runtime/log.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct kept_context {
    linalg_context *ctx;
    const linalg_context_options *options;
    struct kept_context *next;
} kept_context;

static pthread_key_t key;
static bool has_key;

static void destroy_all(void *first) {
    for (kept_context *kept = first, *next = NULL; kept; kept = next) {
        next = kept->next;
        linalg_context_destroy(kept->ctx);
        free(kept);
    }
}

static void make_key(void) {
    has_key = pthread_key_create(&key, destroy_all) == 0;
}

static linalg_status add_context(linalg_device device, const linalg_context_options *options, linalg_context **ctx) {
    LG_TRY(linalg_context_create_ex(device, options, ctx));
    (*ctx)->ends_with_thread = true;
    kept_context *added = has_key ? malloc(sizeof *added) : NULL;
    if (added)
        *added = (kept_context){*ctx, options, pthread_getspecific(key)};
    if (added && pthread_setspecific(key, added) == 0)
        return LINALG_OK;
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
    pthread_once(&once, make_key);
    for (const kept_context *kept = has_key ? pthread_getspecific(key) : NULL; kept; kept = kept->next)
        if (kept->options == options && kept->ctx->device.type == device.type &&
            kept->ctx->device.index == device.index) {
            *ctx = kept->ctx;
            if ((*ctx)->backend->threads)
                follow_thread_count(*ctx);
            return LINALG_OK;
        }
    return add_context(device, options, ctx);
}
