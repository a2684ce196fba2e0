#include "rm/cli/jobs/fields.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/cli/jobs/ids.h"
#include "rm/model/spec.h"

static size_t count_values(char **values)
{
    size_t count = 0;

    while (values[count])
        count++;
    return count;
}

static bool set_count(uint32_t *count, const char *text, int min, int max, struct error *error)
{
    int64_t value;

    if (!parse_integer(text, min, max, &value, error))
        return false;
    *count = (uint32_t)value;
    return true;
}

/* An empty value is usually a shell variable that was never set. */
static bool set_text(char **text, char *value, struct error *error)
{
    *text = value;
    return *value || error_set(error, "it is empty; give a value, or leave it out");
}

static bool set_command(struct draft *draft, char **values, struct error *error)
{
    draft->spec.command = values;
    draft->spec.n_command = count_values(values);
    return values[0] || error_set(error, "it is empty; name a program to run");
}

static bool set_name(struct draft *draft, char **values, struct error *error)
{
    return set_text(&draft->spec.name, *values, error);
}

static bool set_tasks(struct draft *draft, char **values, struct error *error)
{
    return set_count(&draft->spec.tasks, *values, 1, MAX_JOB_TASKS, error);
}

static bool set_vcores(struct draft *draft, char **values, struct error *error)
{
    return set_count(&draft->spec.vcores, *values, 1, MAX_VCORES, error);
}

static bool set_memory(struct draft *draft, char **values, struct error *error)
{
    return parse_size(*values, &draft->spec.memory_bytes, error);
}

static bool set_queue(struct draft *draft, char **values, struct error *error)
{
    draft->spec.queue = draft_own(draft, text_trimmed(*values, strlen(*values)));
    return text_check_name("queue", draft->spec.queue, error);
}

static bool set_priority(struct draft *draft, char **values, struct error *error)
{
    int64_t priority;

    if (!parse_integer(*values, INT32_MIN, INT32_MAX, &priority, error))
        return false;
    draft->spec.priority = (int32_t)priority;
    return true;
}

static bool set_after(struct draft *draft, char **values, struct error *error)
{
    struct ids ids;

    if (!ids_parse(values, &ids, error))
        return false;
    draft->spec.after = draft_own(draft, ids.items);
    draft->spec.n_after = ids.count;
    return true;
}

static bool set_retries(struct draft *draft, char **values, struct error *error)
{
    return set_count(&draft->spec.retries, *values, 0, MAX_JOB_RETRIES, error);
}

static bool set_stop_if_cut_off(struct draft *draft, char **values, struct error *error)
{
    bool stop;

    if (!parse_boolean(*values, &stop, error))
        return false;
    draft->spec.stop_if_cut_off = stop;
    return true;
}

static bool set_timeout(struct draft *draft, char **values, struct error *error)
{
    return parse_duration(*values, &draft->spec.timeout_ms, error);
}

/* "NAME=value" stands for itself, and "NAME" for the submitter's variable. */
static char *find_variable(const struct origin *origin, char *given, struct error *error)
{
    size_t length = strlen(given);

    if (draft_is_secret(given)) {
        error_set(error, "MINIRM_TOKEN is a secret, and is never stored with a job; leave it out");
        return NULL;
    }
    if (strchr(given, '='))
        return given;
    for (char *const *entry = origin->environment; *entry; entry++)
        if (strncmp(*entry, given, length) == 0 && (*entry)[length] == '=')
            return *entry;
    error_set(error, "'%.80s' is not set, so it cannot be copied; export it, or write NAME=value",
              given);
    return NULL;
}

/* Adds to the defaults' variables, where every other field replaces its default. */
static bool set_env(struct draft *draft, char **values, struct error *error)
{
    size_t count = draft->spec.n_env;
    char **env = draft_own(draft, xcalloc(count + count_values(values), sizeof *env));

    for (size_t i = 0; i < count; i++)
        env[i] = draft->spec.env[i];
    for (; *values; values++, count++) {
        env[count] = find_variable(draft->origin, *values, error);
        if (!env[count])
            return false;
    }
    draft->spec.env = env;
    draft->spec.n_env = count;
    return true;
}

static bool set_copy_env(struct draft *draft, char **values, struct error *error)
{
    return parse_boolean(*values, &draft->copy_env, error);
}

static bool set_chdir(struct draft *draft, char **values, struct error *error)
{
    draft->scratch = false;
    return set_text(&draft->spec.chdir, *values, error);
}

static bool set_scratch(struct draft *draft, char **values, struct error *error)
{
    return parse_boolean(*values, &draft->scratch, error);
}

static bool set_output(struct draft *draft, char **values, struct error *error)
{
    return set_text(&draft->spec.output, *values, error);
}

static bool set_key(struct draft *draft, char **values, struct error *error)
{
    draft->key = *values;
    return spec_check_key(*values, error);
}

