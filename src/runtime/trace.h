/* NVTX ranges, for profilers. They cost a few nanoseconds when none is attached. */
#ifndef LG_RUNTIME_TRACE_H
#define LG_RUNTIME_TRACE_H

/* The range is named "linalg <operator> <route>". */
void lg_trace_begin(const char *operator_name, const char *route);
void lg_trace_end(void);

#endif
