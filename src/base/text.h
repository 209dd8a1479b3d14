/* A line of text that is built piece by piece and never overflows. */
#ifndef LG_BASE_TEXT_H
#define LG_BASE_TEXT_H

#include "base/error.h"

#include <stdint.h>

typedef struct {
    int length;
    char chars[LG_MESSAGE_SIZE];
} lg_text;

void lg_text_add(lg_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void lg_text_add_numbers(lg_text *text, const int64_t *numbers, int count, const char *separator);

#endif
