/* YARN puts each value and the whole command line between double quotes, unescaped, and has a
 * second bash run the line. Applications are written against that double parse, so it is kept. */
#include "rm/yarn/script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"

enum {
    MAX_VARIABLES = 1000,
    MAX_SCRIPT_BYTES = 128 * 1024 - 1, /* Linux's limit on one argument */
};

static const char name_letters[] =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_";

static const struct {
    const char *mark;
    const char *meaning;
} marks[] = {
    {"<LOG_DIR>", "${LOG_DIRS}"}, {"<CPS>", ":"}, {"<ADD_OPENS>", ""}, {"{{", "$"}, {"}}", ""},
};

/* The task's directory goes when the task ends, so its logs then become the job's output. */
static const char prologue[] =
    "export LOG_DIRS=$PWD/logs\n"
    "mkdir \"$LOG_DIRS\" || exit\n"
    "trap 'for log in \"$LOG_DIRS\"/*; do [ -f \"$log\" ] || continue\n"
    "case ${log##*/} in *err*) /bin/cat \"$log\" >&2;; *) /bin/cat \"$log\";; esac; done' EXIT\n";

struct variable {
    const char *name;
    char *value;
    bool visited;
};

struct variables {
    struct variable *list; /* by name */
    size_t count;
};

static void write_expanded(FILE *out, const char *text)
{
    while (*text) {
        size_t plain = strcspn(text, "<{}"), i = 0;
        fwrite(text, 1, plain, out);
        text += plain;
        while (i < COUNT_OF(marks) && strncmp(text, marks[i].mark, strlen(marks[i].mark)) != 0)
            i++;
        if (i < COUNT_OF(marks)) {
            fputs(marks[i].meaning, out);
            text += strlen(marks[i].mark);
        } else if (*text) {
            fputc(*text++, out);
        }
    }
}

static FILE *open_text(char **text, size_t *size)
{
    FILE *out = open_memstream(text, size);
    if (!out)
        abort(); /* out of memory */
    return out;
}

static char *expand(const char *text)
{
    char *expanded;
    size_t size;
    FILE *out = open_text(&expanded, &size);
    write_expanded(out, text);
    fclose(out);
    return expanded;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct variable *)a)->name, ((const struct variable *)b)->name);
}

/* The variable that the text after a dollar sign names, or NULL. */
static struct variable *find_named(const struct variables *variables, const char *text)
{
    text += *text == '{';
    char *name = xasprintf("%.*s", (int)strspn(text, name_letters), text);
    struct variable *found = bsearch(&(struct variable){.name = name}, variables->list,
                                     variables->count, sizeof *found, compare_names);
    free(name);
    return found;
}

/* After those that its value names. It recurses MAX_VARIABLES deep at most. */
static void write_variable(FILE *out, const struct variables *variables, struct variable *variable)
{
    if (!variable || variable->visited)
        return;
    variable->visited = true;
    for (const char *at = variable->value; (at = strchr(at, '$'));)
        write_variable(out, variables, find_named(variables, ++at));
    fprintf(out, "export %s=\"%s\"\n", variable->name, variable->value);
}

static void write_environment(FILE *out, const Yarn__LaunchContext *launch)
{
    size_t count = launch->n_environment;
    struct variables variables = {xcalloc(count, sizeof *variables.list), count};
    for (size_t i = 0; i < count; i++) {
        variables.list[i].name = launch->environment[i]->name;
        variables.list[i].value = expand(launch->environment[i]->value);
    }
    qsort(variables.list, count, sizeof *variables.list, compare_names);
    for (size_t i = 0; i < count; i++)
        write_variable(out, &variables, &variables.list[i]);
    for (size_t i = 0; i < count; i++)
        free(variables.list[i].value);
    free(variables.list);
}

static bool refuse_as_too_long(struct error *error)
{
    return error_set(error,
                     "the application's command and environment are past the limit of %d bytes; "
                     "put large input in a file and pass its name",
                     MAX_SCRIPT_BYTES);
}

static bool check(const Yarn__LaunchContext *launch, struct error *error)
{
    if (!launch || launch->n_command == 0)
        return error_set(error, "the application has no command; set one in its launch context");
    if (yarn__launch_context__get_packed_size(launch) > MAX_SCRIPT_BYTES)
        return refuse_as_too_long(error);
    if (launch->n_environment > MAX_VARIABLES)
        return error_set(error, "the application is past the limit of %d environment variables",
                         MAX_VARIABLES);
    for (size_t i = 0; i < launch->n_environment; i++) {
        const char *name = launch->environment[i]->name;
        if (*name < 'A' || name[strspn(name, name_letters)])
            return error_set(error,
                             "'%.80s' cannot name an environment variable; use letters, digits "
                             "and '_', and no digit first",
                             name);
    }
    return true;
}

char *script_make(const Yarn__LaunchContext *launch, struct error *error)
{
    if (!check(launch, error))
        return NULL;
    char *script;
    size_t size;
    FILE *out = open_text(&script, &size);
    fputs(prologue, out);
    write_environment(out, launch);
    fputs("/bin/bash -c \"", out);
    for (size_t i = 0; i < launch->n_command; i++) {
        fputs(i > 0 ? " " : "", out);
        write_expanded(out, launch->command[i]);
    }
    fputs("\"\n", out);
    fclose(out);
    if (size <= MAX_SCRIPT_BYTES)
        return script;
    free(script);
    refuse_as_too_long(error);
    return NULL;
}
