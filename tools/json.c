#include "json.h"

#include <math.h>

static void write_string(FILE *file, const char *text) {
    fputc('"', file);
    for (; *text; text++)
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ')
            fprintf(file, "\\u%04x", (unsigned)*text);
        else
            fputc(*text, file);
    fputc('"', file);
}

static bool begin_value(json *out, const char *key) {
    if (!out->file)
        return false;
    if (out->depth > 0)
        fprintf(out->file, "%s\n%*s", out->needs_comma ? "," : "", 2 * out->depth, "");
    if (key)
        fprintf(out->file, "\"%s\": ", key);
    out->needs_comma = true;
    return true;
}

static void open_container(json *out, const char *key, const char brackets[2]) {
    if (begin_value(out, key))
        fputc(brackets[0], out->file);
    out->closers[out->depth++] = brackets[1];
    out->needs_comma = false;
}

void json_object(json *out, const char *key) {
    open_container(out, key, "{}");
}

void json_array(json *out, const char *key) {
    open_container(out, key, "[]");
}

void json_end(json *out) {
    out->depth--;
    if (out->file)
        fprintf(out->file, "\n%*s%c%s", 2 * out->depth, "", out->closers[out->depth], out->depth == 0 ? "\n" : "");
    out->needs_comma = true;
}

void json_string(json *out, const char *key, const char *value) {
    if (!begin_value(out, key))
        return;
    if (value)
        write_string(out->file, value);
    else
        fputs("null", out->file);
}

void json_number(json *out, const char *key, double value) {
    if (!isfinite(value))
        json_string(out, key, NULL);
    else if (begin_value(out, key))
        fprintf(out->file, value == floor(value) ? "%.0f" : "%.6g", value);
}

void json_bool(json *out, const char *key, bool value) {
    if (begin_value(out, key))
        fputs(value ? "true" : "false", out->file);
}
