#include "base/text.h"

#include "base/arithmetic.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void lg_text_add(lg_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int added = vsnprintf(text->chars + text->length, sizeof text->chars - (size_t)text->length, format, arguments);
    va_end(arguments);
    text->length = (int)lg_min(text->length + lg_max(added, 0), LG_MESSAGE_SIZE - 1);
}

void lg_text_add_numbers(lg_text *text, const int64_t *numbers, int count, const char *separator) {
    for (int i = 0; i < count; i++)
        lg_text_add(text, "%s%" PRId64, i > 0 ? separator : "", numbers[i]);
}
