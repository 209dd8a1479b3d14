#include "workload/text_file.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

linalg_status lg_for_each_statement(const char *text, size_t length, const char *name,
                                    linalg_status (*visit)(void *state, char *statement), void *state) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (memchr(text, '\0', length))
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s has zero bytes, as UTF-16 does; expected text saved as UTF-8",
                       name);
    char *copy = strndup(text, length);
    if (!copy)
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate a copy of %s", name);
    linalg_status status = LINALG_OK;
    char *next = copy + (strncmp(copy, byte_order_mark, 3) == 0 ? 3 : 0);
    for (int number = 1; *next && status == LINALG_OK; number++) {
        char *line = next + strspn(next, " \t");
        char *end = line + strcspn(line, "\r\n");
        next = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        line[strcspn(line, "#\r\n")] = '\0';
        status = *line ? visit(state, line) : LINALG_OK;
        if (status != LINALG_OK)
            linalg_fail(status, "%s:%d: %s", name, number, linalg_last_error());
    }
    free(copy);
    return status;
}

linalg_status lg_read_file(const char *path, char **text, size_t *length) {
    *text = NULL;
    FILE *file = fopen(strcmp(path, "-") == 0 ? "/dev/stdin" : path, "rb");
    if (!file)
        return LG_FAIL(LINALG_IO_ERROR, "%s: %s", path, strerror(errno));
    *length = (size_t)lg_max(getdelim(text, &(size_t){0}, '\0', file), 0);
    const linalg_status status =
        ferror(file) || !*text ? LG_FAIL(LINALG_IO_ERROR, "%s: %s", path, strerror(errno)) : LINALG_OK;
    fclose(file);
    return status;
}
