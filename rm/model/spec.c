#include "rm/model/spec.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/limits.h"
#include "rm/base/text.h"

uint32_t spec_task_count(const Rm__JobSpec *spec)
{
    if (spec->only.len == 0)
        return spec->tasks;
    uint32_t count = 0;
    for (uint32_t byte = 0; byte < spec->only.len && byte * 8 < spec->tasks; byte++) {
        unsigned in_range = (1U << MIN(spec->tasks - byte * 8, 8)) - 1;
        count += __builtin_popcount(spec->only.data[byte] & in_range);
    }
    return count;
}

/* FNV-1a, over each word with its terminator. */
uint64_t spec_command_hash(const Rm__JobSpec *spec)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < spec->n_command; i++) {
        const char *byte = spec->command[i];
        do
            hash = (hash ^ (unsigned char)*byte) * 0x100000001b3;
        while (*byte++);
    }
    return hash;
}

static bool check_range(const char *what, uint64_t value, uint64_t min, uint64_t max,
                        struct error *error)
{
    if (value >= min && value <= max)
        return true;
    return error_set(error, "%s is %" PRIu64 "; the limit is %" PRIu64 " to %" PRIu64, what, value,
                     min, max);
}

static bool check_size(const Rm__JobSpec *spec, struct error *error)
{
    size_t size = rm__job_spec__get_packed_size(spec);
    if (size <= MAX_JOB_BYTES)
        return true;
    return error_set(error,
                     "the job's command and environment take %zu bytes, over the limit of %d; "
                     "put large input in a file and pass its name",
                     size, MAX_JOB_BYTES);
}

static bool check_command(const Rm__JobSpec *spec, struct error *error)
{
    if (spec->n_command == 0 || !*spec->command[0])
        return error_set(error, "the command is empty; name a program to run");
    for (size_t i = 0; i < spec->n_env; i++) {
        const char *equals = strchr(spec->env[i], '=');
        if (!equals || equals == spec->env[i])
            return error_set(error, "environment entry '%.80s' is not NAME=value", spec->env[i]);
    }
    return true;
}

static bool check_paths(const Rm__JobSpec *spec, struct error *error)
{
    if (*spec->chdir && *spec->chdir != '/')
        return error_set(error, "directory '%.200s' must be an absolute path", spec->chdir);
    if (*spec->output && *spec->output != '/')
        return error_set(error, "output '%.200s' must be an absolute path", spec->output);
    for (const char *at = spec->output; (at = strchr(at, '%')); at += 2)
        if (!at[1] || !strchr("jt%", at[1]))
            return error_set(error,
                             "output '%.200s' has an unknown %% code; use %%j for the job's id, "
                             "%%t for the task's index and %%%% for a percent sign",
                             spec->output);
    return true;
}

bool spec_check(const Rm__JobSpec *spec, struct error *error)
{
    return check_size(spec, error) && check_command(spec, error) && check_paths(spec, error) &&
           text_check_name("queue", spec->queue, error) &&
           check_range("the name's length", strlen(spec->name), 0, MAX_JOB_NAME_BYTES, error) &&
           check_range("tasks", spec->tasks, 1, MAX_JOB_TASKS, error) &&
           check_range("the count of tasks to rerun", spec_task_count(spec), 1, MAX_JOB_TASKS,
                       error) &&
           check_range("vcores", spec->vcores, 1, MAX_VCORES, error) &&
           check_range("retries", spec->retries, 0, MAX_JOB_RETRIES, error) &&
           check_range("the count of jobs to wait for", spec->n_after, 0, MAX_JOB_AFTER, error);
}

bool spec_check_key(const char *key, struct error *error)
{
    return check_range("the key's length", strlen(key), 1, MAX_JOB_KEY_BYTES, error);
}
