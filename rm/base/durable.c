#include "rm/base/durable.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "rm/base/alloc.h"

bool durable_rename(const char *from, const char *to)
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
