/* The user that tasks run as. */
#ifndef RM_NODE_USER_H
#define RM_NODE_USER_H

#include <sys/types.h>

#include "rm/base/error.h"

struct user {
    char *name;
    char *home;
    char *shell;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    int group_count;
    bool other; /* not the user that this process runs as */
};

/* Applies node.run-as, which is NULL if not set: root must name a user, and anyone else may name
 * only themselves. */
bool user_for_tasks(const char *run_as, struct user *user, struct error *error);
void user_free(struct user *user);

/* `path` is a file that only its owner can read, and this process has read it. */
bool user_can_read_private_file(const struct user *user, const char *path);

/* Becomes the user for good. Safe after vfork(). Sets errno. */
bool user_become(const struct user *user);

#endif
