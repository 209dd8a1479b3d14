/* Text files as people save them: with any line endings, a byte order mark, and comments from "#" on. */
#ifndef LG_WORKLOAD_TEXT_FILE_H
#define LG_WORKLOAD_TEXT_FILE_H

#include <linalg/status.h>

#include <stddef.h>

/* Visits each line that is not blank, without its comment. A failure gets `name` and the line's number. */
linalg_status lg_for_each_statement(const char *text, size_t length, const char *name,
                                    linalg_status (*visit)(void *state, char *statement), void *state);

/* "-" is standard input. The caller frees `*text`, even on failure. */
linalg_status lg_read_file(const char *path, char **text, size_t *length);

#endif
