#include "rm/cli/jobs/jobfile.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/cli/jobs/line.h"

enum {
    READ_BYTES = 64 * 1024,
    BUFFER_BYTES = MAX_JOB_LINE_BYTES + READ_BYTES,
};

/* A pipe, such as <(make-jobs), can be read only once. Returns a copy's descriptor, or -1. */
static int spool(int pipe, char *buffer)
{
    FILE *copy = tmpfile();
    ssize_t size = -1;

    if (!copy)
        return -1;
    do
        size = read(pipe, buffer, READ_BYTES);
    while (size > 0 && fwrite(buffer, (size_t)size, 1, copy) == 1);
    int fd = size == 0 && fseek(copy, 0, SEEK_SET) == 0 ? dup(fileno(copy)) : -1;
    int cause = errno;
    fclose(copy);
    errno = cause;
    return fd;
}

static bool open_named(struct jobfile *file, struct error *error)
{
    struct stat status;

    file->fd = open(file->name, O_RDONLY | O_CLOEXEC);
    if (file->fd < 0)
        return error_set(error, "cannot open %s: %s", file->name, strerror(errno));
    if (fstat(file->fd, &status) == 0 && !S_ISFIFO(status.st_mode) && !isatty(file->fd))
        return true;

    int pipe = file->fd;
    file->fd = spool(pipe, file->buffer);
    if (file->fd < 0)
        error_set(error, "cannot copy %s to check it whole: %s; --file - needs no copy", file->name,
                  strerror(errno));
    close(pipe);
    return file->fd >= 0;
}

bool jobfile_open(struct jobfile *file, const char *path, const struct draft *defaults,
                  struct error *error)
{
    bool named = strcmp(path, "-") != 0;

    *file = (struct jobfile){.name = named ? path : "stdin",
                             .defaults = defaults,
                             .fd = STDIN_FILENO,
                             .named = named,
                             .buffer = xmalloc(BUFFER_BYTES)};
    if (!named || open_named(file, error))
        return true;
    free(file->buffer);
    return false;
}

void jobfile_close(struct jobfile *file)
{
    if (file->named)
        close(file->fd);
    free(file->buffer);
}

void jobfile_rewind(struct jobfile *file)
{
    lseek(file->fd, 0, SEEK_SET);
    file->line = file->start = file->end = file->searched = 0;
    file->at_end = false;
}

bool jobfile_blame(const struct jobfile *file, size_t line, struct error *error)
{
    return error_wrap(error, "%s:%zu", file->name, line);
}

static bool is_readable(const struct jobfile *file)
{
    return file->named || poll(&(struct pollfd){.fd = file->fd, .events = POLLIN}, 1, 0) > 0;
}

static bool read_more(struct jobfile *file, struct error *error)
{
    file->end -= file->start;
    memmove(file->buffer, file->buffer + file->start, file->end);
    file->start = 0;

    ssize_t size = read(file->fd, file->buffer + file->end, READ_BYTES);
    if (size < 0)
        return error_set(error, "cannot read %s: %s", file->name, strerror(errno));
    file->end += (size_t)size;
    file->at_end = size == 0;
    return true;
}

/* Reads until the buffer starts with a whole line, of *length bytes: that is JOBFILE_JOB. */
static enum jobfile_item find_line(struct jobfile *file, size_t *length, struct error *error)
{
    for (;;) {
        const char *text = file->buffer + file->start;
        size_t unread = file->end - file->start;
        const char *newline = memchr(text + file->searched, '\n', unread - file->searched);

        *length = file->searched = newline ? (size_t)(newline - text) : unread;
        if (*length > MAX_JOB_LINE_BYTES) {
            error_set(error, "the line is over the limit of %d bytes; write one job a line",
                      MAX_JOB_LINE_BYTES);
            jobfile_blame(file, file->line + 1, error);
            return JOBFILE_BROKEN;
        }
        if (newline || file->at_end)
            return unread > 0 ? JOBFILE_JOB : JOBFILE_END;
        if (!is_readable(file))
            return JOBFILE_WAIT;
        if (!read_more(file, error))
            return JOBFILE_BROKEN;
    }
}

enum jobfile_item jobfile_next(struct jobfile *file, struct draft *job, struct error *error)
{
    enum line_kind kind = LINE_EMPTY;

    while (kind == LINE_EMPTY) {
        size_t length;
        enum jobfile_item found = find_line(file, &length, error);
        if (found != JOBFILE_JOB)
            return found;
        kind = line_parse(file->buffer + file->start, length, file->defaults, job, error);
        file->start += length + (file->start + length < file->end);
        file->searched = 0;
        file->line++;
    }
    if (kind == LINE_JOB)
        return JOBFILE_JOB;
    jobfile_blame(file, file->line, error);
    return JOBFILE_BAD_LINE;
}