/* X(id, name, shape, the value's name or NULL for a flag, help) */
#define OPTIONS(X)                                                                                 \
    X(name, "name", FIELD_ONE, "TEXT", "a label (default: the command's name)")                    \
    X(tasks, "tasks", FIELD_ONE, "N", "run N copies, each with its own MINIRM_TASK_INDEX")         \
    X(vcores, "vcores", FIELD_ONE, "N", "cores reserved for each task (default 1)")                \
    X(memory, "memory", FIELD_ONE, "SIZE", "memory reserved for each task, and its limit")         \
    X(queue, "queue", FIELD_ONE, "NAME", "the queue to wait in (default: default)")                \
    X(priority, "priority", FIELD_ONE, "N", "in its queue, higher goes first (default 0)")         \
    X(after, "after", FIELD_LIST, "ID", "start once that job has succeeded; may be repeated")      \
    X(retries, "retries", FIELD_ONE, "N", "run a failed or lost task up to N more times")          \
    X(stop_if_cut_off, "stop-if-cut-off", FIELD_ONE, NULL,                                         \
      "a cut-off node stops the task before a retry can start")                                    \
    X(timeout, "timeout", FIELD_ONE, "DURATION", "limit on each task's running time")              \
    X(env, "env", FIELD_VARIABLES, "NAME[=VALUE]", "set a variable, or copy it; may be repeated")  \
    X(copy_env, "copy-env", FIELD_ONE, NULL, "copy every variable")                                \
    X(chdir, "chdir", FIELD_ONE, "DIR", "where tasks run (default: the current directory)")        \
    X(scratch, "scratch", FIELD_ONE, NULL, "run each task in an empty directory of its own")       \
    X(output, "output", FIELD_ONE, "PATH", "write output there; %j: job id, %t: task index")       \
    X(key, "key", FIELD_ONE, "KEY", "the same key again gives the same job, not a second")

#define AS_INDEX(id, name, shape, value, help) INDEX_##id,
#define AS_OPTION(id, name, shape, value, help) {name, value, help, 0},
#define AS_FIELD(id, name, shape, value, help) {name, shape, set_##id},

enum {
    OPTIONS(AS_INDEX) INDEX_command
};
const struct arg_option field_options[] = {OPTIONS(AS_OPTION){0}};
static const struct field fields[] = {OPTIONS(AS_FIELD){"command", FIELD_WORDS, set_command}};

static void refuse_field(const char *name, const char *normal, struct error *error)
{
    const char *names[COUNT_OF(fields)];

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        names[i] = fields[i].name;
    const char *nearest =
        strcmp(normal, "cmd") == 0 ? "command" : text_nearest(normal, names, COUNT_OF(names));
    if (nearest)
        error_set(error, "unknown field '%.60s'; did you mean '%s'?", name, nearest);
    else
        error_set(error,
                  "unknown field '%.60s'; the fields are 'command' and the job options of "
                  "`minirm submit --help`",
                  name);
}

const struct field *field_find(const char *name, struct error *error)
{
    char *normal = text_trimmed(name, strlen(name));
    const struct field *found = NULL;

    for (char *at = normal; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    for (size_t i = 0; i < COUNT_OF(fields) && !found; i++)
        if (strcmp(fields[i].name, normal) == 0)
            found = &fields[i];
    if (!found)
        refuse_field(name, normal, error);
    free(normal);
    return found;
}

bool field_apply(const struct field *field, struct draft *draft, char **values, field_set *given,
                 struct error *error)
{
    const field_set places = 1U << INDEX_chdir | 1U << INDEX_scratch;
    field_set bit = 1U << (field - fields);
    bool was_scratch = draft->scratch;

    if (*given & bit)
        return error_set(error, "it is given twice; keep one");
    if (!field->set(draft, values, error))
        return false;
    *given |= bit;
    if (bit & places && (*given & places) == places &&
        (field == &fields[INDEX_chdir] ? was_scratch : draft->scratch))
        return error_set(error, "chdir and scratch both say where to run; keep one");
    return true;
}

static char **option_values(const struct args *args, size_t index, struct draft *draft)
{
    const char *name = fields[index].name;
    size_t count = 1;

    if (fields[index].shape != FIELD_ONE)
        while (args_nth_value(args, name, count))
            count++;
    char **values = draft_own(draft, xcalloc(count + 1, sizeof *values));
    if (!field_options[index].value)
        values[0] = "true";
    else if (fields[index].shape == FIELD_ONE)
        values[0] = (char *)args_value(args, name);
    else
        for (size_t i = 0; i < count; i++)
            values[i] = (char *)args_nth_value(args, name, i);
    return values;
}

bool fields_from_args(const struct args *args, struct draft *draft, struct error *error)
{
    field_set given = 0;

    for (size_t i = 0; i < INDEX_command; i++)
        if (args_has(args, fields[i].name) &&
            !field_apply(&fields[i], draft, option_values(args, i, draft), &given, error))
            return error_wrap(error, "--%s", fields[i].name);
    return args_operand_count(args) == 0 || set_command(draft, (char **)args_operands(args), error);
}
