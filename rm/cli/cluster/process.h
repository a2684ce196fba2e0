/* Detached processes, found again by a later command.
 *
 * A process is known by its id, its start time and the machine's boot id, and is signalled through
 * a pidfd that was opened before those were compared. So a stranger with a reused id is never hit.
 */
#ifndef RM_CLI_CLUSTER_PROCESS_H
#define RM_CLI_CLUSTER_PROCESS_H

#include <stddef.h>
#include <sys/types.h>

#include "rm/base/error.h"

struct process {
    pid_t pid; /* 0: none */
    int fd;
};

/* Starts argv[0], found on $PATH, in a session of its own and in `directory`. It appends its output
 * to `log`, and inherits no other descriptor and no signal setting. `record` will name it. */
bool process_spawn(struct process *process, char *const *argv, const char *directory,
                   const char *log, const char *record, struct error *error);

/* The process that `record` names, if it still runs. */
struct process process_from_record(const char *record);

/* Calls `found` with each process whose first two arguments are these. */
void process_find(const char *argv0, const char *argv1,
                  void (*found)(void *arg, struct process process), void *arg);

void process_close(struct process *process);

/* These do nothing if there is no process. */
bool process_signal(struct process process, int signal, struct error *error);
void process_await_stop(struct process process);
bool process_is_stopped(struct process process);

/* Sends each `signal`, and SIGKILL if that is not enough. Closes those that have gone. */
bool process_end_all(struct process *processes, size_t count, int signal, struct error *error);

#endif
