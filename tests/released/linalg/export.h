#ifndef LINALG_EXPORT_H
#define LINALG_EXPORT_H

#ifdef __cplusplus
#define LINALG_API extern "C" __attribute__((visibility("default")))
#else
#define LINALG_API __attribute__((visibility("default")))
#endif

#endif
