/* Commands print with stdio and check no single write. A failure is noticed here. */
#ifndef RM_CLI_STDOUT_H
#define RM_CLI_STDOUT_H

#include <signal.h>
#include <stdbool.h>

enum {
    EXIT_READER_LEFT = 128 + SIGPIPE
};

/* False once any write has failed: a command that streams should then stop. */
bool stdout_flush(void);

/* The program's last step. Returns `status`, or reports a failed write and returns a failure. A
 * reader that went away, as `head` does, gets no message and EXIT_READER_LEFT. */
int stdout_finish(int status);

#endif
