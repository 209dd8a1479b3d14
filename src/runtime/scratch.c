#include "runtime/scratch.h"

#include "base/tensor.h"
#include "runtime/context.h"

#include <inttypes.h>

void lg_release(linalg_context *ctx, lg_block *block) {
    if (block->memory)
        ctx->allocator.release(ctx->allocator.user, block->memory, (size_t)block->bytes, ctx->stream);
    *block = (lg_block){0};
}

linalg_status lg_allocate(linalg_context *ctx, int64_t bytes, lg_block *block) {
    char *memory = ctx->allocator.allocate(ctx->allocator.user, (size_t)bytes, ctx->stream);
    if (!memory)
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate %" PRId64 " bytes of scratch memory", bytes);
    *block = (lg_block){memory, bytes};
    if ((uintptr_t)memory % LG_SCRATCH_ALIGNMENT == 0)
        return LINALG_OK;
    linalg_fail(LINALG_INVALID_ARGUMENT, "options.allocator returned %p; expected an address aligned to %d bytes",
                (void *)memory, LG_SCRATCH_ALIGNMENT);
    lg_release(ctx, block);
    return LINALG_INVALID_ARGUMENT;
}

linalg_status lg_scratch_reserve(linalg_context *ctx, int64_t bytes) {
    lg_scratch *scratch = &ctx->scratch;
    bytes = lg_scratch_size(bytes);
    if (scratch->used + bytes <= scratch->active.bytes)
        return LINALG_OK;
    if (scratch->active.memory)
        return LG_FAIL(LINALG_DEVICE_ERROR, "a route took more scratch memory than it had reserved");

    lg_block_kind kind = ctx->scratch_per_call ? LG_OWN_BLOCK : LG_SHARED_BLOCK;
    if (ctx->backend->claim_scratch && !ctx->scratch_per_call)
        LG_TRY(ctx->backend->claim_scratch(ctx, bytes, &kind));
    lg_block *block = &scratch->blocks[kind];
    if (block->bytes < bytes) {
        lg_release(ctx, block);
        LG_TRY(lg_allocate(ctx, bytes, block));
    }
    scratch->active = *block;
    return LINALG_OK;
}

linalg_status lg_scratch_take(linalg_context *ctx, int64_t bytes, char **memory) {
    LG_TRY(lg_scratch_reserve(ctx, bytes));
    *memory = bytes > 0 ? ctx->scratch.active.memory + ctx->scratch.used : NULL;
    ctx->scratch.used += lg_scratch_size(bytes);
    return LINALG_OK;
}

void lg_scratch_start_afresh(linalg_context *ctx) {
    lg_release(ctx, &ctx->scratch.blocks[LG_OWN_BLOCK]);
    ctx->scratch.active = (lg_block){0};
    ctx->scratch.used = 0;
}

void lg_scratch_release(linalg_context *ctx) {
    lg_release(ctx, &ctx->scratch.blocks[LG_SHARED_BLOCK]);
    lg_release(ctx, &ctx->scratch.blocks[LG_HOME_BLOCK]);
}

lg_scratch_caps lg_scratch_caps_of(linalg_device_type type, const linalg_context_options *options) {
    const size_t asked = options->scratch_cap > 0 ? options->scratch_cap : LG_DEFAULT_SCRATCH_CAP;
    const int64_t cap = asked < (size_t)LG_MAX_ELEMENTS ? (int64_t)asked : LG_MAX_ELEMENTS;
    const int64_t home = lg_backend_for(type)->home_scratch ? lg_backend_for(type)->home_scratch(cap) : 0;
    return (lg_scratch_caps){.call = (cap - home) / LG_SCRATCH_ALIGNMENT * LG_SCRATCH_ALIGNMENT, .home = home};
}
