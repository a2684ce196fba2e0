#include "rm/cli/cluster/local.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/files.h"
#include "rm/base/text.h"
#include "rm/config/locate.h"
#include "rm/node/supervisor/supervisor.h"

const struct arg_option local_options[] = {
    {"dir", "DIR",
     "the cluster's directory (default: the configuration file's, else $XDG_STATE_HOME/minirm)", 0},
    {0},
};

struct path local_path(const struct local_cluster *cluster, const char *format, ...)
{
    char name[NAME_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", cluster->directory, name);
    return path;
}

/* ---- Members ---- */

static struct member make_member(enum member_kind kind, unsigned number)
{
    static const char *const prefixes[] = {"zk", "rm", "node"};
    struct member member = {.kind = kind, .number = number};
    snprintf(member.name, sizeof member.name, "%s%u", prefixes[kind], number);
    return member;
}

static void close_members(struct local_cluster *cluster)
{
    while (cluster->member_count > 0)
        process_close(&cluster->members[--cluster->member_count].process);
}

static void load_members(struct local_cluster *cluster)
{
    close_members(cluster);
    for (enum member_kind kind = 0; kind < MEMBER_KINDS; kind++) {
        for (unsigned number = 1; cluster->member_count < MAX_LOCAL_MEMBERS; number++) {
            struct member member = make_member(kind, number);
            struct path record = local_path(cluster, "members/%s", member.name);
            if (access(record.text, F_OK) != 0)
                break;
            member.process = process_from_record(record.text);
            cluster->members[cluster->member_count++] = member;
        }
    }
}

struct member *local_member(struct local_cluster *cluster, const char *name, struct error *error)
{
    for (size_t i = 0; i < cluster->member_count; i++) {
        if (strcasecmp(cluster->members[i].name, name) == 0)
            return &cluster->members[i];
    }
    char *names = NULL;
    for (size_t i = 0; i < cluster->member_count; i++)
        text_append(&names, ", ", cluster->members[i].name);
    error_set(error, "this cluster has no member '%.64s'; it has %s", name, names ? names : "none");
    free(names);
    return NULL;
}

unsigned local_count(const struct local_cluster *cluster, enum member_kind kind)
{
    unsigned count = 0;
    for (size_t i = 0; i < cluster->member_count; i++)
        count += cluster->members[i].kind == kind;
    return count;
}

bool local_resize(struct local_cluster *cluster, enum member_kind kind, unsigned count,
                  struct error *error)
{
    unsigned present = local_count(cluster, kind);
    for (; present > count; present--)
        unlink(local_path(cluster, "members/%s", make_member(kind, present).name).text);
    for (present++; present <= count; present++) {
        struct path record = local_path(cluster, "members/%s", make_member(kind, present).name);
        if (!file_replace(record.text, "", error))
            return false;
    }
    load_members(cluster);
    return true;
}

/* ---- Stopping ---- */

struct supervisors {
    struct process processes[256]; /* a round's worth: each holds a descriptor */
    size_t count;
};

static void note_supervisor(void *arg, struct process process)
{
    struct supervisors *found = arg;
    if (found->count < COUNT_OF(found->processes))
        found->processes[found->count++] = process;
    else
        process_close(&process);
}

/* On SIGQUIT a supervisor kills its task's whole tree, notes the result, and exits. */
static bool end_tasks_of(const struct local_cluster *cluster, const struct member *node,
                         struct error *error)
{
    struct path work_dir = local_path(cluster, "%s", node->name);
    struct supervisors found;
    do {
        found.count = 0;
        process_find(SUPERVISOR_NAME, work_dir.text, note_supervisor, &found);
        if (!process_end_all(found.processes, found.count, SIGQUIT, error))
            return error_wrap(error, "cannot end the tasks of %s", node->name);
    } while (found.count > 0);
    return true;
}

static bool stop_kind(struct local_cluster *cluster, enum member_kind kind, struct error *error)
{
    struct process processes[MAX_LOCAL_MEMBERS];
    size_t count = 0;
    for (size_t i = 0; i < cluster->member_count; i++) {
        struct member *member = &cluster->members[i];
        if (member->chosen && member->kind == kind) {
            processes[count++] = member->process;
            member->process = (struct process){0};
        }
    }
    return process_end_all(processes, count, SIGTERM, error);
}

bool local_stop(struct local_cluster *cluster, bool end_tasks, struct error *error)
{
    /* An RM says goodbye to ZooKeeper, so that must be listening. */
    for (size_t i = 0; i < cluster->member_count; i++) {
        if (cluster->members[i].chosen)
            process_signal(cluster->members[i].process, SIGCONT, error);
    }
    if (!stop_kind(cluster, MEMBER_NODE, error))
        return false;
    for (size_t i = 0; end_tasks && i < cluster->member_count; i++) {
        const struct member *member = &cluster->members[i];
        if (member->chosen && member->kind == MEMBER_NODE && !end_tasks_of(cluster, member, error))
            return false;
    }
    return stop_kind(cluster, MEMBER_RM, error) && stop_kind(cluster, MEMBER_ZOOKEEPER, error);
}

/* ---- Finding the cluster ---- */

static char *choose_directory(const struct args *args, bool creating, struct error *error)
{
    const char *given = args_value(args, "dir");
    char *named = config_named(args_value(args, "config"));
    const char *slash = named ? strrchr(named, '/') : NULL;
    char *directory = NULL;
    if (given && (args_has(args, "config") || !*given))
        error_set(error, *given ? "give --dir or --config, not both" : "--dir is empty");
    else if (given)
        directory = xstrdup(given);
    else if (named && creating && strcmp(slash ? slash + 1 : named, CONFIG_FILE_NAME) != 0)
        error_set(error, "a local cluster's file is DIR/" CONFIG_FILE_NAME ", not %s; give --dir",
                  named);
    else if (named)
        directory = xstrdup(dirname(named));
    else if (!(directory = config_local_directory()))
        error_set(error, "you have no home directory; give --dir");
    free(named);
    return directory;
}

static bool create_directory(const struct local_cluster *cluster, struct error *error)
{
    struct path members = local_path(cluster, "members");
    struct path config = local_path(cluster, CONFIG_FILE_NAME);
    if (access(config.text, F_OK) == 0 && access(members.text, F_OK) != 0)
        return error_set(error, "%s was not written by `minirm cluster up`; give another --dir",
                         config.text);
    return directory_create(members.text, 0755, error);
}

static bool local_open(struct local_cluster *cluster, enum local_access access, struct error *error)
{
    if (access == LOCAL_CREATE && !create_directory(cluster, error))
        return false;
    cluster->lock = open(local_path(cluster, "members").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cluster->lock < 0 && errno == ENOENT)
        return error_set(error,
                         "there is no local cluster in %s; start one with `minirm cluster up`, or "
                         "name one with --dir",
                         cluster->directory);
    /* Tasks are found by their work directory, so it must have one spelling. */
    char *real = cluster->lock < 0 ? NULL : realpath(cluster->directory, NULL);
    if (!real)
        return error_set(error, "cannot open %s: %s", cluster->directory, strerror(errno));
    free(cluster->directory);
    cluster->directory = real;
    if (access != LOCAL_LOOK && flock(cluster->lock, LOCK_EX) != 0)
        return error_set(error, "cannot lock %s: %s", real, strerror(errno));

    setenv("MINIRM_CONFIG", local_path(cluster, CONFIG_FILE_NAME).text, true);
    unsetenv("MINIRM_TOKEN"); /* we and the members use the key */
    load_members(cluster);
    return true;
}

int local_run(const struct args *args, enum local_access access,
              int (*body)(struct local_cluster *cluster, const struct args *args))
{
    struct error error;
    struct local_cluster cluster = {.lock = -1};
    cluster.directory = choose_directory(args, access == LOCAL_CREATE, &error);
    int status = cluster.directory && local_open(&cluster, access, &error)
                     ? body(&cluster, args)
                     : complain(EXIT_USAGE, "%s", error.message);
    close_members(&cluster);
    if (cluster.lock >= 0)
        close(cluster.lock);
    free(cluster.directory);
    return status;
}
