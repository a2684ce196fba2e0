/* Reads one value, of each kind in settings.h. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <zkha.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/config/settings.h"

enum {
    ZOOKEEPER_PORT = 2181,
};

static char *read_list(const char *text)
{
    char *list = NULL;
    for (char *item; (item = text_next_item(&text)); free(item))
        text_append(&list, ",", item);
    return list;
}

static bool read_acl(const char *text, char **acl, struct error *error)
{
    struct zkha_error problem;
    *acl = read_list(text);
    return zkha_acl_is_valid(*acl, &problem) || error_set(error, "%s", problem.message);
}

static bool read_servers(const char *text, char **servers, struct error *error)
{
    bool valid = true;
    for (char *item; valid && (item = text_next_item(&text)); free(item)) {
        struct address address = {0};
        valid = address_parse(item, ZOOKEEPER_PORT, &address, error);
        if (valid)
            text_append(servers, ",", address.text);
        address_free(&address);
    }
    return valid && (*servers || error_set(error, "the list names no server"));
}

static bool read_path(const char *text, const char *directory, char **path, struct error *error)
{
    if (text[0] == '~' || text[0] == '$')
        return error_set(error, "'%c' is not expanded here; write the path out", text[0]);
    *path = text[0] == '/' ? xstrdup(text) : xasprintf("%s/%s", directory, text);
    return true;
}

/* The shell gets the whole line. Two habits from other settings would change its meaning there. */
static bool check_command(const char *text, struct error *error)
{
    if (strstr(text, "  ;") || strstr(text, "\t;"))
        return error_set(error, "the shell would run what follows ';'; move a comment to a line of "
                                "its own, or write 'first; second' for two commands");
    const char *close = strchr("\"'", text[0]) ? strchr(text + 1, text[0]) : NULL;
    if (close && !close[1] && strchr(text, ' '))
        return error_set(error, "the shell would take all that is in the quotes for one program's "
                                "name; remove them, and write '\\ ' for a space in a path");
    return true;
}

static bool read_count(const struct setting *setting, const char *text, uint32_t *count,
                       struct error *error)
{
    int64_t number;
    if (!parse_integer(text, (int64_t)setting->min, (int64_t)setting->max, &number, error))
        return false;
    *count = (uint32_t)number;
    return true;
}

static bool read_duration(const struct setting *setting, const char *text, uint64_t *ms,
                          struct error *error)
{
    if (!parse_duration(text, ms, error))
        return false;
    return (*ms >= setting->min && *ms <= setting->max) ||
           error_set(error, "%s is outside the range of %s to %s", text,
                     format_duration(setting->min).text, format_duration(setting->max).text);
}

static bool read_size(const char *text, uint64_t *bytes, struct error *error)
{
    return parse_size(text, bytes, error) &&
           (*bytes > 0 || error_set(error, "it cannot be 0; leave it out for the default"));
}

static bool read_text(const char *text, char **field)
{
    *field = xstrdup(text);
    return true;
}

static bool read_kind(const struct setting *setting, void *field, const char *text,
                      const char *directory, struct error *error)
{
    switch (setting->kind) {
    case SETTING_NAME:
        return text_check_name("name", text, error) && read_text(text, field);
    case SETTING_TEXT:
        return read_text(text, field);
    case SETTING_LIST:
        *(char **)field = read_list(text);
        return true;
    case SETTING_ACL:
        return read_acl(text, field, error);
    case SETTING_PATH:
        return read_path(text, directory, field, error);
    case SETTING_COMMAND:
        return check_command(text, error) && read_text(text, field);
    case SETTING_SERVERS:
        return read_servers(text, field, error);
    case SETTING_ADDRESS:
        return address_parse(text, 0, field, error);
    case SETTING_BOOLEAN:
        return parse_boolean(text, field, error);
    case SETTING_COUNT:
        return read_count(setting, text, field, error);
    case SETTING_DURATION:
        return read_duration(setting, text, field, error);
    case SETTING_SIZE:
        return read_size(text, field, error);
    case SETTING_WORDS:
        return text_choose(text, setting->words, setting->word_count, field, error);
    }
    abort();
}

/* The length of what precedes a comment, which starts with ';' or '#' after a space. */
static size_t before_comment(const char *text)
{
    size_t length = 0;
    while (text[length] &&
           !(strchr(";#", text[length]) && (!length || isspace((unsigned char)text[length - 1]))))
        length++;
    return length;
}

/* Without its quotes and its comment, or NULL if the quotes do not enclose it. */
static char *bare_value(const struct setting *setting, const char *written)
{
    if (setting->kind == SETTING_COMMAND)
        return xstrdup(before_comment(written) ? written : "");
    if (written[0] != '"' && written[0] != '\'')
        return text_trimmed(written, before_comment(written));
    const char *close = strchr(written + 1, written[0]);
    if (!close || before_comment(close + 1) > strspn(close + 1, " \t"))
        return NULL;
    return xasprintf("%.*s", (int)(close - written - 1), written + 1);
}

bool setting_has_value(const struct setting *setting, const char *written)
{
    char *text = bare_value(setting, written);
    bool has_value = !text || *text;
    free(text);
    return has_value;
}

bool setting_read(const struct setting *setting, void *fields, const char *written,
                  const char *directory, struct error *error)
{
    char *text = bare_value(setting, written);
    if (!text)
        return error_set(error, "quotes must go around the whole value, or be left out");
    const char *value = *text ? text : setting->initial;
    setting_free(setting, fields);
    bool valid =
        !value || read_kind(setting, (char *)fields + setting->offset, value, directory, error);
    free(text);
    return valid;
}

void setting_free(const struct setting *setting, void *fields)
{
    void *field = (char *)fields + setting->offset;
    if (setting->kind == SETTING_ADDRESS) {
        address_free(field);
    } else if (setting->kind <= SETTING_SERVERS) {
        free(*(char **)field);
        *(char **)field = NULL;
    }
}
