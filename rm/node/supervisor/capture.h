/* One stream of a task's output, on its way from a pipe to a file in the work directory.
 *
 * The pipe tells the supervisor when there is output, and spares a silent task any file. If the
 * file cannot be written, the rest of the stream is dropped, and the task goes on.
 */
#ifndef RM_NODE_SUPERVISOR_CAPTURE_H
#define RM_NODE_SUPERVISOR_CAPTURE_H

#include "rm/node/user.h"
#include "rm/node/workdir.h"

struct capture {
    const struct task_key *key;
    enum stream stream;
    int read_end; /* -1: not open */
    int write_end;
    int file;
    uint64_t bytes; /* in the file */
    int error;      /* the errno at which it stopped keeping them */
};

struct capture capture_make(const struct task_key *key, enum stream stream);
/* Opens the pipe. Sets errno. */
bool capture_open(struct capture *capture, const struct user *user);
/* Moves one piece. The pipe must be readable. */
void capture_pump(struct capture *capture);
void capture_close(struct capture *capture);

#endif
