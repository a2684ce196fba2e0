#include "rm/node/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/node/files.h"

static int open_control(const char *cgroup, const char *name)
{
    char *path = xasprintf("%s/%s", cgroup, name);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    free(path);
    return fd;
}

static bool set(const char *cgroup, const char *name, const char *value)
{
    int fd = open_control(cgroup, name);
    if (fd < 0)
        return false;
    bool written = write(fd, value, strlen(value)) > 0;
    close(fd);
    return written;
}

/* Being able to write there proves nothing for root, so go by the mark that systemd leaves. A
 * user's own service manager marks its units in the same way. */
static bool is_delegated(const char *cgroup)
{
    char mark;
    return getxattr(cgroup, "user.delegate", &mark, 1) == 1 && mark == '1';
}

char *cgroup_claim(const char *mount, const char *membership)
{
    const char *own = strncmp(membership, "0::", 3) == 0 ? membership + 3 : NULL;
    const char *leaf = own ? memrchr(own, '/', strcspn(own, "\n")) : NULL;
    if (!leaf)
        return NULL;
    char *parent = xasprintf("%s%.*s", mount, (int)(leaf - own), own);
    if (is_delegated(parent) && set(parent, "cgroup.subtree_control", "+memory"))
        return parent;
    free(parent);
    return NULL;
}

static char *task_path(const char *delegated, const struct task_key *key, const char *suffix)
{
    return xasprintf("%s/task.%016" PRIx64 ".%" PRIu64 ".%" PRIu32 ".%" PRIu32 "%s", delegated,
                     key->store_id, key->job, key->index, key->launch, suffix);
}

int cgroup_create(const char *delegated, const struct task_key *key, uint64_t memory_bytes)
{
    char limit[24];
    snprintf(limit, sizeof limit, "%" PRIu64, memory_bytes);
    char *path = task_path(delegated, key, "");
    mkdir(path, 0755);
    set(path, "memory.swap.max", "0"); /* missing where swap is not accounted */
    bool limited = set(path, "memory.max", limit) && set(path, "memory.oom.group", "1");
    int fd = limited ? open_control(path, "cgroup.procs") : -1;
    if (fd < 0)
        rmdir(path);
    free(path);
    return fd;
}

bool cgroup_join(int fd)
{
    return write(fd, "0", 1) == 1;
}

bool cgroup_ran_out_of_memory(const char *delegated, const struct task_key *key)
{
    char events[512];
    char *path = task_path(delegated, key, "/memory.events");
    bool readable = read_text(path, events, sizeof events);
    free(path);
    return readable && labelled_number(events, "oom ") && labelled_number(events, "oom_kill ");
}

void cgroup_remove(const char *delegated, const struct task_key *key)
{
    char *path = task_path(delegated, key, "");
    rmdir(path);
    free(path);
}
