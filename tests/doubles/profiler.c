/* Stands in for a profiler: NVTX loads it through NVTX_INJECTION64_PATH, and it prints each range. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <stdio.h>

static int push(const char *name) {
    return fprintf(stderr, "range begins: %s\n", name);
}

static int pop(void) {
    return fprintf(stderr, "range ends\n");
}

// NOLINTNEXTLINE(readability-identifier-naming)
__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable functions = NULL;
    unsigned count = 0;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &functions, &count))
        return 0;
    *functions[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)(void (*)(void))push;
    *functions[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)(void (*)(void))pop;
    return 1;
}
