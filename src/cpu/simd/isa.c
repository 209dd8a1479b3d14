#include "cpu/simd/isa.h"

#include "base/error.h"
#include "cpu/vendor/onednn_library.h"

#include <stdlib.h>
#include <string.h>

extern const lg_cpu_kernels lg_kernels_portable, lg_kernels_avx2, lg_kernels_avx512, lg_kernels_avx512_vnni;

static const lg_cpu_kernels *best_up_to(int level) {
#ifdef LINALG_X86_KERNELS
    /* Every processor with AVX2 and FMA has F16C. */
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                        __builtin_cpu_supports("avx512dq");
    if (level >= 3 && avx512 && __builtin_cpu_supports("avx512vnni"))
        return &lg_kernels_avx512_vnni;
    if (level >= 2 && avx512)
        return &lg_kernels_avx512;
    if (level >= 1 && avx2)
        return &lg_kernels_avx2;
#endif
    (void)level;
    return &lg_kernels_portable;
}

/* oneDNN is large, so it is loaded only where it can be used. */
unsigned lg_cpu_abilities(const lg_cpu_kernels *kernels) {
#ifdef LINALG_X86_KERNELS
    if (kernels == &lg_kernels_avx512_vnni)
        return LG_CPU_VNNI | (__builtin_cpu_supports("avx512bf16") ? LG_CPU_BF16 : 0) |
               (lg_process_onednn() ? LG_CPU_ONEDNN : 0);
#endif
    (void)kernels;
    return 0;
}

linalg_status lg_choose_cpu_kernels(const lg_cpu_kernels **kernels) {
    static const char *const names[] = {"portable", "avx2", "avx512", "avx512-vnni"};
    const char *cap = secure_getenv("LINALG_MAX_ISA");
    int level = LG_COUNT(names) - 1;
    while (cap && *cap && level >= 0 && strcasecmp(cap, names[level]) != 0)
        level--;
    if (level < 0)
        return LG_FAIL(LINALG_INVALID_ARGUMENT,
                       "LINALG_MAX_ISA is \"%s\"; expected portable, avx2, avx512 or avx512-vnni", cap);
    *kernels = best_up_to(level);
    return LINALG_OK;
}
