#include "rm/node/supervisor/environment.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "rm/base/alloc.h"
#include "rm/node/workdir.h"

#define DEFAULT_PATH "PATH=/usr/local/bin:/usr/bin:/bin"
#define TOKEN_PREFIX "MINIRM_TOKEN="

enum {
    MAX_OWN_VARIABLES = 24, /* those that are not the job's */
    MAX_NUMBER_CHARS = 20,
};

/* All that a task gets of the agent's environment. */
static const char *const inherited[] = {"PATH", "LANG", "LC_ALL", "TZ"};

struct name {
    size_t position;
    UT_hash_handle hh;
};

struct builder {
    char **variables;
    size_t count;
    struct name *names; /* one for each variable */
    struct name *by_name;
};

/* Takes over `variable`. */
static void put(struct builder *builder, char *variable)
{
    size_t length = strcspn(variable, "=");
    struct name *name;
    HASH_FIND(hh, builder->by_name, variable, length, name);
    if (name) {
        HASH_DELETE(hh, builder->by_name, name);
        free(builder->variables[name->position]);
    } else {
        name = &builder->names[builder->count];
        name->position = builder->count++;
    }
    builder->variables[name->position] = variable;
    HASH_ADD_KEYPTR(hh, builder->by_name, variable, length, name);
}

static void put_base(struct builder *builder, const struct user *user)
{
    put(builder, xstrdup(DEFAULT_PATH));
    put(builder, xstrdup("LANG=C.UTF-8"));
    put(builder, xasprintf("HOME=%s", user->home));
    put(builder, xasprintf("USER=%s", user->name));
    put(builder, xasprintf("LOGNAME=%s", user->name));
    put(builder, xasprintf("SHELL=%s", user->shell));
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        const char *value = getenv(inherited[i]);
        if (value)
            put(builder, xasprintf("%s=%s", inherited[i], value));
    }
}

char **environment_build(const struct host *host, const Rm__JobSpec *spec,
                         const struct task_key *key, uint32_t attempt)
{
    struct builder builder = {
        .variables = xcalloc(spec->n_env + MAX_OWN_VARIABLES + 1, sizeof(char *)),
        .names = xcalloc(spec->n_env + MAX_OWN_VARIABLES, sizeof(struct name)),
    };
    put_base(&builder, &host->user);
    for (size_t i = 0; i < spec->n_env; i++)
        if (strncmp(spec->env[i], TOKEN_PREFIX, strlen(TOKEN_PREFIX)) != 0)
            put(&builder, xstrdup(spec->env[i]));
    put(&builder, *spec->chdir ? xasprintf("PWD=%s", spec->chdir)
                               : xasprintf("PWD=%s/%s", host->work_dir, scratch_path(key).text));
    put(&builder, xasprintf("MINIRM_JOB_ID=%" PRIu64, key->job));
    put(&builder, xasprintf("MINIRM_TASK_INDEX=%" PRIu32, key->index));
    put(&builder, xasprintf("MINIRM_TASK_COUNT=%" PRIu32, spec->tasks));
    put(&builder, xasprintf("MINIRM_ATTEMPT=%" PRIu32, attempt));
    put(&builder, xasprintf("MINIRM_NODE=%s", host->node));
    HASH_CLEAR(hh, builder.by_name);
    free(builder.names);
    return builder.variables;
}

void environment_free(char **environment)
{
    for (char **variable = environment; *variable; variable++)
        free(*variable);
    free(environment);
}

const char *environment_get(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

char *expand_output_pattern(const char *pattern, const struct task_key *key)
{
    char *path = xmalloc(strlen(pattern) * (MAX_NUMBER_CHARS / 2) + 1);
    char *end = path;
    while (*pattern) {
        const char *field = *pattern == '%' ? pattern + 1 : "";
        if (*field == 'j' || *field == 't')
            end += snprintf(end, MAX_NUMBER_CHARS + 1, "%" PRIu64,
                            *field == 'j' ? key->job : key->index);
        else
            *end++ = *pattern;
        pattern += *field && strchr("jt%", *field) ? 2 : 1;
    }
    *end = '\0';
    return path;
}
