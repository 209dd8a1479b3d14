#include "gpu/runtime/device.h"

#include "runtime/context.h"

static linalg_status absent(void) {
    return LG_FAIL(LINALG_UNSUPPORTED,
                   "this linalg was built without CUDA; expected a CPU device, or a build that found nvcc");
}

linalg_status lg_gpu_open(linalg_context *ctx, const linalg_context_options *options) {
    (void)ctx, (void)options;
    return absent();
}

void lg_gpu_close(linalg_context *ctx) {
    (void)ctx;
}

linalg_status lg_gpu_enter(linalg_context *ctx) {
    (void)ctx;
    return absent();
}

linalg_status lg_gpu_leave(linalg_context *ctx) {
    (void)ctx;
    return absent();
}

linalg_status lg_gpu_wait(linalg_context *ctx) {
    (void)ctx;
    return absent();
}

linalg_status lg_gpu_claim_scratch(linalg_context *ctx, int64_t bytes, lg_block_kind *kind) {
    (void)ctx, (void)bytes;
    *kind = LG_SHARED_BLOCK;
    return absent();
}

linalg_status lg_gpu_read(linalg_context *ctx, void *to, const void *from, int64_t bytes, int64_t apart,
                          int64_t count) {
    (void)ctx, (void)to, (void)from, (void)bytes, (void)apart, (void)count;
    return absent();
}

linalg_status lg_gpu_fork(linalg_context *ctx, int count, void **streams) {
    (void)count;
    *streams = ctx->stream;
    return absent();
}

linalg_status lg_gpu_join(linalg_context *ctx, int count) {
    (void)ctx, (void)count;
    return absent();
}

int lg_relax_capture(void) {
    return 0;
}

void lg_restore_capture(int mode) {
    (void)mode;
}

linalg_status lg_cuda_status(int error, const char *what) {
    (void)error, (void)what;
    return absent();
}
