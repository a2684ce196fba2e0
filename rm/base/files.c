#include "rm/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rm/base/alloc.h"

char *path_absolute(const char *path)
{
    char *current = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (!current)
        return xstrdup(path);
    char *absolute = xasprintf("%s/%s", current, strncmp(path, "./", 2) == 0 ? path + 2 : path);
    free(current);
    return absolute;
}

bool directory_create(const char *path, mode_t mode, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) || error_set(error, "%s is not a directory", path);

    char *copy = xstrdup(path);
    const char *parent = dirname(copy);
    bool has_parent = strcmp(parent, path) == 0 || directory_create(parent, 0755, error);
    free(copy);
    return has_parent &&
           (mkdir(path, mode) == 0 || errno == EEXIST ||
            error_set(error, "cannot create the directory %s: %s", path, strerror(errno)));
}

bool file_replace(const char *path, const char *text, struct error *error)
{
    char *draft = xasprintf("%s.new", path);
    FILE *out = fopen(draft, "we");
    bool written = out && fputs(text, out) != EOF;
    bool replaced = out && fclose(out) == 0 && written && rename(draft, path) == 0;
    if (!replaced) {
        error_set(error, "cannot write %s: %s", path, strerror(errno));
        unlink(draft);
    }
    free(draft);
    return replaced;
}

bool file_rename_durably(const char *from, const char *to)
{
    char *copy = xstrdup(to);
    int directory = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    if (directory < 0)
        return false;
    bool done = rename(from, to) == 0 && fsync(directory) == 0;
    close(directory);
    return done;
}
