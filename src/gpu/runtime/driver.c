#include "gpu/runtime/driver.h"

#include "base/arithmetic.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define ENTRY(field, symbol) {offsetof(lg_cuda_driver, field), symbol}

static lg_cuda_driver driver;
static bool is_whole;

static void load(void) {
    static const struct {
        size_t offset;
        const char *symbol;
    } entries[] = {ENTRY(get_device, "cuDeviceGet"),
                   ENTRY(retain_primary_context, "cuDevicePrimaryCtxRetain"),
                   ENTRY(release_primary_context, "cuDevicePrimaryCtxRelease_v2"),
                   ENTRY(get_current_context, "cuCtxGetCurrent"),
                   ENTRY(get_current_device, "cuCtxGetDevice"),
                   ENTRY(get_context_id, "cuCtxGetId"),
                   ENTRY(push_context, "cuCtxPushCurrent_v2"),
                   ENTRY(pop_context, "cuCtxPopCurrent_v2"),
                   ENTRY(encode_tensor_map, "cuTensorMapEncodeTiled")};
    void *module = dlopen("libcuda.so.1", RTLD_LAZY);
    is_whole = module != NULL;
    for (int i = 0; is_whole && i < LG_COUNT(entries); i++) {
        void *address = dlsym(module, entries[i].symbol);
        memcpy((char *)&driver + entries[i].offset, (const void *)&address, sizeof address);
        is_whole = address != NULL;
    }
}

const lg_cuda_driver *lg_process_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_whole ? &driver : NULL;
}
