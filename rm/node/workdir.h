/* The work directory. It is the current directory of the agent and of every supervisor, which keeps
 * the paths of their sockets short, and leaves no directory above it to be swapped under them.
 *
 *   ledger                                    see ledger.h
 *   supervisors/ID                            a supervisor's socket
 *   output/STORE/JOB/INDEX.LAUNCH.{out,err}   made by the first byte
 *   scratch/STORE.JOB.INDEX.LAUNCH/           while a task without a directory of its own runs
 */
#ifndef RM_NODE_WORKDIR_H
#define RM_NODE_WORKDIR_H

#include <limits.h>
#include <uv.h>

#include "rm/node/ledger.h"

#define LEDGER_PATH "ledger"
#define SUPERVISORS_PATH "supervisors"
#define OUTPUT_PATH "output"
#define SCRATCH_PATH "scratch"

enum stream {
    STREAM_OUT,
    STREAM_ERR,
    STREAM_COUNT,
};

struct path {
    char text[96];
};

struct path socket_path(uint64_t supervisor);
struct path store_output_path(uint64_t store_id);
struct path job_output_path(uint64_t store_id, uint64_t job);
struct path output_path(const struct task_key *key, enum stream stream);
struct path scratch_path(const struct task_key *key);

/* Makes the directory if need be, enters it, and gives its absolute path. `guarded`: tasks run as
 * another user, who must not be able to change what is in it. */
bool workdir_enter(const char *directory, bool guarded, char absolute[PATH_MAX],
                   struct error *error);

/* False, with the reason, if its disk is too full for new tasks. */
bool workdir_has_room(struct error *error);

/* 0 if the task wrote nothing. */
uint64_t workdir_output_bytes(const struct task_key *key, enum stream stream);

/* Removes a tree on a worker thread, as that can take long. */
void workdir_remove(uv_loop_t *loop, struct path path);

/* Removes the entries that one of the directories above has now, unless `keep` (which may be NULL)
 * wants the id that their name starts with. A name that minirm did not make is left alone. */
void workdir_sweep(uv_loop_t *loop, const char *directory, bool (*keep)(void *arg, uint64_t id),
                   void *arg);

#endif
