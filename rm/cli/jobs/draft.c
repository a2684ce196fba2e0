#include "rm/cli/jobs/draft.h"

#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/model/spec.h"

struct draft draft_new(const struct origin *origin)
{
    struct draft draft = {.origin = origin, .spec = RM__JOB_SPEC__INIT};

    draft.spec.tasks = 1;
    draft.spec.vcores = 1;
    draft.spec.queue = "default";
    return draft;
}

struct draft draft_from(const struct draft *defaults)
{
    struct draft draft = *defaults;

    draft.key = NULL;
    draft.owned = NULL;
    draft.owned_count = 0;
    return draft;
}

void draft_free(struct draft *draft)
{
    for (size_t i = 0; i < draft->owned_count; i++)
        free(draft->owned[i]);
    free(draft->owned);
}

void *draft_own(struct draft *draft, void *memory)
{
    enum {
        STEP = 16
    };

    if (draft->owned_count % STEP == 0)
        draft->owned = xreallocarray(draft->owned, draft->owned_count + STEP, sizeof(void *));
    draft->owned[draft->owned_count++] = memory;
    return memory;
}

bool draft_is_secret(const char *variable)
{
    static const char token[] = "MINIRM_TOKEN";
    size_t length = strcspn(variable, "=");

    return length == strlen(token) && memcmp(variable, token, length) == 0;
}

/* The copies go first, so that a variable that was set by name wins. */
static void copy_environment(struct draft *draft)
{
    char *const *environment = draft->origin->environment;
    size_t available = 0, count = 0;

    while (environment[available])
        available++;
    char **env = draft_own(draft, xcalloc(available + draft->spec.n_env, sizeof *env));
    for (size_t i = 0; i < available; i++)
        if (strchr(environment[i], '=') && *environment[i] != '=' &&
            !draft_is_secret(environment[i]))
            env[count++] = environment[i];
    for (size_t i = 0; i < draft->spec.n_env; i++)
        env[count++] = draft->spec.env[i];
    draft->spec.env = env;
    draft->spec.n_env = count;
}

static void name_after_command(struct draft *draft)
{
    const char *name = basename(draft->spec.command[0]);
    int length = (int)strnlen(name, MAX_JOB_NAME_BYTES);

    while (length > 0 && (name[length] & 0xc0) == 0x80) /* inside a UTF-8 character */
        length--;
    draft->spec.name = draft_own(draft, xasprintf("%.*s", length, name));
}

/* A directory's own percent signs must not be read as codes of an output pattern. */
static char *as_pattern(struct draft *draft, const char *directory)
{
    char *pattern = draft_own(draft, xcalloc(2 * strlen(directory) + 1, 1));

    for (char *to = pattern; *directory; directory++) {
        if (*directory == '%')
            *to++ = '%';
        *to++ = *directory;
    }
    return pattern;
}

static bool make_absolute(struct draft *draft, const char *base, char **path, struct error *error)
{
    if (**path == '/')
        return true;
    if (!base)
        return error_set(error, "the current directory no longer exists; change to another, or "
                                "give absolute paths");
    if (!**path || strcmp(*path, ".") == 0)
        *path = (char *)base;
    else
        *path = draft_own(draft, xasprintf("%s/%s", strcmp(base, "/") == 0 ? "" : base, *path));
    return true;
}

static bool resolve_paths(struct draft *draft, struct error *error)
{
    Rm__JobSpec *spec = &draft->spec;
    const char *base = draft->origin->directory;

    /* Output must outlive a scratch directory, so there it starts at the submitter's. */
    if (draft->scratch)
        spec->chdir = "";
    else if (make_absolute(draft, base, &spec->chdir, error))
        base = spec->chdir;
    else
        return false;
    return !*spec->output ||
           make_absolute(draft, base ? as_pattern(draft, base) : NULL, &spec->output, error);
}

bool draft_finish(struct draft *draft, struct error *error)
{
    if (!*draft->spec.name && draft->spec.n_command > 0)
        name_after_command(draft);
    if (draft->copy_env)
        copy_environment(draft);
    return resolve_paths(draft, error) && spec_check(&draft->spec, error);
}
