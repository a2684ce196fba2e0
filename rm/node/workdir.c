#include "rm/node/workdir.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/units.h"
#include "rm/node/files.h"

/* A disk is full when less than this is free, or a twentieth of a small one. */
enum {
    RESERVE_BYTES = 64 * 1024 * 1024,
    RESERVE_FILES = 1024,
    RESERVE_FRACTION = 20,
};

__attribute__((format(printf, 1, 2))) static struct path format_path(const char *format, ...)
{
    struct path path;
    va_list args;
    va_start(args, format);
    vsnprintf(path.text, sizeof path.text, format, args);
    va_end(args);
    return path;
}

struct path socket_path(uint64_t supervisor)
{
    return format_path(SUPERVISORS_PATH "/%016" PRIx64, supervisor);
}

struct path store_output_path(uint64_t store_id)
{
    return format_path(OUTPUT_PATH "/%016" PRIx64, store_id);
}

struct path job_output_path(uint64_t store_id, uint64_t job)
{
    return format_path("%s/%" PRIu64, store_output_path(store_id).text, job);
}

struct path output_path(const struct task_key *key, enum stream stream)
{
    return format_path("%s/%" PRIu32 ".%" PRIu32 ".%s",
                       job_output_path(key->store_id, key->job).text, key->index, key->launch,
                       stream == STREAM_OUT ? "out" : "err");
}

struct path scratch_path(const struct task_key *key)
{
    return format_path(SCRATCH_PATH "/%016" PRIx64 ".%" PRIu64 ".%" PRIu32 ".%" PRIu32,
                       key->store_id, key->job, key->index, key->launch);
}

/* Whatever the umask, another user's tasks can pass through to their scratch directories. */
static bool make_directories(const char *directory)
{
    char *path = xasprintf("%s/", directory);
    mode_t mask = umask(S_IWGRP | S_IWOTH);
    bool made = make_parents(path);
    umask(mask);
    free(path);
    return made;
}

static bool make_part(const char *name, mode_t mode, struct error *error)
{
    struct stat status;
    if ((mkdir(name, mode) != 0 && errno != EEXIST) || stat(name, &status) != 0)
        return error_set(error, "cannot make %s/ in it: %s", name, strerror(errno));
    if (status.st_uid != geteuid())
        return error_set(error, "%s/ in it belongs to another user; choose another --work-dir",
                         name);
    if (chmod(name, mode) != 0)
        return error_set(error, "cannot protect %s/ in it: %s", name, strerror(errno));
    return true;
}

static bool check_guarded(struct error *error)
{
    struct stat status;
    if (stat(".", &status) != 0)
        return error_set(error, "cannot examine it: %s", strerror(errno));
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return error_set(error, "users other than root can change it, so tasks could tamper with "
                                "the agent's records; chown it to root, and chmod go-w it");
    return true;
}

bool workdir_enter(const char *directory, bool guarded, char absolute[PATH_MAX],
                   struct error *error)
{
    if (!make_directories(directory) || chdir(directory) != 0 || !getcwd(absolute, PATH_MAX))
        return error_set(error, "%s; set node.work-dir or --work-dir to a directory of the agent's",
                         strerror(errno));
    return (!guarded || check_guarded(error)) && make_part(SUPERVISORS_PATH, 0700, error) &&
           make_part(OUTPUT_PATH, 0700, error) && make_part(SCRATCH_PATH, 0711, error);
}

bool workdir_has_room(struct error *error)
{
    struct statvfs disk;
    if (statvfs(".", &disk) != 0)
        return error_set(error, "cannot examine the work directory's disk: %s", strerror(errno));
    uint64_t size = (uint64_t)disk.f_blocks * disk.f_frsize;
    uint64_t reserve = MIN(RESERVE_BYTES, size / RESERVE_FRACTION);
    if ((uint64_t)disk.f_bavail * disk.f_frsize < reserve)
        return error_set(error, "the work directory's disk is full: less than %s is free",
                         format_size(reserve).text);
    if (disk.f_favail < MIN(RESERVE_FILES, disk.f_files / RESERVE_FRACTION))
        return error_set(error, "the work directory's disk is full: it is out of inodes");
    return true;
}

uint64_t workdir_output_bytes(const struct task_key *key, enum stream stream)
{
    struct stat status;
    return stat(output_path(key, stream).text, &status) == 0 ? (uint64_t)status.st_size : 0;
}

struct removal {
    uv_work_t work;
    struct path path;
};

static void remove_on_worker(uv_work_t *work)
{
    remove_tree(CONTAINER_OF(work, struct removal, work)->path.text);
}

static void on_removed(uv_work_t *work, int status)
{
    (void)status;
    free(CONTAINER_OF(work, struct removal, work));
}

void workdir_remove(uv_loop_t *loop, struct path path)
{
    struct removal *removal = xmalloc(sizeof *removal);
    removal->path = path;
    uv_queue_work(loop, &removal->work, remove_on_worker, on_removed);
}

static bool starts_with_id(const char *name)
{
    size_t digits = strspn(name, "0123456789abcdef");
    return digits == 16 && !name[digits + strspn(name + digits, ".0123456789")];
}

void workdir_sweep(uv_loop_t *loop, const char *directory, bool (*keep)(void *arg, uint64_t id),
                   void *arg)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (starts_with_id(entry->d_name) &&
            !(keep && keep(arg, strtoull(entry->d_name, NULL, 16))))
            workdir_remove(loop, format_path("%s/%s", directory, entry->d_name));
    closedir(listing);
}
