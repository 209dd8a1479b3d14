/* The part of the binary interface of XLA's FFI, version 0.3, that a handler needs. It is declared here so that a build
   needs no JAX. tests/python/xla_abi.cpp compares it with jaxlib's header. */
#ifndef PYTHON_XLA_ABI_H
#define PYTHON_XLA_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { XLA_MAJOR = 0, XLA_MINOR = 3, XLA_METADATA_EXTENSION = 1, XLA_INTERNAL_ERROR = 13, XLA_OUT_OF_MEMORY = 8 };
enum { XLA_S8 = 2, XLA_S32 = 4, XLA_U8 = 6, XLA_F16 = 10, XLA_F32 = 11, XLA_F64 = 12, XLA_BF16 = 16 };

typedef struct xla_extension {
    size_t size;
    int type;
    struct xla_extension *next;
} xla_extension;

/* Nearly every struct begins so. */
typedef struct {
    size_t size;
    xla_extension *extensions;
} xla_head;

typedef struct {
    xla_head head;
    int major, minor;
} xla_version;

typedef struct {
    size_t size;
    xla_version version;
    uint32_t traits;
} xla_metadata;

typedef struct {
    xla_extension base;
    xla_metadata *metadata;
} xla_metadata_extension;

typedef struct {
    xla_head head;
    int dtype;
    void *data;
    int64_t rank;
    const int64_t *shape;
} xla_buffer;

typedef struct {
    xla_head head;
    int64_t count;
    const int *types;
    const xla_buffer *const *items;
} xla_buffers;

typedef struct {
    int dtype;
    size_t count;
    const void *data;
} xla_array;

typedef struct {
    xla_head head;
    int64_t count;
    const int *types;
    const void *names;
    const xla_array *const *items;
} xla_attributes;

typedef struct {
    xla_head head;
    const char *message;
    int code;
} xla_error_call;

typedef struct {
    xla_head head;
    void *execution, *stream;
} xla_stream_call;

typedef struct {
    xla_head head;
    void *execution;
    int32_t index;
} xla_device_call;

typedef struct {
    xla_head head;
    void *execution;
    size_t bytes, alignment;
    void *memory;
} xla_allocate_call;

typedef struct {
    xla_head head;
    void *execution;
    size_t bytes;
    void *memory;
} xla_free_call;

typedef struct {
    xla_head head;
    void *error;
} xla_destroy_call;

/* Each function returns an error, or NULL. */
typedef struct {
    xla_head head;
    xla_version version;
    const void *internal;
    void *(*make_error)(xla_error_call *);
    void *get_message;
    void (*destroy_error)(xla_destroy_call *);
    void *register_handler;
    void *(*get_stream)(xla_stream_call *);
    void *types_and_state[4];
    void *(*allocate)(xla_allocate_call *);
    void *(*release)(xla_free_call *);
    void *threads_futures_and_run[6];
    void *(*get_device)(xla_device_call *);
} xla_api;

typedef struct {
    xla_head head;
    const xla_api *api;
    void *execution;
    int stage;
    xla_buffers inputs, outputs;
    xla_attributes attributes;
} xla_frame;

#endif
