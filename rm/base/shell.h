/* Runs an operator's command through /bin/sh, with a time limit, without blocking the loop. */
#ifndef RM_BASE_SHELL_H
#define RM_BASE_SHELL_H

#include <stdint.h>
#include <uv.h>

struct shell;

struct shell_result {
    int status; /* the exit status; -1 if it could not start, timed out or died of a signal */
    /* How it ended, with its last line of output: "exited with status 1: disk full". */
    const char *summary;
};

/* Runs once, never inside shell_run(). The result, and the shell, are gone when it returns. */
typedef void shell_done_fn(void *arg, const struct shell_result *result);

/* The command gets a session of its own, no input, and this process's environment with `variables`
 * ("NAME=value", ending with NULL; may be NULL) on top. After `timeout_ms`, every process of that
 * session is killed. */
struct shell *shell_run(uv_loop_t *loop, const char *command, const char *const *variables,
                        uint64_t timeout_ms, shell_done_fn *done, void *arg);

/* Kills the command as a timeout would. `done` does not run. */
void shell_cancel(struct shell *shell);

#endif
