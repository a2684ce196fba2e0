#include "rm/node/user.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rm/base/alloc.h"

static void load_groups(struct user *user)
{
    user->group_count = 1;
    do
        user->groups = xreallocarray(user->groups, (size_t)user->group_count, sizeof(gid_t));
    while (getgrouplist(user->name, user->gid, user->groups, &user->group_count) < 0);
}

static void from_entry(struct user *user, const struct passwd *entry)
{
    *user = (struct user){
        .name = xstrdup(entry->pw_name),
        .home = xstrdup(entry->pw_dir),
        .shell = xstrdup(entry->pw_shell),
        .uid = entry->pw_uid,
        .gid = entry->pw_gid,
        .other = entry->pw_uid != geteuid(),
    };
    if (user->other)
        load_groups(user);
}

/* In a container, a user often has a number and no account. */
static void from_own_id(struct user *user)
{
    const struct passwd *entry = getpwuid(geteuid());
    if (entry) {
        from_entry(user, entry);
        return;
    }
    const char *home = getenv("HOME");
    *user = (struct user){
        .name = xasprintf("%u", geteuid()),
        .home = xstrdup(home ? home : "/"),
        .shell = xstrdup("/bin/sh"),
        .uid = geteuid(),
        .gid = getegid(),
    };
}

bool user_for_tasks(const char *run_as, struct user *user, struct error *error)
{
    bool root = geteuid() == 0;
    if (!run_as && root)
        return error_set(error, "an agent that runs as root needs node.run-as; set it to the user "
                                "that tasks run as, which may be root if you mean that");
    if (!run_as) {
        from_own_id(user);
        return true;
    }
    const struct passwd *entry = getpwnam(run_as);
    if (!entry)
        return error_set(error, "node.run-as: there is no user '%s'; create it, or name another",
                         run_as);
    if (!root && entry->pw_uid != geteuid())
        return error_set(error,
                         "node.run-as: only root can run tasks as '%s'; start the agent as root "
                         "or as that user, or remove the setting",
                         run_as);
    from_entry(user, entry);
    return true;
}

void user_free(struct user *user)
{
    free(user->name);
    free(user->home);
    free(user->shell);
    free(user->groups);
}

bool user_can_read_private_file(const struct user *user, const char *path)
{
    struct stat status;
    return !user->other || stat(path, &status) != 0 || status.st_uid == user->uid;
}

bool user_become(const struct user *user)
{
    return !user->other || (setgroups((size_t)user->group_count, user->groups) == 0 &&
                            setgid(user->gid) == 0 && setuid(user->uid) == 0);
}
