// Calls the handler for GPUs as XLA would, with the structs of jaxlib's own header. Doubles stand in for XLA and for
// the library, and print what reaches them.
#include <xla/ffi/api/c_api.h>

extern "C" {
#include "request.h"
#include "xla_handler.h"
}

#include <cstdio>

namespace {

linalg_allocator allocator;
char memory[1024];
XLA_FFI_ExecutionContext *const execution = reinterpret_cast<XLA_FFI_ExecutionContext *>(memory + 1);
XLA_FFI_Error *const error = reinterpret_cast<XLA_FFI_Error *>(memory + 2);

long place(const void *address) {
    return static_cast<const char *>(address) - memory;
}

template <typename Arguments>
bool is_sound(const Arguments *call, size_t least) {
    return call->struct_size >= least && call->ctx == execution;
}

XLA_FFI_Api double_of_xla() {
    XLA_FFI_Api api{};
    api.XLA_FFI_Stream_Get = [](XLA_FFI_Stream_Get_Args *call) {
        call->stream = memory + 7;
        return is_sound(call, XLA_FFI_Stream_Get_Args_STRUCT_SIZE) ? nullptr : error;
    };
    api.XLA_FFI_DeviceOrdinal_Get = [](XLA_FFI_DeviceOrdinal_Get_Args *call) {
        call->device_ordinal = 3;
        return is_sound(call, XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE) ? nullptr : error;
    };
    api.XLA_FFI_DeviceMemory_Allocate = [](XLA_FFI_DeviceMemory_Allocate_Args *call) {
        std::printf("allocate %zu %zu\n", call->size, call->alignment);
        call->data = memory + 512;
        return is_sound(call, XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE) && call->size < 1000 ? nullptr : error;
    };
    api.XLA_FFI_DeviceMemory_Free = [](XLA_FFI_DeviceMemory_Free_Args *call) {
        std::printf("free %zu at %ld\n", call->size, place(call->data));
        return is_sound(call, XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE) ? nullptr : error;
    };
    api.XLA_FFI_Error_Destroy = [](XLA_FFI_Error_Destroy_Args *call) {
        std::printf("destroy error %d\n", call->error == error);
    };
    api.XLA_FFI_Error_Create = [](XLA_FFI_Error_Create_Args *call) {
        std::printf("%s %d\n", call->message, call->errc == XLA_FFI_Error_Code_RESOURCE_EXHAUSTED);
        return error;
    };
    return api;
}

} // namespace

linalg_status linalg_thread_context(linalg_device device, const linalg_context_options *options, linalg_context **) {
    std::printf("gpu %d, scratch per call %d\n", device.index, options->scratch_per_call);
    allocator = options->allocator;
    return LINALG_OK;
}

linalg_status linalg_context_set_stream(linalg_context *, void *stream) {
    std::printf("stream at %ld\n", place(stream));
    return LINALG_OK;
}

linalg_status linalg_run(linalg_context *, const linalg_call *call) {
    std::printf("%s of %s at %ld on gpu %d\n", linalg_operator_name(call->op), linalg_dtype_name(call->a->dtype),
                place(call->a->data), call->out->device.index);
    allocator.release(nullptr, allocator.allocate(nullptr, 100, nullptr), 100, nullptr);
    return allocator.allocate(nullptr, 2000, nullptr) ? LINALG_OK : linalg_fail(LINALG_OUT_OF_MEMORY, "no memory");
}

int main() {
    request_settings settings{};
    settings.op = LINALG_POTRF;
    settings.array_count = 2;
    settings.slots[1] = 2;
    int64_t shape[] = {4, 4};
    XLA_FFI_Buffer a{sizeof a, nullptr, XLA_FFI_DataType_BF16, memory + 64, 2, shape};
    XLA_FFI_Array bytes{XLA_FFI_DataType_U8, sizeof settings, &settings};
    void *buffers[] = {&a}, *attributes[] = {&bytes};
    const XLA_FFI_Api api = double_of_xla();
    XLA_FFI_CallFrame frame{};
    frame.api = &api;
    frame.ctx = execution;
    frame.args.size = frame.rets.size = frame.attrs.size = 1;
    frame.args.args = frame.rets.rets = buffers;
    frame.attrs.attrs = attributes;
    return xla_run_on_gpu(reinterpret_cast<const xla_frame *>(&frame)) != error;
}
