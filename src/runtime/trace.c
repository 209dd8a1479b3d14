#include "runtime/trace.h"

#ifdef LINALG_WITH_NVTX
#include <nvtx3/nvToolsExt.h>
#include <string.h>

void lg_trace_begin(const char *operator_name, const char *route) {
    enum { LONGEST_WORD = 48 };
    static _Thread_local struct {
        const char *operator_name, *route;
        char name[3 * LONGEST_WORD];
    } last;
    if (operator_name != last.operator_name || route != last.route) {
        char *end = stpcpy(last.name, "linalg ");
        end = mempcpy(end, operator_name, strnlen(operator_name, LONGEST_WORD));
        *end++ = ' ';
        *(char *)mempcpy(end, route, strnlen(route, LONGEST_WORD)) = '\0';
        last.operator_name = operator_name;
        last.route = route;
    }
    nvtxRangePushA(last.name);
}

void lg_trace_end(void) {
    nvtxRangePop();
}
#else
void lg_trace_begin(const char *operator_name, const char *route) {
    (void)operator_name, (void)route;
}

void lg_trace_end(void) {}
#endif
