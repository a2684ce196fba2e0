#include "rm/config/ini_file.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/base/text.h"

struct ini_file ini_file_new(const char *path)
{
    return (struct ini_file){.path = xstrdup(path)};
}

static void free_line(struct ini_line *line)
{
    free(line->text);
    free(line->section);
    free(line->key);
    free(line->value);
}

void ini_file_free(struct ini_file *file)
{
    for (size_t i = 0; i < file->count; i++)
        free_line(&file->lines[i]);
    free(file->lines);
    free(file->path);
}

/* Takes `text`. */
static struct ini_line *insert_line(struct ini_file *file, size_t index, char *text)
{
    file->lines = xreallocarray(file->lines, file->count + 1, sizeof *file->lines);
    struct ini_line *line = &file->lines[index];
    memmove(line + 1, line, (file->count++ - index) * sizeof *line);
    *line = (struct ini_line){.text = text};
    return line;
}

bool ini_file_blame(const struct ini_file *file, const struct ini_line *line, struct error *error)
{
    if (!line)
        return error_wrap(error, "%s", file->path);
    return line->number ? error_wrap(error, "%s:%d", file->path, line->number) : false;
}

struct parser {
    struct ini_file *file;
    const char *rest;
    const char *section;
    struct error *error;
    bool failed;
};

/* inih reports neither a section without keys nor the text after a heading, and cuts long names.
 * So headings are noted as they pass. */
static bool note_heading(struct parser *parser, struct ini_line *line)
{
    const char *open = line->text + strspn(line->text, " \t");
    const char *close = strchr(open, ']');
    if (*open != '[' || !close)
        return true;
    line->section = text_trimmed(open + 1, (size_t)(close - open - 1));
    parser->section = line->section;
    const char *after = close + 1 + strspn(close + 1, " \t");
    return !*after || strchr(";#", *after) ||
           error_set(parser->error, "text follows the heading [%.64s]; give it a line of its own",
                     line->section);
}

/* It comes with text copied from a web page, and would silently become part of a path or name. */
static bool check_spaces(const struct ini_line *line, struct error *error)
{
    bool is_comment = strchr(";#", line->text[strspn(line->text, " \t")]);
    return is_comment || !strstr(line->text, "\xc2\xa0") ||
           error_set(error, "the line holds a no-break space; type its spaces again");
}

static char *next_line(char *buffer, int size, void *arg)
{
    struct parser *parser = arg;
    if (!*parser->rest)
        return NULL;
    size_t length = strcspn(parser->rest, "\r\n");
    struct ini_line *line = insert_line(parser->file, parser->file->count,
                                        xasprintf("%.*s", (int)length, parser->rest));
    line->number = (int)parser->file->count;
    parser->rest += length;
    parser->rest += *parser->rest == '\r';
    parser->rest += *parser->rest == '\n';

    if (length > MAX_CONFIG_LINE_BYTES)
        parser->failed = !error_set(parser->error, "the line is %zu bytes long; the limit is %d",
                                    length, MAX_CONFIG_LINE_BYTES);
    else
        parser->failed = !check_spaces(line, parser->error) || !note_heading(parser, line);
    snprintf(buffer, (size_t)size, "%s\n", line->text);
    return parser->failed ? NULL : buffer;
}

static int on_key(void *arg, const char *cut_section, const char *key, const char *value)
{
    (void)cut_section;
    struct parser *parser = arg;
    struct ini_line *line = &parser->file->lines[parser->file->count - 1];
    if (!parser->section) {
        parser->failed = true;
        return error_set(parser->error, "'%.64s' stands before any [section] heading", key);
    }
    line->section = xstrdup(parser->section);
    line->key = xstrdup(key);
    line->value = xstrdup(value);
    return true;
}

static bool parse(struct ini_file *file, const char *text, struct error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);

    ini_allow_multiline = false; /* an indented key is a key */
    ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;
    ini_max_line = MAX_CONFIG_LINE_BYTES + 3;
    struct parser parser = {.file = file, .rest = text, .error = error};
    if (ini_parse_stream(next_line, &parser, on_key, &parser) == 0 && !parser.failed)
        return true;

    const struct ini_line *line = &file->lines[file->count - 1];
    if (!parser.failed)
        error_set(error, "'%.64s' is none of [section], key = value and ; comment", line->text);
    return ini_file_blame(file, line, error);
}

bool ini_file_read(struct ini_file *file, struct error *error)
{
    char *text = xcalloc(MAX_CONFIG_BYTES + 2, 1);
    FILE *in = fopen(file->path, "re");
    size_t size = in ? fread(text, 1, MAX_CONFIG_BYTES + 1, in) : 0;
    bool ok;
    if (!in || ferror(in))
        ok = error_set(error, "cannot read the configuration %s: %s", file->path, strerror(errno));
    else if (strlen(text) < size)
        ok = error_set(error, "%s holds zero bytes, as UTF-16 does; save it as UTF-8", file->path);
    else if (size > MAX_CONFIG_BYTES)
        ok = error_set(error, "%s is larger than the limit of %d bytes", file->path,
                       MAX_CONFIG_BYTES);
    else
        ok = parse(file, text, error);
    if (in)
        fclose(in);
    free(text);
    return ok;
}

char *ini_file_text(const struct ini_file *file)
{
    size_t size = 1;
    for (size_t i = 0; i < file->count; i++)
        size += strlen(file->lines[i].text) + 1;
    char *text = xcalloc(size, 1);
    char *end = text;
    for (size_t i = 0; i < file->count; i++)
        end = stpcpy(stpcpy(end, file->lines[i].text), "\n");
    return text;
}

static bool same_name(const char *a, const char *b)
{
    return a && b ? strcasecmp(a, b) == 0 : a == b;
}

const struct ini_line *ini_file_find(const struct ini_file *file, const char *section,
                                     const char *key)
{
    for (size_t i = 0; i < file->count; i++) {
        if (same_name(file->lines[i].section, section) && same_name(file->lines[i].key, key))
            return &file->lines[i];
    }
    return NULL;
}

/* Where the section's next key goes. Adds the section if it is missing. */
static size_t section_end(struct ini_file *file, const char *section)
{
    for (size_t end = file->count; end > 0; end--) {
        if (same_name(file->lines[end - 1].section, section))
            return end;
    }
    if (file->count > 0)
        insert_line(file, file->count, xstrdup(""));
    insert_line(file, file->count, xasprintf("[%s]", section))->section = xstrdup(section);
    return file->count;
}

void ini_file_set(struct ini_file *file, const char *section, const char *key, const char *value)
{
    const struct ini_line *old = ini_file_find(file, section, key);
    size_t index = old ? (size_t)(old - file->lines) : section_end(file, section);
    if (!old)
        insert_line(file, index, NULL);
    free_line(&file->lines[index]);
    file->lines[index] = (struct ini_line){
        .text = xasprintf("%s = %s", key, value),
        .section = xstrdup(section),
        .key = xstrdup(key),
        .value = text_trimmed(value, strlen(value)),
    };
}
