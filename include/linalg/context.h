#ifndef LINALG_CONTEXT_H
#define LINALG_CONTEXT_H

#include <linalg/tensor.h>

#include <stdbool.h>

/* One device, one stream and their scratch memory. A context serves one thread at a time. */
typedef struct linalg_context linalg_context;

/* The host's source of scratch memory on the context's device. `allocate` returns memory aligned to 256 bytes for
   use on `stream`, or NULL. `release` may be called while work queued on `stream` still uses the memory, so it must
   free in stream order, as cudaFreeAsync does. On the CPU `stream` is NULL. */
typedef struct {
    void *(*allocate)(void *user, size_t bytes, void *stream);
    void (*release)(void *user, void *memory, size_t bytes, void *stream);
    void *user;
} linalg_allocator;

typedef enum {
    LINALG_LOG_WARNING = 0, /* a call fell back to a slower route */
    LINALG_LOG_CALL = 1     /* every call, as a workload line with its route */
} linalg_log_level;

typedef struct {
    void (*write)(void *user, linalg_log_level level, const char *message);
    void *user;
    linalg_log_level level; /* the most detailed level to deliver */
} linalg_logger;

/* A CUDA version as CUDART_VERSION spells it: LINALG_CUDA_VERSION(7, 5) is 7050. */
#define LINALG_CUDA_VERSION(major, minor) ((major) * 1000 + (minor) * 10)

/* Set `size` to the struct's size. Zero in any other field means its default. */
typedef struct {
    size_t size;
    linalg_allocator allocator;
    linalg_logger logger;
    size_t scratch_cap;    /* bytes; 512 MiB by default. A cap of 1 rules scratch memory out. */
    int max_cuda_version;  /* plan as if no newer CUDA than this were present */
    int max_threads;       /* on the CPU; by default, as many as OpenMP and the BLAS are set to use */
    bool scratch_per_call; /* keep none between calls, since the allocator has a cache of its own */
    char unused[7];        /* never read, so that later fields lie past an older struct's padding */
} linalg_context_options;

LINALG_API linalg_status linalg_context_create(linalg_device device, linalg_context **ctx);
LINALG_API linalg_status linalg_context_create_ex(linalg_device device, const linalg_context_options *options,
                                                  linalg_context **ctx);

/* The calling thread's own context for this device and these options, which are told apart by their address and may be
   NULL. It is made on first use, follows OpenMP's thread count, and ends with the thread. Ask again for each call. */
LINALG_API linalg_status linalg_thread_context(linalg_device device, const linalg_context_options *options,
                                               linalg_context **ctx);

/* Later calls are queued on this cudaStream_t. NULL, the default, is CUDA's legacy default stream. */
LINALG_API linalg_status linalg_context_set_stream(linalg_context *ctx, void *cuda_stream);

/* Waits until the context's stream has done all its work. */
LINALG_API linalg_status linalg_context_wait(linalg_context *ctx);

/* Follows a file from `linalg tune`, in place of any earlier one. A stale or damaged file changes nothing. */
LINALG_API linalg_status linalg_context_load_tuning(linalg_context *ctx, const char *path);

/* The same for every context that linalg_thread_context gives from now on, in any thread, on devices like this one. */
LINALG_API linalg_status linalg_thread_contexts_load_tuning(linalg_device device, const char *path);

/* Plans with cost models that were fitted for this kind of device, in place of the built-in ones. See docs/costs.md. */
LINALG_API linalg_status linalg_context_load_costs(linalg_context *ctx, const char *path);

/* The route that served the context's latest call: "none" before any, and for a call with nothing to compute. */
LINALG_API const char *linalg_context_last_route(const linalg_context *ctx);

/* What a host that has BLAS and LAPACK of its own stands to gain from a route. */
typedef enum {
    LINALG_ROUTE_NONE = 0,       /* there is nothing to compute */
    LINALG_ROUTE_VENDOR = 1,     /* nothing: it only calls the vendor's library */
    LINALG_ROUTE_GENERAL = 2,    /* our kernel works as a BLAS does, so it gains only where that lacks the dtype */
    LINALG_ROUTE_SPECIALIZED = 3 /* our kernel suits this problem better */
} linalg_route_kind;

/* The route that a call would get. */
typedef struct {
    const char *name;
    bool vendor; /* its kind is LINALG_ROUTE_VENDOR */
    linalg_route_kind kind;
} linalg_route;

/* Work that is still queued completes. NULL is ignored. */
LINALG_API void linalg_context_destroy(linalg_context *ctx);

#endif
