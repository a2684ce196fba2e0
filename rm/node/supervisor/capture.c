#include "rm/node/supervisor/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/node/files.h"

enum {
    PIECE_BYTES = 64 * 1024,
};

struct capture capture_make(const struct task_key *key, enum stream stream)
{
    return (struct capture){
        .key = key, .stream = stream, .read_end = -1, .write_end = -1, .file = -1};
}

bool capture_open(struct capture *capture, const struct user *user)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    capture->read_end = ends[0];
    /* It stays open here too, or its closing would wake the supervisor for nothing. */
    capture->write_end = ends[1];
    /* Only a pipe's owner can open it again as /dev/stdout. */
    return !user->other || fchown(ends[1], user->uid, user->gid) == 0;
}

static bool keep(struct capture *capture, const char *data, size_t size)
{
    if (capture->file < 0) {
        struct path path = output_path(capture->key, capture->stream);
        capture->file = open_making_parents(path.text, O_WRONLY | O_TRUNC | O_CLOEXEC, 0600);
        if (capture->file < 0)
            return false;
    }
    for (size_t done = 0; done < size;) {
        ssize_t written = write(capture->file, data + done, size - done);
        if (written < 0)
            return false;
        done += (size_t)written;
        capture->bytes += (uint64_t)written;
    }
    return true;
}

void capture_pump(struct capture *capture)
{
    static char piece[PIECE_BYTES];
    ssize_t size = read(capture->read_end, piece, sizeof piece);
    if (size > 0 && !capture->error && !keep(capture, piece, (size_t)size))
        capture->error = errno;
}

void capture_close(struct capture *capture)
{
    int fds[] = {capture->read_end, capture->write_end, capture->file};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}
