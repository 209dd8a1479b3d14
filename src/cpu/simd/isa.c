#include "cpu/simd/isa.h"

#include "base/error.h"
#include "cpu/vendor/onednn_library.h"

#include <stdlib.h>
#include <string.h>

#ifdef LINALG_X86_KERNELS
#include <cpuid.h>
#endif

extern const lg_cpu_kernels lg_kernels_portable, lg_kernels_avx2, lg_kernels_avx512, lg_kernels_avx512_vnni;

static const char *const names[] = {"portable", "avx2", "avx512", "avx512_vnni"};
#ifdef LINALG_X86_KERNELS
static const lg_cpu_kernels *const builds[] = {&lg_kernels_portable, &lg_kernels_avx2, &lg_kernels_avx512,
                                               &lg_kernels_avx512_vnni};
#else
static const lg_cpu_kernels *const builds[] = {&lg_kernels_portable};
#endif

static int processor_level(void) {
#ifdef LINALG_X86_KERNELS
    /* Every processor with AVX2 and FMA has F16C. */
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                        __builtin_cpu_supports("avx512dq");
    return avx2 + avx512 + (avx512 && __builtin_cpu_supports("avx512vnni"));
#else
    return 0;
#endif
}

#ifdef LINALG_X86_KERNELS
/* Older compilers' __builtin_cpu_supports does not know it. */
static bool has_amx(void) {
    enum { EXTENDED_FEATURES = 7, AMX_TILE_IN_EDX = 1 << 24 };
    unsigned registers[4] = {0};
    __get_cpuid_count(EXTENDED_FEATURES, 0, &registers[0], &registers[1], &registers[2], &registers[3]);
    return registers[3] & AMX_TILE_IN_EDX;
}
#endif

/* oneDNN is large, so it is loaded only where it can be used. */
unsigned lg_cpu_abilities(const lg_cpu_kernels *kernels) {
#ifdef LINALG_X86_KERNELS
    if (kernels == &lg_kernels_avx512_vnni)
        return LG_CPU_VNNI | (__builtin_cpu_supports("avx512bf16") ? LG_CPU_BF16 : 0) |
               (lg_process_onednn() ? LG_CPU_ONEDNN : 0) | (has_amx() ? LG_CPU_AMX : 0);
#endif
    (void)kernels;
    return 0;
}

static linalg_status find_level(const char *origin, const char *name, int *level) {
    *level = LG_COUNT(names) - 1;
    while (*level >= 0 && strcasecmp(name, names[*level]) != 0)
        --*level;
    if (strcasecmp(name, "avx512-vnni") == 0)
        *level = LG_COUNT(names) - 1;
    return *level >= 0 ? LINALG_OK
                       : LG_FAIL(LINALG_INVALID_ARGUMENT,
                                 "%s is \"%s\"; expected portable, avx2, avx512 or avx512-vnni", origin, name);
}

linalg_status lg_choose_cpu_kernels(const lg_cpu_kernels **kernels) {
    const char *cap = secure_getenv("LINALG_MAX_ISA");
    int level = LG_COUNT(names) - 1;
    if (cap && *cap)
        LG_TRY(find_level("LINALG_MAX_ISA", cap, &level));
    *kernels = builds[lg_min(level, processor_level())];
    return LINALG_OK;
}

linalg_status lg_cpu_kernels_named(const char *name, const lg_cpu_kernels **kernels, unsigned *abilities) {
    int level = 0;
    LG_TRY(find_level("the instruction set", name, &level));
    if (level >= LG_COUNT(builds))
        return LG_FAIL(LINALG_UNSUPPORTED, "this build has no kernels for %s; expected portable", name);
    *kernels = builds[level];
    *abilities = level == LG_COUNT(names) - 1 ? LG_CPU_VNNI | LG_CPU_BF16 | LG_CPU_ONEDNN | LG_CPU_AMX : 0;
    return LINALG_OK;
}
