#include "rm/node/supervisor/tree.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/node/files.h"

/* Of /proc/PID/stat, counted from 1 as in proc(5). */
enum {
    FIELD_AFTER_NAME = 3,
    FIELD_PARENT = 4,
    FIELD_GROUP = 5,
    FIELD_START_TIME = 22,
    FIELD_RESIDENT_PAGES = 24,
};

struct process {
    pid_t pid;
    pid_t parent;
    pid_t group;
    uint64_t start_time; /* tells it from other holders of its id */
    uint64_t resident_bytes;
};

struct processes {
    struct process *items;
    size_t count;
};

static bool read_process_file(pid_t pid, const char *name, char *text, size_t size)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return read_text(path, text, size);
}

static bool read_process(pid_t pid, struct process *process)
{
    char text[1024];
    if (!read_process_file(pid, "stat", text, sizeof text))
        return false;
    uint64_t fields[FIELD_RESIDENT_PAGES + 1];
    const char *cursor = strrchr(text, ')'); /* the name before it may hold anything */
    for (int field = FIELD_AFTER_NAME; field <= FIELD_RESIDENT_PAGES; field++) {
        if (!cursor || !(cursor = strchr(cursor, ' ')))
            return false;
        fields[field] = strtoull(++cursor, NULL, 10);
    }
    *process = (struct process){
        .pid = pid,
        .parent = (pid_t)fields[FIELD_PARENT],
        .group = (pid_t)fields[FIELD_GROUP],
        .start_time = fields[FIELD_START_TIME],
        .resident_bytes = fields[FIELD_RESIDENT_PAGES] * (uint64_t)getpagesize(),
    };
    return true;
}

static struct processes list_all(void)
{
    struct processes all = {0};
    DIR *proc = opendir("/proc");
    if (!proc)
        return all;
    size_t room = 0;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        if (all.count == room) {
            room = 2 * room + 256;
            all.items = xreallocarray(all.items, room, sizeof *all.items);
        }
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && read_process(pid, &all.items[all.count]))
            all.count++;
    }
    closedir(proc);
    return all;
}

static int by_parent(const void *left, const void *right)
{
    return ((const struct process *)left)->parent - ((const struct process *)right)->parent;
}

/* `all` is sorted by parent, and `tree` has room for all of it. */
static void add_children(const struct processes *all, struct process parent, struct processes *tree)
{
    struct process wanted = {.parent = parent.pid};
    const struct process *child =
        bsearch(&wanted, all->items, all->count, sizeof wanted, by_parent);
    if (!child)
        return;
    while (child > all->items && child[-1].parent == parent.pid)
        child--;
    for (; child < all->items + all->count && child->parent == parent.pid; child++)
        /* An older one is the child of an earlier holder of that id. */
        if (child->start_time >= parent.start_time && tree->count < all->count)
            tree->items[tree->count++] = *child;
}

static struct processes list_descendants(void)
{
    struct processes all = list_all();
    if (!all.count)
        return all;
    qsort(all.items, all.count, sizeof *all.items, by_parent);
    struct processes tree = {.items = xcalloc(all.count, sizeof *tree.items)};
    add_children(&all, (struct process){.pid = getpid()}, &tree);
    for (size_t i = 0; i < tree.count; i++)
        add_children(&all, tree.items[i], &tree);
    free(all.items);
    return tree;
}

static void signal_process(const struct process *process, int signal)
{
    /* The descriptor names one process for good. Only then see whether it is still ours. */
    int fd = pidfd_open(process->pid, 0);
    if (fd < 0)
        return;
    struct process holder;
    if (read_process(process->pid, &holder) && holder.start_time == process->start_time) {
        pidfd_send_signal(fd, signal, NULL, 0);
        pidfd_send_signal(fd, SIGCONT, NULL, 0); /* a stopped process handles nothing */
    }
    close(fd);
}

bool tree_signal_group(pid_t group, int signal)
{
    siginfo_t child;
    if (group <= 0 || waitid(P_PGID, (id_t)group, &child, WEXITED | WNOHANG | WNOWAIT) != 0)
        return false;
    killpg(group, signal);
    killpg(group, SIGCONT);
    return true;
}

void tree_signal(int signal, pid_t spared_group)
{
    struct processes tree = list_descendants();
    for (size_t i = 0; i < tree.count; i++)
        if (tree.items[i].group != spared_group)
            signal_process(&tree.items[i], signal);
    free(tree.items);
}

bool tree_reap(pid_t child, int *child_status)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == child)
            *child_status = status;
    return pid < 0;
}

static uint64_t own_share(const struct process *process)
{
    char text[2048];
    if (read_process_file(process->pid, "smaps_rollup", text, sizeof text))
        return 1024 * (labelled_number(text, "Pss_Anon:") + labelled_number(text, "Pss_Shmem:"));
    /* It hides its map, or has ended, and then no longer counts. */
    struct process now;
    return read_process(process->pid, &now) ? now.resident_bytes : 0;
}

bool tree_uses_more_than(uint64_t bytes)
{
    struct processes tree = list_descendants();
    uint64_t resident = 0;
    for (size_t i = 0; i < tree.count; i++)
        resident += tree.items[i].resident_bytes;
    /* The true figure is never higher, and costs a walk of every page table. */
    uint64_t used = 0;
    for (size_t i = 0; resident > bytes && i < tree.count; i++)
        used += own_share(&tree.items[i]);
    free(tree.items);
    return used > bytes;
}
