#include "rm/cli/jobs/line.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/cli/jobs/fields.h"

#define EXAMPLE "{\"command\": [\"sleep\", \"1\"]}"

/* A value as it would be typed on a command line, or NULL if it is not a single one. */
static char *scalar_text(const json_t *value)
{
    switch (json_typeof(value)) {
    case JSON_STRING:
        return xstrdup(json_string_value(value));
    case JSON_INTEGER:
        return xasprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    case JSON_REAL: /* data frames write 4 as 4.0 */
        return xasprintf("%.17g", json_real_value(value));
    case JSON_TRUE:
        return xstrdup("true");
    case JSON_FALSE:
        return xstrdup("false");
    default:
        return NULL;
    }
}

/* A program gets its words as they were written, and only strings and integers keep their
 * spelling: 1.10 would become 1.1. */
static char *word_text(const json_t *value, struct error *error)
{
    if (json_is_string(value) || json_is_integer(value))
        return scalar_text(value);
    error_set(error, "each item must be a string; put it in double quotes");
    return NULL;
}

static bool read_array(json_t *array, struct draft *job, char **values, struct error *error)
{
    size_t i;
    json_t *item;

    json_array_foreach(array, i, item) {
        values[i] = draft_own(job, word_text(item, error));
        if (!values[i])
            return error_wrap(error, "item %zu", i + 1);
    }
    return true;
}

static bool read_variables(json_t *object, struct draft *job, char **values, struct error *error)
{
    const char *name;
    json_t *item;

    json_object_foreach(object, name, item) {
        if (!*name || strchr(name, '='))
            return error_set(error, "'%.60s' cannot be a variable's name", name);
        char *text = word_text(item, error);
        if (!text)
            return error_wrap(error, "%.60s", name);
        *values++ = draft_own(job, xasprintf("%s=%s", name, text));
        free(text);
    }
    return true;
}

static bool read_values(const struct field *field, json_t *value, struct draft *job, char **values,
                        struct error *error)
{
    if (json_is_array(value) && field->shape != FIELD_ONE)
        return read_array(value, job, values, error);
    if (json_is_object(value) && field->shape == FIELD_VARIABLES)
        return read_variables(value, job, values, error);
    if (field->shape == FIELD_WORDS)
        return error_set(error, "it must be an array of words, such as [\"sleep\", \"1\"]; for a "
                                "shell, write [\"sh\", \"-c\", \"...\"]");
    values[0] = draft_own(job, scalar_text(value));
    return values[0] || error_set(error, "it cannot be an %s; give a single value",
                                  json_is_array(value) ? "array" : "object");
}

static bool read_fields(json_t *object, struct draft *job, struct error *error)
{
    field_set given = 0;
    const char *name;
    json_t *value;

    json_object_foreach(object, name, value) {
        const struct field *field = field_find(name, error);
        if (!field)
            return false;
        if (json_is_null(value))
            continue;
        size_t room = json_array_size(value) + json_object_size(value) + 2;
        char **values = draft_own(job, xcalloc(room, sizeof *values));
        if (!read_values(field, value, job, values, error) ||
            !field_apply(field, job, values, &given, error))
            return error_wrap(error, "%s", field->name);
    }
    return job->spec.n_command > 0 || error_set(error, "it has no command; write " EXAMPLE);
}

static bool starts_with(const char *text, size_t length, const char *prefix)
{
    return length >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

static void explain(const char *text, size_t length, const json_error_t *syntax,
                    struct error *error)
{
    enum json_error_code code = json_error_code(syntax);

    if (starts_with(text, length, "\xff\xfe") || starts_with(text, length, "\xfe\xff") ||
        memchr(text, '\0', length))
        error_set(error, "it is UTF-16, or not text; save the file as UTF-8");
    else if (code == json_error_invalid_utf8)
        error_set(error, "column %d is not UTF-8; save the file as UTF-8", syntax->column + 1);
    else if (code == json_error_null_character || code == json_error_null_byte_in_key)
        error_set(error, "it holds \\u0000, which no program can be given; remove it");
    else if (code == json_error_end_of_input_expected && memchr(text, '\r', length - 1))
        error_set(error, "its lines end in a bare CR; save the file with LF or CRLF");
    else if (*text == '#' || *text == '/')
        error_set(error, "JSON has no comments; remove the line");
    else if (code == json_error_duplicate_key)
        error_set(error, "%s; keep one", syntax->text);
    else
        error_set(error, "not JSON at column %d: %s; write each job on one line, as " EXAMPLE,
                  syntax->column, syntax->text);
}

static json_t *parse_object(const char *text, size_t length, struct error *error)
{
    json_error_t syntax;
    json_t *object = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &syntax);

    if (json_is_object(object))
        return object;
    if (object)
        error_set(error, "a job is a JSON object; write each on its own line, as " EXAMPLE);
    else
        explain(text, length, &syntax, error);
    json_decref(object);
    return NULL;
}

static bool is_blank(const char *text, size_t length)
{
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return length == 0;
}

enum line_kind line_parse(const char *text, size_t length, const struct draft *defaults,
                          struct draft *job, struct error *error)
{
    static const char bom[] = "\xef\xbb\xbf"; /* on any line, as files get joined with cat */

    if (starts_with(text, length, bom)) {
        text += strlen(bom);
        length -= strlen(bom);
    }
    if (is_blank(text, length))
        return LINE_EMPTY;
    json_t *object = parse_object(text, length, error);
    if (!object)
        return LINE_BAD;

    *job = draft_from(defaults);
    bool ok = read_fields(object, job, error) && draft_finish(job, error);
    json_decref(object);
    if (!ok)
        draft_free(job);
    return ok ? LINE_JOB : LINE_BAD;
}
