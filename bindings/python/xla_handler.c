#include "xla_handler.h"

#include "request.h"

#include <string.h>

enum { SCRATCH_ALIGNMENT = 256 };

static _Thread_local const xla_frame *running;

static void drop_error(void *error) {
    if (error)
        running->api->destroy_error(&(xla_destroy_call){{sizeof(xla_destroy_call)}, error});
}

/* XLA's allocator works in the order of its stream. */
static void *allocate(void *unused, size_t bytes, void *stream) {
    (void)unused, (void)stream;
    xla_allocate_call call = {{sizeof call}, running->execution, bytes, SCRATCH_ALIGNMENT};
    void *error = running->api->allocate(&call);
    drop_error(error);
    return error ? NULL : call.memory;
}

static void release(void *unused, void *memory, size_t bytes, void *stream) {
    (void)unused, (void)stream;
    drop_error(running->api->release(&(xla_free_call){{sizeof(xla_free_call)}, running->execution, bytes, memory}));
}

linalg_status xla_context(linalg_device device, linalg_context **ctx) {
    static const linalg_context_options on_gpu = {sizeof on_gpu, {allocate, release}, .scratch_per_call = true};
    return linalg_thread_context(device, device.type == LINALG_CUDA ? &on_gpu : NULL, ctx);
}

/* When a handler is registered, XLA calls it once to ask for its version. */
static bool answers_query(const xla_frame *frame) {
    const xla_extension *extension = frame->head.extensions;
    if (!extension || extension->type != XLA_METADATA_EXTENSION)
        return false;
    xla_metadata *metadata = ((const xla_metadata_extension *)extension)->metadata;
    metadata->version = (xla_version){{sizeof(xla_version)}, XLA_MAJOR, XLA_MINOR};
    metadata->traits = 0;
    return true;
}

static linalg_tensor view_of(const xla_buffer *buffer, linalg_device device) {
    static const int codes[] = {
        [LINALG_F16] = XLA_F16, [LINALG_BF16] = XLA_BF16, [LINALG_F32] = XLA_F32, [LINALG_F64] = XLA_F64,
        [LINALG_I8] = XLA_S8,   [LINALG_U8] = XLA_U8,     [LINALG_I32] = XLA_S32};
    size_t dtype = 0;
    while (dtype < sizeof codes / sizeof *codes && codes[dtype] != buffer->dtype)
        dtype++;
    return linalg_dense(buffer->data, device, (linalg_dtype)dtype, (int)buffer->rank, buffer->shape);
}

static linalg_status read_frame(const xla_frame *frame, linalg_device device, request *r) {
    const int64_t inputs = frame->inputs.count;
    const int64_t arrays = inputs + frame->outputs.count;
    const bool has_settings = frame->attributes.count == 1 && frame->attributes.items[0]->count == sizeof r->settings;
    if (has_settings)
        memcpy(&r->settings, frame->attributes.items[0]->data, sizeof r->settings);
    if (!has_settings || r->settings.array_count != arrays)
        return linalg_fail(LINALG_INVALID_ARGUMENT, "the program was compiled for another version of linalg_backend");
    begin_request(r);
    for (int i = 0; i < arrays; i++)
        *add_array(r, r->settings.slots[i]) =
            view_of(i < inputs ? frame->inputs.items[i] : frame->outputs.items[i - inputs], device);
    return LINALG_OK;
}

static void *run(const xla_frame *frame, linalg_device device, void *stream) {
    request r;
    linalg_context *ctx = NULL;
    running = frame;
    linalg_status status = read_frame(frame, device, &r);
    status = status == LINALG_OK ? xla_context(device, &ctx) : status;
    status = status == LINALG_OK ? linalg_context_set_stream(ctx, stream) : status;
    status = status == LINALG_OK ? linalg_run(ctx, &r.call) : status;
    running = NULL;
    xla_error_call failure = {{offsetof(xla_error_call, code) + sizeof failure.code},
                              linalg_last_error(),
                              status == LINALG_OUT_OF_MEMORY ? XLA_OUT_OF_MEMORY : XLA_INTERNAL_ERROR};
    return status == LINALG_OK ? NULL : frame->api->make_error(&failure);
}

void *xla_run_on_cpu(const xla_frame *frame) {
    return answers_query(frame) ? NULL : run(frame, (linalg_device){LINALG_CPU, 0}, NULL);
}

void *xla_run_on_gpu(const xla_frame *frame) {
    if (answers_query(frame))
        return NULL;
    xla_stream_call stream = {{sizeof stream}, frame->execution};
    xla_device_call device = {{offsetof(xla_device_call, index) + sizeof device.index}, frame->execution};
    void *error = frame->api->get_stream(&stream);
    error = error ? error : frame->api->get_device(&device);
    return error ? error : run(frame, (linalg_device){LINALG_CUDA, device.index}, stream.stream);
}
