/* An INI file as lines, so that one value can be changed and all else stays as its author left it.
 * It knows nothing of minirm's settings. Sections and keys match in any letter case.
 */
#ifndef RM_CONFIG_INI_FILE_H
#define RM_CONFIG_INI_FILE_H

#include <stddef.h>

#include "rm/base/error.h"

struct ini_line {
    char *text;
    int number;    /* from 1; 0 if ini_file_set() made it */
    char *section; /* a heading's name, or the one that a key stands under; else NULL */
    char *key;     /* NULL on a heading, a comment or an empty line */
    char *value;   /* the rest of the line: only the key's reader knows what is a comment there */
};

struct ini_file {
    char *path;
    struct ini_line *lines;
    size_t count;
};

/* An empty file, which nothing has been read from or written to. */
struct ini_file ini_file_new(const char *path);
void ini_file_free(struct ini_file *file);

bool ini_file_read(struct ini_file *file, struct error *error);
/* The lines, joined. The caller frees it. */
char *ini_file_text(const struct ini_file *file);

/* NULL if there is no such key. With `key` NULL, finds the section's heading. */
const struct ini_line *ini_file_find(const struct ini_file *file, const char *section,
                                     const char *key);
void ini_file_set(struct ini_file *file, const char *section, const char *key, const char *value);

/* Puts "PATH:LINE: " in front of the message, or "PATH: " if `line` is NULL. Returns false. */
bool ini_file_blame(const struct ini_file *file, const struct ini_line *line, struct error *error);

#endif
