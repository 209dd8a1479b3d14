/* Scratch memory: blocks that a context keeps from call to call, handed out like a stack within a call. */
#ifndef LG_RUNTIME_SCRATCH_H
#define LG_RUNTIME_SCRATCH_H

#include "base/arithmetic.h"

#include <linalg/context.h>

enum { LG_SCRATCH_ALIGNMENT = 256 };

/* Stands for scratch memory while a route is estimated: aligned, and never dereferenced. */
#define LG_NOWHERE ((char *)((intptr_t)1 << 62)) // NOLINT(performance-no-int-to-ptr)

typedef struct {
    char *memory;
    int64_t bytes;
} lg_block;

typedef enum {
    LG_SHARED_BLOCK, /* kept, and passed from stream to stream */
    LG_HOME_BLOCK,   /* kept for small calls on one stream, which then pay nothing for ordering */
    LG_OWN_BLOCK     /* allocated and released within the call */
} lg_block_kind;

typedef struct {
    lg_block blocks[LG_OWN_BLOCK + 1];
    lg_block active; /* this call's, or none yet */
    int64_t used;
} lg_scratch;

/* What `bytes` take up in a block. */
static inline int64_t lg_scratch_size(int64_t bytes) {
    return lg_round_up(bytes, LG_SCRATCH_ALIGNMENT);
}

/* Secures all that the call will take, so that it cannot run out after it has begun to write. A route that takes
   only once need not reserve. */
linalg_status lg_scratch_reserve(linalg_context *ctx, int64_t bytes);

/* Valid until the route that took it returns. */
linalg_status lg_scratch_take(linalg_context *ctx, int64_t bytes, char **memory);

/* Through the context's allocator, on its stream. */
linalg_status lg_allocate(linalg_context *ctx, int64_t bytes, lg_block *block);
void lg_release(linalg_context *ctx, lg_block *block);

/* At the end of a call, or when nothing that it has taken is needed any more. */
void lg_scratch_start_afresh(linalg_context *ctx);
void lg_scratch_release(linalg_context *ctx);

#endif
