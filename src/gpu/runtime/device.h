/* The calls of the CUDA runtime that host code needs. without_cuda.c stands in for them, so that routes can be planned
   in any build. */
#ifndef LG_GPU_RUNTIME_DEVICE_H
#define LG_GPU_RUNTIME_DEVICE_H

#include "runtime/scratch.h"

/* That a batch of cuSOLVER's calls is spread over, the context's own included. */
enum { LG_SIDE_STREAMS = 8 };

linalg_status lg_gpu_open(linalg_context *ctx, const linalg_context_options *options);
void lg_gpu_close(linalg_context *ctx);
linalg_status lg_gpu_enter(linalg_context *ctx);
linalg_status lg_gpu_leave(linalg_context *ctx);
linalg_status lg_gpu_wait(linalg_context *ctx);
linalg_status lg_gpu_claim_scratch(linalg_context *ctx, int64_t bytes, lg_block_kind *kind);

/* Copies `count` runs of `bytes`, which are `apart` on the device, to the host. It waits for the context's stream. */
linalg_status lg_gpu_read(linalg_context *ctx, void *to, const void *from, int64_t bytes, int64_t apart, int64_t count);

/* Gives `count` streams, the context's first, that follow what it has queued; and makes it wait for them again. */
linalg_status lg_gpu_fork(linalg_context *ctx, int count, void **streams);
linalg_status lg_gpu_join(linalg_context *ctx, int count);

/* Between these, the thread may allocate and make handles although a graph capture is under way. */
int lg_relax_capture(void);
void lg_restore_capture(int mode);

/* A cudaError_t as a status. */
linalg_status lg_cuda_status(int error, const char *what);

/* Calls a kernel's launcher. A build without CUDA has none to link, and no context that could get here. */
#ifdef LINALG_WITH_CUDA
#define LG_LAUNCH(launcher, ...) lg_cuda_status(launcher(__VA_ARGS__), #launcher)
#else
#define LG_LAUNCH(launcher, ...) lg_cuda_status((int)sizeof(launcher(__VA_ARGS__)), #launcher)
#endif

#endif
