/* Files and directories that someone else may be changing. */
#ifndef RM_NODE_FILES_H
#define RM_NODE_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Makes the directories that lead up to `path`, which it cuts short while it works. This and the
 * next allocate nothing, so they are safe after vfork(). */
bool make_parents(char *path);
/* Like open() with O_CREAT. */
int open_making_parents(char *path, int flags, mode_t mode);

/* Removes as much of a tree as it can. It follows no link and enters no mount. */
void remove_tree(const char *path);

/* Reads the start of a small file, such as one in /proc, as a string. */
bool read_text(const char *path, char *text, size_t size);

/* The number after `label` in a text of labelled lines; 0 if no line starts with it. */
unsigned long long labelled_number(const char *text, const char *label);

#endif
