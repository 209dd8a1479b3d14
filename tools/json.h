/* Writes JSON as it is produced. `key` is NULL inside an array and at the top. */
#ifndef TOOLS_JSON_H
#define TOOLS_JSON_H

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *file; /* NULL discards everything */
    int depth;
    bool needs_comma;
    char closers[16];
} json;

void json_object(json *out, const char *key);
void json_array(json *out, const char *key);
void json_end(json *out);

/* NULL and numbers that are not finite become null. */
void json_string(json *out, const char *key, const char *value);
void json_number(json *out, const char *key, double value);
void json_bool(json *out, const char *key, bool value);

#endif
